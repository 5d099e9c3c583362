"""The repos that this person has agreed to share to a store, by sharing them there. Config can name more."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, read_saved, write_atomically
from polyharness.base.home import Home
from polyharness.config.patterns import NamedRepo, RepoRef
from polyharness.repos.address import Address
from polyharness.stores.location import Location

_FORMAT = 1


class _Agreed(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    format: int = _FORMAT
    store: str = ""
    repos: dict[str, NamedRepo] = Field(default_factory=dict)


def identity_of(repo: RepoRef) -> str:
    """The same under any name, and over ssh and https. A repo that is known by name alone is that name."""
    try:
        return Address.parse(repo.url).identity if repo.url else repo.name
    except PolyError:
        return repo.url or repo.name


def agreed_repos(home: Home, location: Location) -> dict[str, NamedRepo]:
    """By identity."""
    return _read(_file(home, location)).repos


def stores_with_agreements(home: Home) -> list[Location]:
    return [Location.parse(_read(path).store) for path in sorted(home.data.glob("stores/*/agreed.json"))]


def agreements_stamp(home: Home) -> list[tuple[str, int]]:
    """It changes whenever any agreement does."""
    return sorted((path.parent.name, path.stat().st_mtime_ns) for path in home.data.glob("stores/*/agreed.json"))


def remember(home: Home, location: Location, repos: Iterable[RepoRef]) -> None:
    if new := {identity_of(repo): NamedRepo(repo.name, repo.url) for repo in repos}:
        with _editing(home, location) as agreed:
            agreed |= new


def revoke(home: Home, location: Location, repos: Iterable[RepoRef]) -> None:
    with _editing(home, location) as agreed:
        for repo in repos:
            agreed.pop(identity_of(repo), None)


@contextmanager
def _editing(home: Home, location: Location) -> Iterator[dict[str, NamedRepo]]:
    with locked(_file(home, location).with_suffix(".lock")):
        agreed = _read(_file(home, location))
        agreed.store = location.url
        yield agreed.repos
        write_atomically(_file(home, location), agreed.model_dump_json())


def _read(path: Path) -> _Agreed:
    hint = "Delete it. `poly share` then asks about each repo again."
    return read_saved(path, _Agreed.model_validate, hint=hint, format=_FORMAT) or _Agreed()


def _file(home: Home, location: Location) -> Path:
    return home.data / "stores" / location.key / "agreed.json"
