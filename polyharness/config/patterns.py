"""Which repos a key under `[repos]` stands for. A repo is known by its address, whatever it is called here."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

_WILDCARD = re.compile(r"[*?[]")
_HOST = re.compile(r"[a-z+]+://(?:[^/]*@)?(?P<in_url>[^/:]*)(?::\d+)?|(?:[^/@]+@)?(?P<alone>[^/:]+):(?:\d+(?=/))?/?")


class RepoRef(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def url(self) -> str | None: ...


class NamedRepo(NamedTuple):
    name: str
    url: str | None = None


def names_of(repo: RepoRef) -> set[str]:
    """A clone in the folder `web` is `web`, and also `acme/ui` and `ui` if that is its origin."""
    host, _, path = _plain(repo.url or "").partition("/")
    names = {repo.name.casefold(), path if host else path.rpartition("/")[2]} - {""}
    return names | {name.rpartition("/")[2] for name in names}


def matching(patterns: Iterable[str], repo: RepoRef) -> Iterator[str]:
    """Only a pattern with a slash is tried on the whole address, or `git*` would be every repo on GitHub."""
    names, place = names_of(repo), _plain(repo.url or repo.name)
    # In a path, the folder that a repo is in stands for its owner.
    addresses = names | {place, "/".join(place.split("/")[-2:]) if place.startswith("/") else place}
    for pattern in patterns:
        spellings = addresses if "/" in (plain := _plain(pattern)) else names
        if pattern.casefold() in names or any(fnmatchcase(spelling, plain) for spelling in spellings):
            yield pattern


def is_name(pattern: str) -> bool:
    return not _WILDCARD.search(pattern)


def narrowness(pattern: str) -> tuple[bool, bool, int]:
    """From `*`, through `acme/*`, `acme/group/*` and `payments-*`, to one repo's name."""
    *owners, last = _plain(pattern).split("/")
    named = [owner for number, owner in enumerate(owners) if owner.strip("*") and (number or "." not in owner)]
    return is_name(pattern), bool(last.strip("*")), len(named)


def _plain(address: str) -> str:
    """`host/owner/name` for any URL of a repo, and a path as it is."""
    address = address.casefold().rstrip("/").removesuffix(".git").rstrip("/")
    if found := _HOST.match(address):
        return f"{found['in_url'] or found['alone'] or ''}/{address[found.end() :].lstrip('/')}"
    return address
