"""The graph of a few checkouts as they are now, for a session that may have nothing indexed."""

import stat
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.job import current_job
from polyharness.git import Git
from polyharness.repos.git_tree import GitTree
from polyharness.repos.heads import origin_of
from polyharness.repos.team_graph import corrected
from polyharness_graph import Graph
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.index import Index
from polyharness_graph.model import Problem, Repo
from polyharness_graph.reading import Reading, read_repo
from polyharness_graph.tree import Blob


def graph_of_checkouts(
    home: Home, checkouts: Mapping[str, Path], trees: Mapping[str, str] | None = None, *, apis: bool = True
) -> Graph:
    """From the working trees, edits and new files included, but for repos that `trees` gives a commit or a tree for.

    A checkout that cannot be read is listed in the graph's problems.
    """
    index = Index()
    for name, path in checkouts.items():
        try:
            index.put(_read(name, path, (trees or {}).get(name), apis))
        except PolyError as error:
            index.put(Reading(Repo(name), [], {}, [Problem(name, None, None, error.message)]))
    index.link()
    return corrected(home, index)


def _read(name: str, path: Path, revision: str | None, apis: bool) -> Reading:
    origin = origin_of(path)
    repo = Repo(name, origin.url if origin else str(path))
    if revision is None:
        return read_repo(repo, CheckoutTree(path), apis=apis)
    with GitTree(Git(path), revision) as tree:
        return read_repo(repo, tree, apis=apis)


class CheckoutTree:
    """The files of a checkout as they are now. A blob's id is only its path, so none outlives a change."""

    def __init__(self, root: Path) -> None:
        self._root, self._job = root, current_job()
        self.blobs: dict[str, Blob] = {}
        for path in Git(root).fields("ls-files", "-z", "--cached", "--others", "--exclude-standard"):
            self._job.pause()
            with suppress(OSError):
                status = (root / path).lstat()
                if stat.S_ISREG(status.st_mode):
                    self.blobs[path] = Blob(path, status.st_size)

    @cached_property
    def submodules(self) -> dict[str, str]:
        entries = Git(self._root).entries("ls-files", "-z", "--stage")
        return {path: id for path, (mode, id, _) in entries if mode == "160000"}

    def read(self, path: str) -> bytes:
        self._job.pause()
        try:
            return (self._root / path).read_bytes()
        except OSError as error:
            raise UnreadableError(error.strerror or "cannot be read") from error
