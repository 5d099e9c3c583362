"""Trees that cost nothing until a file is asked for, since few of the indexed repos are ever searched."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cache, cached_property, partial

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.git import Git
from polyharness.repos.address import Address
from polyharness.repos.catalogue import by_name, load_members
from polyharness.repos.git_tree import GitTree
from polyharness.repos.heads import objects_of
from polyharness.session.state import SessionRepo
from polyharness_graph import Graph
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.model import Repo
from polyharness_graph.tree import Blob


class LazyTree:
    def __init__(self, locate: Callable[[], tuple[Git, str]], stack: ExitStack) -> None:
        self._locate, self._stack = locate, stack

    @property
    def blobs(self) -> Mapping[str, Blob]:
        return self._tree.blobs

    @property
    def submodules(self) -> Mapping[str, str]:
        return self._tree.submodules

    def read(self, path: str) -> bytes:
        return self._tree.read(path)

    @cached_property
    def _tree(self) -> GitTree:
        try:
            return self._stack.enter_context(GitTree(*self._locate()))
        except PolyError as error:
            raise UnreadableError(error.message) from error


def indexed_trees(home: Home, graph: Graph, inside: Iterable[SessionRepo], stack: ExitStack) -> dict[str, LazyTree]:
    """Of the indexed repos that are not `inside` the session, each at the commit that was indexed."""
    members = cache(lambda: by_name(load_members(home) or ()))

    def locate(repo: Repo) -> tuple[Git, str]:
        member = members().get(repo.name)
        copies = [objects_of(home, member)] if member and (not member.folder or member.folder.is_dir()) else []
        copies += [Git(home.mirrors / f"{Address.parse(repo.url).key}.git", bare=True)] if repo.url else []
        for git in copies:
            if repo.sha and git.path and git.path.is_dir() and git.commit_of(repo.sha):
                return git, repo.sha
        raise PolyError(f"its files are not on this machine; `poly index {repo.url or 'SOURCE'}` fetches them")

    known = {word for repo in inside for word in (repo.name, Address.parse(repo.url).identity)}
    outside = (repo for repo in graph.repos if not (repo.url and Address.parse(repo.url).identity in known))
    return {repo.name: LazyTree(partial(locate, repo), stack) for repo in outside if repo.name not in known}
