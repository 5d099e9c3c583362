"""The kinds of plug-in. A module can be any of them."""

from collections.abc import Iterable
from typing import Any, Protocol

from polyharness_graph.board import Board, Steps
from polyharness_graph.claims import Claim
from polyharness_graph.files import Files
from polyharness_graph.model import Fact


class Reader(Protocol):
    """For what one repo can say by itself."""

    ECOSYSTEM: str

    def read(self, files: Files) -> Iterable[Fact]: ...


class ClaimReader(Protocol):
    """What an ecosystem's reader and linker are besides, so that a bump can change a file where it was read."""

    def claims(self, files: Files) -> Iterable[Claim | Fact]:
        """What the repo produces and locks, and a claim for each dependency and for all that limits it."""


class Linker(Protocol):
    """For what takes several repos to work out."""

    ECOSYSTEM: str

    @property
    def STEPS(self) -> Steps:  # noqa: N802 - a module's constant
        """They put on the board all that `link` needs to know of other repos."""

    def collect(self, files: Files) -> Any:
        """What one repo contributes, in a form that can be pickled and compared. Nothing, if it is falsy."""

    def link(self, repo: str, collected: Any, board: Board, /) -> Iterable[Fact]:
        """The facts of this repo, and of no other."""
