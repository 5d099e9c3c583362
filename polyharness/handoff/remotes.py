"""Reaching a repo or a store that someone else named, with this person's own way of signing in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.repos.address import Address
from polyharness.repos.known import KnownRepo, find_repo
from polyharness.repos.mirrors import Mirror, UnreachableError, held_mirror
from polyharness.session.state import SessionRepo
from polyharness.workspace.pinning import refresh_or_make_do


def known_as(home: Home, repo: SessionRepo) -> KnownRepo:
    """The repo as this machine knows it, if it does. A path on the author's machine is looked up by name."""
    address = Address.parse(repo.url)
    with suppress(PolyError):
        if (known := find_repo(home, address.url)).indexed or address.host:
            return known
    # Path raises for another person's unreadable folder.
    if address.host is None and not os.path.isdir(address.path):  # noqa: PTH112
        with suppress(PolyError):
            if (known := find_repo(home, repo.name)).indexed:
                return known
    return KnownRepo(repo.name, address)


def other_spelling(address: Address) -> Address | None:
    """https for ssh and ssh for https, as the large hosts spell them."""
    if address.host is None or ":" in address.host or address.url.startswith(("http://", "git://")):
        return None
    is_https = address.url.startswith("https://")
    return Address.parse(
        f"git@{address.host}:{address.path}.git" if is_https else f"https://{address.host}/{address.path}.git"
    )


@contextmanager
def fresh_mirror(home: Home, repo: SessionRepo) -> Iterator[Mirror]:
    known = known_as(home, repo)
    with held_mirror(home, known.address, known.clone) as mirror:
        reached = _first_reached(mirror)
        if reached is None:
            refresh_or_make_do(mirror, known)
        yield reached or mirror


def _first_reached(mirror: Mirror) -> Mirror | None:
    other = other_spelling(mirror.address)
    for one in (mirror, Mirror(other, mirror.path, mirror.clone)) if other else ():
        with suppress(UnreachableError):
            one.refresh()
            return one
    return None
