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
    absent = [name for name in session.repos if name not in sides.heads]
    unread = [Problem(name, None, None, "its checkout cannot be read") for name in absent]
    if len(sides.heads) < 2 and not sides.changed:
        return Impact([], [], unread, dict.fromkeys(sides.heads), {})
    name = "losses" if unused_packages else "impact"
    impact, gaps = sides.answer(name, lambda one: one.impact(unused_packages=unused_packages))
    return replace(impact, unsearched=[*unread, *gaps, *impact.unsearched])


def skews(local: LocalSession, trees: Mapping[str, str] | None = None) -> list[Skew]:
    """For each pair of the session's repos in which one calls the other: what breaks if either is deployed first."""
    session = local.state()
    sides = _Sides.read(local.home, session, local.checkouts(session), trees)
    return sides.answer("skews", lambda one: one.skews())[0] if len(sides.heads) > 1 else []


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

    def answer(self, name: str, ask: Callable[["Contracts"], Answer]) -> tuple[Answer, list[Problem]]:
        """With the repos that it leaves out."""

        def compare() -> tuple[Answer, list[Problem]]:
            with ExitStack() as stack:
                contracts, unread = self._contracts(stack)
                return ask(contracts), [*unread, *self.index[1]]

        home, indexed = self.home, None
        settings = [path.read_bytes() for path in (home.config_file, home.team_config_file) if path.is_file()]
        if self.changed:
            # Either can bring the files of a repo that the team's graph already had.
            copies = [path.stat().st_mtime_ns for path in (home.mirrors, sources_file(home)) if path.exists()]
            indexed = self.index[0].repos, self.index[1], copies * bool(self.index[0].repos)
        about = _digest(self.bases, self.heads, indexed, settings, buf_program())
        return remembered(self.folder / name, about, compare)

    def _contracts(self, stack: ExitStack) -> tuple["Contracts", list[Problem]]:
        from polyharness.contracts.trees import indexed_trees
        from polyharness_graph.contracts.impact import Contracts
        from polyharness_graph.formats.text import UnreadableError

        graph, bases, heads, unread = self.index[0], {}, {}, []
        for name in self.heads:
            try:
                base, memo = self._revision(name, "base", self.bases[name], None, stack)
                head = self._revision(name, "head", self.heads[name], memo, stack)[0] if name in self.changed else base
                bases[name], heads[name] = base, head
            except UnreadableError as error:
                unread.append(Problem(name, None, None, error.reason))
        others = indexed_trees(self.home, graph, self.session.repos.values(), stack)
        return Contracts(bases, heads, graph, others), unread

    def _revision(
        self, name: str, side: str, tree_id: str, memo: "Memo | None", stack: ExitStack
    ) -> tuple["Revision", "Memo"]:
        """Only files that neither the base nor the index has seen are parsed."""
        from polyharness.contracts.trees import LazyTree
        from polyharness_graph.contracts.revision import Revision
        from polyharness_graph.reading import read_repo

        repo = Repo(name, self.session.repos[name].url)
        tree = LazyTree(lambda: (Git(self.checkouts[name]), tree_id), stack)
        file = self.folder / f"{_digest(name)}.{side}"
        reading = remembered(file, tree_id, lambda: read_repo(repo, tree, memo or self.index[0].index.memo(name)))
        return Revision.of(name, tree, reading), reading.memo


def _digest(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]
