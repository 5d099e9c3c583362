"""Versions of a package that a repo locks without asking for it. Most security fixes are for such a package."""

from dataclasses import replace
from pathlib import PurePosixPath

from polyharness.ecosystems.ranges import is_same_line
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Release
from polyharness_graph.claims import Claim
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.reading import Claims


def older_copies(reading: Claims, release: Release) -> list[Claim]:
    """One claim for each version before the release. Its manifest is the file that locks it."""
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
    return list(copies.values())


def raised_copies(reading: Claims, release: Release) -> set[tuple[str, str]]:
    """Each lockfile, with each version in it that an older copy could have been raised to."""
    rules = rules_for(release.ecosystem)
    return {
        (lock.path, version)
        for lock in reading.lockfiles
        for package, versions in lock.versions.items()
        if rules.is_same_package(package, release.package)
        for version in versions
        if rules.is_version(version) and not is_older(version, release) and can_be_raised(version, release)
    }


def is_older(version: str, release: Release) -> bool:
    rules = rules_for(release.ecosystem)
    return rules.is_version(version) and rules.compare(version.removeprefix("v"), release.version) < 0


def can_be_raised(version: str, release: Release) -> bool:
    """Whether it is worth asking the ecosystem's tool. The packages in between have the last word."""
    which = ECOSYSTEMS[release.ecosystem].releases.raises_indirect
    return which == "any" or (which == "same_line" and is_same_line(version, release.version))
