"""Versions of a package that a repo locks without asking for it. Most security fixes are for such a package."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from polyharness.base.text import decode
from polyharness.ecosystems.ranges import is_same_line
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Release
from polyharness_graph.claims import Claim
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.reading import Claims


def older_copies(reading: Claims, release: Release) -> list[Claim]:
    """A claim for each version before the release. Its manifest is the file that locks it.

    It is there once for each group of users that can move on by itself, where the file shows those. So the list gets
    shorter when one group does, though another bundles or pins its copy.
    """
    rules = rules_for(release.ecosystem)
    named = [one for one in reading.claims if rules.is_same_package(one.row.package, release.package)]
    direct = [(one.row.manifest, version) for one in named if one.row.direct for version in one.row.locked]
    made = [
        (one.manifest, one.version) for one in reading.products if rules.is_same_package(one.package, release.package)
    ]

    def is_accounted_for(lockfile: str, version: str) -> bool:
        folder = PurePosixPath(lockfile).parent
        return any(own == version and PurePosixPath(path).is_relative_to(folder) for path, own in (*direct, *made))

    pinned = [one for one in named if not one.row.direct and one.row.origin == "registry"]
    locked = [
        Claim(
            Consumes(lock.repo, lock.path, None, lock.ecosystem, package, "", direct=False, locked=(*versions,)), None
        )
        for lock in reading.lockfiles
        for package, versions in lock.versions.items()
        if rules.is_same_package(package, release.package)
    ]
    copies = {
        (one.row.manifest, version): replace(one, row=replace(one.row, locked=(version,)))
        for one in (*locked, *pinned)
        for version in one.row.locked
        if is_older(version, release) and not is_accounted_for(one.row.manifest, version)
    }
    users = {path: _users(reading, path, release) for path in {path for path, _ in copies}}
    return [one for (path, version), one in copies.items() for _ in range(users[path].get(version, 1))]


def locked_copies(reading: Claims, release: Release) -> Counter[tuple[str, str]]:
    """Each file that locks the package, with each version in it. Those count as in `older_copies`."""
    rules = rules_for(release.ecosystem)
    rows = (one.row for one in reading.claims if one.row.origin == "registry")
    # A direct row repeats its lockfile, unless it is itself the pin.
    listed = [
        *((lock.path, package, versions) for lock in reading.lockfiles for package, versions in lock.versions.items()),
        *((row.manifest, row.package, row.locked) for row in rows if not (row.direct and reading.lockfiles)),
    ]
    copies = Counter[tuple[str, str]]()
    for path, package, versions in listed:
        if rules.is_same_package(package, release.package):
            users = _users(reading, path, release)
            copies.update({(path, one.removeprefix("v")): users.get(one, 1) for one in versions})
    return copies


def moved_to(before: Counter[tuple[str, str]], after: Counter[tuple[str, str]], release: Release) -> list[str]:
    """The versions from the release on that have taken the place of others, oldest first."""
    rules = rules_for(release.ecosystem)
    reached = [(path, version) for path, version in after if has_reached(version, release)]
    gained = [copy for copy in reached if after[copy] > before[copy]]
    # Where a file lists only versions, a copy that joins a later one just disappears.
    thinned = {path for path, _ in before - after} - {path for path, _ in gained}
    joined = [(path, version) for path, version in reached if path in thinned and can_be_raised(version, release)]
    return sorted({version for _, version in (*gained, *joined)}, key=rules.rank)


def _users(reading: Claims, path: str, release: Release) -> Mapping[str, int]:
    users_in = ECOSYSTEMS[release.ecosystem].releases.users_in
    return users_in(PurePosixPath(path).name, lambda: decode(reading.tree.read(path)), release.package)


def raised_copies(reading: Claims, release: Release) -> set[tuple[str, str]]:
    """Each lockfile, with each version in it that an older copy could have been raised to."""
    rules = rules_for(release.ecosystem)
    return {
        (lock.path, version)
        for lock in reading.lockfiles
        for package, versions in lock.versions.items()
        if rules.is_same_package(package, release.package)
        for version in versions
        if has_reached(version, release) and can_be_raised(version, release)
    }


def is_older(version: str, release: Release) -> bool:
    rules = rules_for(release.ecosystem)
    return rules.is_version(version) and rules.compare(version.removeprefix("v"), release.version) < 0


def has_reached(version: str, release: Release) -> bool:
    return rules_for(release.ecosystem).is_version(version) and not is_older(version, release)


def is_later(version: str, release: Release) -> bool:
    return has_reached(version, release) and rules_for(release.ecosystem).compare(version, release.version) > 0


def can_be_raised(version: str, release: Release) -> bool:
    """Whether it is worth asking the ecosystem's tool. The packages in between have the last word."""
    which = ECOSYSTEMS[release.ecosystem].releases.raises_indirect
    return which == "any" or (which == "same_line" and is_same_line(version, release.version))
