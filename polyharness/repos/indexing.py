"""Bringing the index up to date with the sources. Each repo is saved as it is read, so no work is done twice."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError, locked, remove_tree
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.git import Git, is_bare
from polyharness.repos.address import Address, looks_like_address
from polyharness.repos.catalogue import Member, by_name, index_folder, load_members, save_members
from polyharness.repos.heads import Heads, NoCommitsError, is_unchanged, objects_of, shallow_copies
from polyharness.repos.index_file import writable_index
from polyharness.repos.sources import Source, repos_in
from polyharness_graph.index import Index
from polyharness_graph.model import Problem, Repo

_UNFINISHED = "not indexed yet; `poly index` finishes it"


@dataclass(frozen=True)
class IndexFailure:
    repo: str
    """A repo's name, or a source that could not be listed."""
    reason: str
    hint: str | None


@dataclass
class IndexChanges:
    read: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    failed: list[IndexFailure] = field(default_factory=list)


@contextmanager
def indexing(home: Home) -> Iterator["Indexer"]:
    lock = index_folder(home) / "lock"
    if _is_held(lock):
        progress.notice("Waiting for a `poly index` that is still running.")
    with locked(lock), writable_index(home) as index:
        yield Indexer(home, index)


def _is_held(lock: Path) -> bool:
    try:
        with locked(lock, seconds=0):
            return False
    except BusyError:
        return True


class Indexer:
    def __init__(self, home: Home, index: Index) -> None:
        self.home = home
        self.index = index
        self.changes = IndexChanges()
        members = load_members(home)
        self.members = members or []
        self._was_cleared = members is None
        self._unfinished = {problem.repo for problem in index.rows(Problem) if problem.reason == _UNFINISHED}

    def refresh(self, sources: Sequence[Source], chosen: Sequence[Source] = ()) -> list[Source]:
        """Look at the `chosen` of all `sources`, or at all if the cache was cleared. Returns those that answered."""
        self.keep_only(sources)
        return self._list(sources if self._was_cleared else chosen)

    def keep_only(self, sources: Sequence[Source]) -> None:
        wanted = {source.location: source for source in sources}
        self._unfinished &= wanted.keys()
        self.members = [
            member
            for member in self.members
            if member.source in wanted and (wanted[member.source].upstreams or not member.is_upstream)
        ]

    def _list(self, sources: Sequence[Source]) -> list[Source]:
        """A source that cannot be listed keeps the repos that it had."""
        # Should this run be interrupted, questions say what is missing instead of fetching it unasked.
        self._unfinished |= {source.location for source in sources} - {member.source for member in self.members}
        self._note_unfinished()
        save_members(self.home, self.members)
        listed, found = [], []
        for source in sources:
            try:
                found += discover(self.home, source)
                listed.append(source)
            except PolyError as error:
                self.changes.failed.append(IndexFailure(source.location, error.message, error.hint))
                self.members = [
                    replace(member, failure=error.message) if member.source == source.location else member
                    for member in self.members
                ]
        self.replace_members(listed, found, upstreams=False)
        self._unfinished -= {source.location for source in listed}
        return listed

    def replace_members(self, sources: Sequence[Source], found: Sequence[Member], *, upstreams: bool) -> None:
        locations, now = {source.location for source in sources}, time.time()
        earlier = {member.place: member for member in self.members}
        latest = {member.place: earlier.get(member.place, member) for member in found}
        results = self._look_at({place: member for place, member in latest.items() if not is_unchanged(member)})
        for place, member in latest.items():
            latest[place] = self._after_look(member, results.get(place, member), now)
        self.members = [
            *(member for member in self.members if member.source not in locations or member.is_upstream != upstreams),
            *(replace(latest[member.place], source=member.source, is_upstream=upstreams) for member in found),
        ]

    def _look_at(self, stale: dict[str, Member]) -> dict[str, Member | PolyError]:
        if not stale:
            return {}
        heads = Heads(self.home)
        doing = "Looking for changes" if all(member.folder for member in stale.values()) else "Fetching"
        return for_each(stale, lambda place: heads.current(stale[place]), doing=doing)

    def _after_look(self, member: Member, result: Member | PolyError, now: float) -> Member:
        if isinstance(result, Member):
            return replace(result, failure=None, checked_at=now)
        if isinstance(result, NoCommitsError):
            self.changes.empty.append(member.label)
            return replace(member, sha=None, stamp=[], failure=result.message, checked_at=now)
        self.changes.failed.append(IndexFailure(member.label, result.message, result.hint))
        return replace(member, stamp=[], failure=result.message)

    def save(self) -> None:
        """Read the repos that have moved, drop those that are gone, and join them all up."""
        save_members(self.home, self.members)
        self._note_unfinished()
        members = by_name(self.members)
        wanted = {name: Repo(name, m.url, m.sha, m.default_branch) for name, m in members.items() if m.sha}
        indexed = {repo.name: repo for repo in self.index.repos()}
        for name in sorted(indexed.keys() - wanted.keys()):
            self.index.remove(name)
            self.changes.removed.append(name)
        reasons = {name: member.failure for name, member in members.items() if member.failure}
        reasons |= self._read_all({repo: members[name] for name, repo in wanted.items() if indexed.get(name) != repo})
        self.index.link()
        # A repo that answered, but has no commit, hides no package.
        empty = {name for name, member in members.items() if member.checked_at and not member.sha}
        problems = [Problem(name, None, None, why, "git" if name in empty else None) for name, why in reasons.items()]
        self.index.set_problems("fetch", problems)
        times = [member.checked_at for member in members.values() if member.sha and member.checked_at]
        self.index.set_state("indexed_at", min(times, default=time.time()))
        self._drop_unused_copies()

    def _read_all(self, moved: dict[Repo, Member]) -> dict[str, str]:
        """Returns why each repo that could not be read was not."""
        if not moved:
            return {}
        from polyharness.repos.workers import reader_count, readers

        count = reader_count(len(moved))
        with readers(self.home, self.index, count) as read:
            results = for_each(
                moved, lambda repo: read(repo, objects_of(self.home, moved[repo])), doing="Reading", workers=count
            )
        progress.step("Linking")
        errors = {repo.name: error for repo, error in results.items() if error}
        self.changes.read += [repo.name for repo in moved if repo.name not in errors]
        self.changes.failed += [IndexFailure(name, error.message, error.hint) for name, error in errors.items()]
        return {name: error.message for name, error in errors.items()}

    def _note_unfinished(self) -> None:
        self.index.set_problems(
            "list", [Problem(source, None, None, _UNFINISHED) for source in sorted(self._unfinished)]
        )

    def _drop_unused_copies(self) -> None:
        used = {objects_of(self.home, member).path for member in self.members if not member.folder}
        for copy in set(shallow_copies(self.home).glob("*")) - used:
            remove_tree(copy)


