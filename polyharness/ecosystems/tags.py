"""The tags that git dependencies name."""

import re
from collections.abc import Collection
from typing import NamedTuple

from polyharness_graph.claims import Claim
from polyharness_graph.versions.rules import VERSION, Rules

_TAG = re.compile(rf"((?:.*?[-/@_])??v?)(?=\d+\.\d)({VERSION})", re.ASCII)
_BRANCH = re.compile(r"\.[xX*]$|[-.](stable|maintenance|branch)$")


class VersionTag(NamedTuple):
    prefix: str
    version: str


def tag_of(claim: Claim) -> VersionTag | None:
    """None for a commit or a branch."""
    found = _TAG.fullmatch(claim.place.text) if claim.place and claim.row.origin == "git" else None
    return VersionTag(found[1], found[2]) if found and not _BRANCH.search(found[2]) else None


def tag_for(old: VersionTag, package: str, version: str, rules: Rules, tags: Collection[str]) -> str | None:
    """Of the `tags` that exist, the one in the style of the old. Else one that can only be this package's."""
    stem = old.prefix.removesuffix("v")
    found = [(one[1], tag) for tag in tags if (one := _TAG.fullmatch(tag)) and rules.same(one[2], version)]
    named = [prefix for prefix, _ in found if re.fullmatch(rules.tag_prefixes(package, "."), prefix)]
    # A bare version is another package's in a repo where this one's tags have a name.
    prefixes = [old.prefix, stem, f"{stem}v", *(one for one in named if one not in ("", "v"))]
    return next((tag for wanted in prefixes for prefix, tag in found if prefix == wanted), None)
