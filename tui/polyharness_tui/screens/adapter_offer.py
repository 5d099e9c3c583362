"""Offering to install an agent's missing adapter."""

from polyharness.agents.adapters import install_adapter, offer
from polyharness.agents.catalogue import Agent, NotInstalledError
from polyharness_tui.base_app import BaseApp
from polyharness_tui.screens.dialogs import Confirm
from polyharness_tui.screens.job import perform


async def ensure_adapter(app: BaseApp, agent: Agent) -> bool:
    """Whether the agent can start, after installing its adapter if the person agrees to that."""
    if agent.installed:
        return True
    if not agent.is_installable:
        raise NotInstalledError(agent)
    if not await app.push_screen_wait(Confirm(f"{agent.title} needs its adapter", offer(agent), "Install")):
        return False
    await perform(app, "Installing the adapter", lambda: install_adapter(agent))
    return True
