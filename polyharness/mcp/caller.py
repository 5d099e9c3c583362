"""The agent that is calling the tools, and the session that it works in."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.session.events import Author
from polyharness.session.local import LocalSession, current_person
from polyharness.session.lookup import session_around


@dataclass
class Caller:
    home: Home
    folder: Path
    """Where the agent was started."""
    bound: LocalSession | None = None
    """None for an agent that the person started, until it opens a session."""
    repo: str | None = None
    """None for the lead."""
    agent: str | None = None

    @property
    def session(self) -> LocalSession | None:
        """For tools that also work with no session."""
        return self.bound or session_around(self.home, self.folder)

    @property
    def local(self) -> LocalSession:
        if (session := self.session) is None:
            raise PolyError("There is no session here yet.", hint="Call start_session or add_repo first.")
        return session

    @property
    def author(self) -> Author:
        return Author(person=current_person(), agent=self.agent or self._latest_agent(), repo=self.repo)

    def _latest_agent(self) -> str:
        turns = reversed(session.state().turns.values()) if (session := self.session) else ()
        return next((turn.started.agent for turn in turns if turn.started.repo == self.repo), "agent")
