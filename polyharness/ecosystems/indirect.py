"""Versions of a package that a repo locks without asking for it. Most security fixes are for such a package."""

from dataclasses import replace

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
    if any(rules.is_same_package(one.package, release.package) for one in reading.products):
        return []
    named = [one for one in reading.claims if rules.is_same_package(one.row.package, release.package)]
    asked_for = {version for one in named if one.row.direct for version in one.row.locked}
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
        if version not in asked_for and is_older(version, release)
    }
    return list(copies.values())


def is_older(version: str, release: Release) -> bool:
    rules = rules_for(release.ecosystem)
    return rules.is_version(version) and rules.compare(version.removeprefix("v"), release.version) < 0


def can_be_raised(version: str, release: Release) -> bool:
    """Whether it is worth asking the ecosystem's tool. The packages in between have the last word."""
    which = ECOSYSTEMS[release.ecosystem].releases.raises_indirect
    return which == "any" or (which == "same_line" and is_same_line(version, release.version))
