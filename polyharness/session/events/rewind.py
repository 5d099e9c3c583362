"""Taking all repos back to an earlier moment."""

from typing import Literal

from pydantic import Field

from polyharness.base.text import listed, shorten
from polyharness.session.events.base import Event, Id, Text


class RewindStarted(Event):
    """The checkouts are about to change. How they were is kept under the id `rewind`, on the writer's machine."""

    kind: Literal["rewind_started"] = "rewind_started"
    rewind: Id
    to: Id
    """A turn, or an earlier rewind."""
    own_clones: bool = False

    def describe(self) -> str:
        return f"began rewind {self.rewind[:6]}"


class Rewound(Event):
    kind: Literal["rewound"] = "rewound"
    rewind: Id
    to: Id
    prompt: Text | None = None
    """Of the turn that it went back to. None if it undid an earlier rewind."""
    discarded: Text | None = None
    """A file of its one repo. If it is set, only that file went back, and to the repo's base."""
    repos: list[str] = Field(default_factory=list)
    """Those that changed."""
    left: list[str] = Field(default_factory=list)
    """Those that could not go back, and still hold the later work."""
    undone: list[Id] = Field(default_factory=list)
    """Every turn of the session that now counts as undone. It replaces the list of the rewind before."""

    def describe(self) -> str:
        repos = listed(self.repos) or "the session"
        if self.discarded:
            return f"discarded the changes to {self.discarded} in {repos}"
        if self.prompt is None:
            return f"undid a rewind of {repos}"
        return f'rewound {repos} to before "{shorten(self.prompt, 80)}"'