def discover(home: Home, source: Source) -> list[Member]:
    if source.folder:
        if not source.folder.exists():
            progress.notice(f"{source.folder} is gone. `poly index --remove {source.folder}` forgets it.")
        return list(_in_folder(home, source, source.folder))
    urls = _in_organisation(home, source) if source.organisation() else [source.location]
    return [member_at(Address.parse(url), source) for url in urls]


def member_at(address: Address, source: Source) -> Member:
    return Member(address.url, source.location, address.name, address.url, address.identity)


def check_source(home: Home, source: Source) -> None:
    """Refuse a folder that is most likely a slip, before it is remembered."""
    folder = source.folder
    if folder is None or any(_in_folder(home, source, folder)):
        return
    if not folder.is_dir():
        hint = "Give a repo, a folder of repos, a git URL, github:ORG, gitlab:GROUP or gitea:HOST/ORG."
        raise PolyError(f"There is no folder {folder}.", hint=hint)
    around = Git.containing(folder)
    hint = f"It is a part of a repo. Index {around.path} instead." if around else "Give a repo or a folder of repos."
    raise PolyError(f"There is no git repo in {folder}.", hint=hint)


def _in_folder(home: Home, source: Source, folder: Path) -> Iterator[Member]:
    around = next((Git(parent) for parent in folder.parents if (parent / ".git").exists()), None)
    for path in repos_in(folder, avoid=(home.cache, home.workspaces, home.sessions)):
        place = str(path)
        if place.isprintable() and not (around and path != folder and _came_in_a_clone(path, around)):
            yield Member(place, source.location, path.name.removesuffix(".git"), place, place)


def _came_in_a_clone(path: Path, checkout: Git) -> bool:
    """Such a bare repo is someone else's files, and its config could make git run a command."""
    return is_bare(path) and bool(checkout.attempt("--literal-pathspecs", "ls-files", "--", path / "HEAD"))


def _in_organisation(home: Home, source: Source) -> list[str]:
    from polyharness.config import load_config
    from polyharness.forges import forge_for

    organisation = source.organisation()
    assert organisation
    kind, host, owner = organisation
    forge = forge_for(config := load_config(home), host, kind)
    assert forge  # The kind was given.
    progress.step(f"Listing {source.location}")
    urls = filter(None, [config.store, *(store.url for store in config.stores.values())])
    stores = {Address.parse(url).identity for url in urls if looks_like_address(url) and not url.startswith("s3:")}
    return [
        repo.clone_url
        for repo in forge.repos(owner)
        if (source.archived or not repo.archived) and (source.forks or not repo.fork)
        if not (stores and Address.parse(repo.clone_url).identity in stores)
    ]
