"""What an ecosystem provides so that the names of its packages can be compared."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

from polyharness_graph.model import Problem, Produces
from polyharness_graph.tree import Tree

GUARDED = "it has a fallback, or runs only under a condition"


class Sources(Protocol):
    """A repo at one tree."""

    tree: Tree
    unread: dict[Problem, None]

    @property
    def products(self) -> list[Produces]: ...

    def text(self, path: str) -> str:
        """Empty for a file that is absent, or that is then listed as `unread`."""


class Name(NamedTuple):
    file: str
    line: int | None
    is_public: bool = True
    """Any other counts as lost only if someone imports it."""


class Module(NamedTuple):
    place: Name
    names: Mapping[str, Name]
    is_open: str | None = None
    """Why it may have names besides these."""


class Import(NamedTuple):
    needs: tuple[str, ...]
    """The modules and names, as `qualified` spells them, without which the line fails."""
    line: int
    doubt: str | None = None


class Surface(Protocol):
    """One package at one revision. Its code is never run."""

    def modules(self, changed: Collection[str]) -> Iterable[str]:
        """Those whose names could depend on these files. Raises UnreadableError if it cannot tell."""

    def module(self, name: str) -> Module | None: ...


class Exports(Protocol):
    """A module, which an ecosystem's `Definition` names."""

    SOURCES: tuple[str, ...]

    def surface(self, revision: Sources, product: Produces) -> Surface: ...

    def qualified(self, module: str, name: str) -> str: ...

    def imports(self, consumer: Sources, path: str, modules: Collection[str]) -> Iterable[Import]:
        """At least those that concern `modules`. Raises UnreadableError for a file that cannot be parsed."""
