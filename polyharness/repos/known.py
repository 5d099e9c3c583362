"""From what a person typed to the repo that they mean."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.home import Home
from polyharness.base.names import names_meant
from polyharness.config.patterns import NamedRepo, names_of
from polyharness.repos.address import Address, looks_like_address
from polyharness.repos.catalogue import Member, by_name, load_members
from polyharness.repos.heads import origin_of
from polyharness.repos.published.members import PublishedRepos
from polyharness.repos.sources import git_folder, sources_file


class UnknownRepoError(PolyError):
    pass


@dataclass(frozen=True)
class KnownRepo:
    name: str
    address: Address
    """Its real remote: for a clone on this machine, its origin if it has one."""
    clone: Path | None = None
    """A clone on this machine, to read when the remote cannot be reached."""
    indexed: bool = False
    """Whether it comes from the person's own sources, or from the team's that they accepted."""


class AmbiguousRepoError(PolyError):
    pass


def find_repo(home: Home, text: str) -> KnownRepo:
    """By address, or by an indexed repo's name or the unique last part of one. Published repos count as indexed."""
    members = _members(home)
    named = _with_published(home, members)
    if not looks_like_address(text):
        if name := _full_name(text, named):
            if not named[name].url:
                raise UnknownRepoError(
                    f"The team's graph has {name} only as the folder {named[name].place}.",
                    hint="If that folder is on this machine too, give its path, or `poly index` it.",
                )
            return _known(name, named[name], members)
        if not git_folder(Path(text)):
            advice = (
                "`poly repos` lists the indexed repos." if named else "Give its URL or path, or `poly index` it first."
            )
            spellings = [*named, *(name.rpartition("/")[2] for name in named)]
            raise UnknownRepoError(f"There is no repo {text}.", hint=did_you_mean(text, spellings, otherwise=advice))
    address = Address.parse(text)
    origin = origin_of(Path(address.path)) if not address.host else None
    repo = KnownRepo(address.name, origin, Path(address.path)) if origin else KnownRepo(address.name, address)
    for name, member in named.items():
        if member.identity == repo.address.identity and member.url:
            known = _known(name, member, members)
            return KnownRepo(name, repo.address, repo.clone or known.clone, known.indexed)
    return repo


def find_name(home: Home, text: str) -> str:
    """For a question to the graph, which needs no way to reach the repo."""
    named = _with_published(home, _members(home))
    return (not looks_like_address(text) and _full_name(text, named)) or find_repo(home, text).name


def with_addresses(home: Home, names: Iterable[str], *, among: Iterable[NamedRepo] = ()) -> dict[str, list[NamedRepo]]:
    """For what records a repo by name alone: each repo, indexed or `among` those, that it can mean, or else itself."""
    if not (names := set(names)):
        return {}
    known = [NamedRepo(name, member.url) for name, member in _with_published(home, _members(home)).items()]
    by_spelling = defaultdict(list)
    for repo in dict.fromkeys([*among, *known]):
        for spelling in names_of(repo):
            by_spelling[spelling].append(repo)
    return {name: by_spelling.get(name.casefold()) or [NamedRepo(name)] for name in names}


def known_repos(home: Home, *, published: bool = True) -> list[KnownRepo]:
    members = _members(home)
    named = _with_published(home, members) if published else by_name(members)
    same = defaultdict(list)
    for member in members:
        same[member.identity].append(member)
    return [_known(name, member, same[member.identity]) for name, member in named.items() if member.url]


def _with_published(home: Home, members: list[Member]) -> dict[str, Member]:
    own = by_name(members)
    return own | PublishedRepos(home, own).members()


def _members(home: Home) -> list[Member]:
    members = load_members(home)
    if members is None and sources_file(home).exists():
        from polyharness.repos.team_graph import completed_index

        completed_index(home)
        members = load_members(home)
    return members or []


def _full_name(text: str, named: dict[str, Member]) -> str | None:
    if text in named:
        return text
    # A clone is named by its folder, but `owner/name` finds it too.
    addresses = {name: member.identity for name, member in named.items()} if "/" in text.rstrip("/") else None
    names = names_meant(text.removesuffix(".git"), named, addresses)
    if len(names) > 1:
        raise AmbiguousRepoError(f"{text} could be {' or '.join(names[:5])}.", hint="Give its full name.")
    return names[0] if names else None


def _known(name: str, member: Member, members: list[Member]) -> KnownRepo:
    clones = (
        other.folder for other in (member, *members) if other.identity == member.identity and other.url != other.place
    )
    return KnownRepo(name, Address.parse(member.url), next(clones, None), indexed=not member.is_upstream)
