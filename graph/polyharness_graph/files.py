"""A repo as readers see it: files found by name, decoded, parsed once, and their faults noted."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, TypeVar

from polyharness_graph.formats.text import UnreadableError, decode
from polyharness_graph.layout import Role, role_of
from polyharness_graph.model import Problem, ProblemKind, Repo
from polyharness_graph.tree import Tree

MANIFEST_BYTES = 5_000_000
LOCKFILE_BYTES = 64_000_000

_UNEXPECTED_DATA = (AttributeError, LookupError, StopIteration, TypeError, ValueError)

Parsed = TypeVar("Parsed")
Memo = dict[tuple[str, str], Any]
"""What each parser made of each blob, by the parser's name and the blob's id."""


class Files:
    def __init__(self, repo: Repo, tree: Tree, earlier: Memo | None = None) -> None:
        self.repo = repo.name
        self.url = repo.url
        self.tree = tree
        self.memo: Memo = {}
        self.problems: dict[Problem, None] = {}
        self._ecosystem: str | None = None
        self._latest_path: str | None = None
        self._earlier = earlier or {}

    def named(self, *patterns: str) -> list[str]:
        """Files whose own name matches a glob, in any letter case. Fixtures, examples and vendored code are not."""
        matches = _matcher(patterns)
        return sorted(path for name, paths in self._by_name.items() if matches(name) for path in paths)

    def find(self, path: str) -> str | None:
        """The file at `path` as the repo spells it, wherever it lies."""
        path = posixpath.normpath(path)
        return path if path in self.tree.blobs else self._by_folded_path.get(path.lower())

    def beside(self, path: str, relative: str) -> str | None:
        return self.find(posixpath.join(posixpath.dirname(path), relative))

    def above(self, path: str, *names: str) -> Iterator[str]:
        """Files of these names in the folder of `path` and in each folder above it, nearest first."""
        while path:
            yield from filter(None, (self.beside(path, name) for name in names))
            path = posixpath.dirname(path)

    def parse(
        self, path: str, parser: Callable[..., Parsed], *options: str, limit: int = MANIFEST_BYTES, quiet: bool = False
    ) -> Parsed | None:
        """What `parser` makes of the file's text and `options`, or None and, unless `quiet`, a problem.

        The result is kept by blob id. So `parser` is a module's own function, and its result can be pickled.
        """
        self._latest_path = path
        blob = self.tree.blobs[path]
        key = (".".join((parser.__module__, parser.__qualname__, *options)), blob.id)
        if blob.size > limit:
            result: Any = UnreadableError(f"larger than the limit of {limit / 1e6:g} MB")
        elif key in self.memo:
            result = self.memo[key]
        else:
            result = self._earlier[key] if key in self._earlier else self._attempt(path, parser, *options)
            self.memo[key] = result
        if not isinstance(result, UnreadableError):
            return result  # type: ignore[no-any-return]
        if not quiet:
            self.report(path, result.line, result.reason)
        return None

    def report(self, path: str | None, line: int | None, reason: str, kind: ProblemKind = "gap") -> None:
        self.problems[Problem(self.repo, path, line, reason, self._ecosystem, kind)] = None

    @contextmanager
    def reading(self, ecosystem: str) -> Iterator[None]:
        """Problems in the block are that ecosystem's, and data that trips its reader stops no other."""
        self._ecosystem = ecosystem
        try:
            yield
        except UnreadableError as error:
            self.report(self._latest_path, error.line, error.reason)
        except _UNEXPECTED_DATA as error:
            self.report(self._latest_path, None, f"not laid out as expected ({error}), so {ecosystem} was read in part")

    def _attempt(self, path: str, parser: Callable[..., Parsed], *options: str) -> Parsed | UnreadableError:
        try:
            return parser(decode(self.tree.read(path)), *options)
        except UnreadableError as error:
            return UnreadableError(error.reason, error.line)  # Without its traceback, which holds the text.
        except (RecursionError, MemoryError):
            return UnreadableError("nested too deeply")
        except _UNEXPECTED_DATA as error:
            return UnreadableError(f"not laid out as expected ({error})")

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self.tree.blobs:
            if role_of(path) is not Role.IGNORED:
                by_name.setdefault(path.rpartition("/")[2].lower(), []).append(path)
        return by_name

    @cached_property
    def _by_folded_path(self) -> dict[str, str]:
        return {path.lower(): path for path in self.tree.blobs}


def folder_from_root(manifest: str, relative: str) -> str:
    """Where a path written in `manifest` leads, from the repo's root."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest), relative.replace("\\", "/")))


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    return re.compile("|".join(fnmatch.translate(pattern.lower()) for pattern in patterns)).match
