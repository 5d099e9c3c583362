"""Keeping a rollout's own agents from the decisions that govern them."""

from contextlib import suppress

import psutil

from polyharness.agents.processes import MARK, runs_under_agent, session_mark
from polyharness.base.errors import PolyError
from polyharness.session.local import LocalSession


def refuse_agents(local: LocalSession, doing: str) -> None:
    if runs_under_agent(local) or _descends_from_an_agent(local):
        raise PolyError(f"An agent cannot {doing}.", hint="Ask the person to run this command.")


def _descends_from_an_agent(local: LocalSession) -> bool:
    """A command can be started without the mark, but the agent itself still has it."""
    for parent in psutil.Process().parents():
        with suppress(psutil.Error):
            if parent.environ().get(MARK, "").startswith(session_mark(local)):
                return True
    return False
