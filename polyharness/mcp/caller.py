"""What a tool is, the agent that calls it, and how a long answer is paged."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate

from pydantic import Field

from polyharness.agents.processes import runs_under_agent
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.session.events import Author
from polyharness.session.local import LocalSession, current_person
from polyharness.session.lookup import session_around
from polyharness.supervisor.client import Supervisor

_DIALOG_SECONDS = 1500
PAGE_CHARACTERS = 6000


@dataclass
class Caller:
    home: Home
    folder: Path
    """Where the agent was started."""
    bound: LocalSession | None = None
    """The session that poly started the agent for. None for an agent that the person started."""
    repo: str | None = None
    """None for the lead."""
    agent: str | None = None
    opened: LocalSession | None = None
    """The session that an agent with no `bound` one has opened."""
    shows_dialogs: bool = False
    """Whether requests for the person appear in the agent's own UI."""

    @property
    def session(self) -> LocalSession | None:
        """For tools that also work with no session."""
        opened = self.opened if self.opened and self.opened.workspace else None
        return self.bound or opened or session_around(self.home, self.folder)

    @property
    def local(self) -> LocalSession:
        if (session := self.session) is None:
            raise PolyError("There is no session here yet.", hint="Call start_session or add_repo first.")
        return session

    @property
    def author(self) -> Author:
        return Author(person=current_person(), agent=self.agent or "agent", repo=self.repo)

    @property
    def is_supervised(self) -> bool:
        """Otherwise the agent runs in its own UI."""
        return self.bound is not None and runs_under_agent(self.bound)

    @property
    def supervisor(self) -> Supervisor:
        return Supervisor(self.local, self.agent)

    def confirm(self, question: str, detail: str = "") -> bool:
        """Whether the person agrees. A dialog in front of them waits longer than a request that they may not see."""
        return self.supervisor.confirm(question, detail, self.repo, _DIALOG_SECONDS if self.shows_dialogs else None)


@dataclass(frozen=True)
class Tool:
    """The function's name, docstring and parameters after the caller are all that a model sees of it."""

    function: Callable[Concatenate[Caller, ...], str]
    for_repo_agents: bool = False
    """The lead is offered every tool."""
    read_only: bool = False
    """It changes nothing, so an agent need not ask the person before it calls."""
    on_cancel: Callable[[Caller], None] | None = None
    """The function runs on after its call is cancelled, unless this ends it."""


def about(meaning: str) -> Any:
    """What a model is told of a parameter whose name does not say it all, as in `Annotated[str, about("...")]`."""
    return Field(description=meaning)


def paged(text: str, page: int = 1) -> str:
    """One page of `text`, for a tool with a `page` parameter. Pages end at a line's end where they can."""
    pages = []
    start = 0
    while len(text) - start > PAGE_CHARACTERS:
        end = text.rfind("\n", start + PAGE_CHARACTERS // 2, start + PAGE_CHARACTERS) + 1 or start + PAGE_CHARACTERS
        pages.append(text[start:end])
        start = end
    pages.append(text[start:])
    if not 1 <= page <= len(pages):
        raise UsageError(f"There is no page {page}.", hint=f"The pages are 1 to {len(pages)}.")
    more = f"\n[Page {page} of {len(pages)}. Call again with page={page + 1} for more.]"
    return pages[page - 1] + (more if page < len(pages) else "")
