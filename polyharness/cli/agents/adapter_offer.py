"""Offering to install an agent's missing adapter."""

from collections.abc import Callable
from typing import TypeVar

from polyharness.agents.adapters import install_adapter, offer
from polyharness.agents.catalogue import Agent, NotInstalledError, installed_agent
from polyharness.agents.choice import default_agent
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.cli import terminal
from polyharness.cli.output import say

Result = TypeVar("Result")


def with_adapter(work: Callable[[], Result], *, yes: bool = False) -> Result:
    """Do `work`. If that needs an adapter which poly can install, and the person agrees, install it first."""
    try:
        return work()
    except NotInstalledError as error:
        if not (error.agent.is_installable and (yes or terminal.agrees(offer(error.agent)))):
            raise
        install(error.agent)
    return work()


def require_agent(home: Home, name: str, *, yes: bool = False) -> None:
    with_adapter(lambda: installed_agent(home, name), yes=yes)


def prepare_default_agent(home: Home, *, yes: bool) -> None:
    """A session is of use without an agent, so any other obstacle waits until one is needed."""
    try:
        default_agent(home)
    except NotInstalledError as error:
        if error.agent.is_installable and (yes or terminal.agrees(offer(error.agent))):
            install(error.agent)
    except PolyError:
        return


def install(agent: Agent) -> None:
    with terminal.progress():
        install_adapter(agent)
    say(f"Installed {agent.package} {agent.tested}.", stderr=True)
