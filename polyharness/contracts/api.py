"""A session's contracts at its bases and at its heads. Nothing is installed or run, and answers are kept by tree."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.config.team import accepted_file
from polyharness.contracts.trees import LazyTree, indexed_trees
from polyharness.git import Git
from polyharness.repos.remembered import remembered
from polyharness.repos.sources import sources_file
from polyharness.repos.team_graph import load_graph
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.workspace.changes import working_trees
from polyharness_graph import Graph
from polyharness_graph.contracts.buf import buf_program
from polyharness_graph.contracts.model import Impact, Skew
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.model import Problem, Repo

if TYPE_CHECKING:  # A remembered answer needs no parser.
    from polyharness_graph.contracts.impact import Contracts
    from polyharness_graph.contracts.revision import Revision
    from polyharness_graph.files import Memo

Answer = TypeVar("Answer")


def affected_by(local: LocalSession) -> Impact:
    """All that the session's repos have lost, uncommitted work included, and the lines that still use it."""
    local.require_workspace()
    session = local.state()
    return impact_of(local.home, session, local.checkouts(session), unused_packages=True)


def impact_of(
    home: Home,
    session: Session,
    checkouts: Mapping[str, Path],
    trees: Mapping[str, str] | None = None,
    *,
    unused_packages: bool = False,
) -> Impact:
    """`trees` has each repo's head. By default that is its working tree."""
    sides = _Sides.read(home, session, checkouts, trees)
    absent = [
        Problem(name, None, None, "its checkout cannot be read") for name in session.repos if name not in sides.heads
    ]
    if len(sides.heads) < 2 and not sides.changed:
        return Impact([], [], absent, dict.fromkeys(sides.heads), {})
    impact = sides.answer(
        "losses" if unused_packages else "impact", lambda one: one.impact(unused_packages=unused_packages)
    )
    gaps = sides.index[1]
    return replace(impact, unsearched=[*absent, *gaps, *impact.unsearched])


def skews(local: LocalSession, trees: Mapping[str, str] | None = None) -> list[Skew]:
    """For each pair of the session's repos in which one calls the other: what breaks if either is deployed first."""
    session = local.state()
    sides = _Sides.read(local.home, session, local.checkouts(session), trees)
    return sides.answer("skews", lambda one: one.skews()) if len(sides.heads) > 1 else []


@dataclass(frozen=True)
class _Sides:
    home: Home
    session: Session
    checkouts: Mapping[str, Path]
    bases: dict[str, str]
    heads: dict[str, str]

    @classmethod
    def read(cls, home: Home, session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str] | None) -> Self:
        trees = working_trees(checkouts) if trees is None else trees
        bases = {}
        for name in (name for name in session.repos if name in trees and name in checkouts):
            with suppress(PolyError):
                bases[name] = Git(checkouts[name]).tree_of(session.repos[name].base_sha)
        return cls(home, session, checkouts, bases, {name: trees[name] for name in bases})

    @property
    def changed(self) -> list[str]:
        return [name for name in self.heads if self.heads[name] != self.bases[name]]

    @property
    def folder(self) -> Path:
        """It goes with the session's experiments."""
        return self.home.cached(Cached.EXPERIMENTS) / self.session.id / ".contracts"

    @cached_property
    def index(self) -> tuple[Graph, list[Problem]]:
        """With what it lacks."""
        try:
            graph = load_graph(self.home)
        except PolyError as error:
            return Graph(), [Problem("the index", None, None, error.message)]
        return graph, graph.index.gaps()

    def answer(self, name: str, ask: Callable[["Contracts"], Answer]) -> Answer:
        def compare() -> Answer:
            with ExitStack() as stack:
                return ask(self._contracts(stack))

        home = self.home
        settings = [path.read_bytes() for path in (home.config_file, accepted_file(home)) if path.is_file()]
        # Either can bring the files of a repo that the team's graph already had.
        copies = [path.stat().st_mtime_ns for path in (home.mirrors, sources_file(home)) if path.exists()]
        indexed = (self.index[0].repos, copies) if self.index[0].repos else None
        return remembered(
            self.folder / name, _digest(self.bases, self.heads, indexed, settings, buf_program()), compare
        )

    def _contracts(self, stack: ExitStack) -> "Contracts":
        from polyharness_graph.contracts.impact import Contracts

        graph, bases, heads = self.index[0], {}, {}
        for name in self.heads:
            bases[name], memo = self._revision(name, "base", self.bases[name], None, stack)
            heads[name] = bases[name]
            if name in self.changed:
                heads[name], _ = self._revision(name, "head", self.heads[name], memo, stack)
        inside = [self.session.repos[name] for name in self.heads]
        return Contracts(bases, heads, graph, indexed_trees(self.home, graph, inside, stack))

    def _revision(
        self, name: str, side: str, tree_id: str, memo: "Memo | None", stack: ExitStack
    ) -> tuple["Revision", "Memo"]:
        """Only files that neither the base nor the index has seen are parsed."""
        from polyharness_graph.contracts.revision import Revision
        from polyharness_graph.reading import Reading, read_repo

        tree = LazyTree(lambda: (Git(self.checkouts[name]), tree_id), stack)

        def read() -> Reading:
            try:
                return read_repo(Repo(name, self.session.repos[name].url), tree, memo or self.index[0].index.memo(name))
            except UnreadableError as error:
                hint = "Mend its checkout and try again."
                raise PolyError(f"Cannot read {name}: {error.reason}", hint=hint) from None

        reading = remembered(self.folder / f"{_digest(name)}.{side}", tree_id, read)
        return Revision.of(name, tree, reading), reading.memo


def _digest(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]
