"""One repo at one tree, as a comparison sees it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from polyharness_graph.apis.documented import code_behind
from polyharness_graph.apis.findings import Api
from polyharness_graph.files import Files
from polyharness_graph.formats.text import UnreadableError, decode
from polyharness_graph.layout import Role, role_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Problem, Produces, Repo
from polyharness_graph.reading import Reading, read_repo
from polyharness_graph.tree import Tree

_LARGEST_FILE = 2_000_000
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|conftest\.\w+)$|(?:_test|_spec|\.test|\.spec|Tests?)\.\w+$")
_BUILT = re.compile(r"(?:^|/)(?:dist|mocks?)/|\.min\.\w+$")
_GENERATED = re.compile(r"generated (?:by|from|code|using)|do not edit|@generated|auto-?generated", re.IGNORECASE)


@dataclass(eq=False)
class Revision:
    """Its tree is not touched until a file is asked for, and may then raise an UnreadableError."""

    repo: str
    tree: Tree
    apis: Sequence[Api] = ()
    facts: Sequence[Fact] = ()
    unread: dict[Problem, None] = field(default_factory=dict)
    """The files that were asked for in vain."""
    _texts: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, repo: str, tree: Tree, reading: Reading | None = None) -> Self:
        reading = reading or read_repo(Repo(repo), tree)
        return cls(repo, tree, reading.collected.get("api", ()), reading.facts)

    @cached_property
    def files(self) -> Files:
        return Files(Repo(self.repo), self.tree)

    @cached_property
    def offers(self) -> list[Api]:
        return [api for api in self.apis if api.is_offer]

    @cached_property
    def code_behind(self) -> dict[str, str]:
        return code_behind(self.offers)

    @property
    def products(self) -> list[Produces]:
        return [fact for fact in self.facts if isinstance(fact, Produces)]

    @property
    def problems(self) -> list[Problem]:
        return [fact for fact in self.facts if isinstance(fact, Problem)]

    def depends_on(self, product: Produces) -> bool:
        return any(
            fact.package == product.package if isinstance(fact, Consumes) else product.package in fact.versions
            for fact in self.facts
            if isinstance(fact, Consumes | Lockfile) and fact.ecosystem == product.ecosystem
        )

    def text(self, path: str) -> str:
        """Empty for a file that is absent or cannot be read."""
        if path not in self._texts:
            self._texts[path] = self._read(path) if path in self.tree.blobs else ""
        return self._texts[path]

    def is_generated(self, path: str) -> bool:
        return _GENERATED.search(self.text(path), 0, 1000) is not None

    def product_files(self, suffixes: tuple[str, ...], project: str | None = None) -> Iterator[str]:
        """Not tests, examples, build output or other people's code."""
        folder = "" if project in (None, ".") else f"{project}/"
        for path in self.tree.blobs:
            is_wanted = path.endswith(suffixes) and path.startswith(folder)
            if is_wanted and role_of(path) is Role.PROJECT and not (_TEST_FILE.search(path) or _BUILT.search(path)):
                yield path

    def differences(self, other: Self) -> set[str]:
        """The paths that are not the same in both."""
        return {path for path, _ in self.tree.blobs.items() ^ other.tree.blobs.items()}

    def _read(self, path: str) -> str:
        try:
            if self.tree.blobs[path].size > _LARGEST_FILE:
                raise UnreadableError(f"larger than the limit of {_LARGEST_FILE / 1e6:g} MB")
            return decode(self.tree.read(path))
        except UnreadableError as error:
            self.unread[Problem(self.repo, path, error.line, error.reason)] = None
            return ""
