"""How an ecosystem spells names and judges versions."""

import re
from collections.abc import Iterable
from functools import cmp_to_key
from typing import Any

from polyharness_graph.model import EdgeKind

VERSION = r"\d{1,18}(?:\.\d{1,18})*(?:[-+.]?[0-9A-Za-z][0-9A-Za-z.+-]{0,60})?"
"""The shape that the versions of all ecosystems share, to find one in a tag or a range."""


def looks_like_version(text: str) -> bool:
    return re.fullmatch(VERSION, text, re.ASCII) is not None


def is_only_numbers(version: str) -> bool:
    return re.fullmatch(r"v?\d+(\.\d+)*", version) is not None


def numbers(version: str) -> list[int]:
    """Those that it starts with."""
    found = re.match(r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)", version)
    return [int(number) for number in found[1].split(".")] if found else []


class Rules:
    """On their own, the rules of tags: a range is one tag, and admits only that. Ecosystems refine them."""

    edge_kind: EdgeKind = "package"
    purl_type: str | None = None
    """The type in a package URL, when it is not the ecosystem's name."""

    def normalise(self, name: str) -> str:
        """The name as readers report it. Look-ups ignore letter case besides."""
        return name

    def is_same_package(self, one: str, other: str) -> bool:
        """Of two normalised names. Most registries can hold two packages whose names differ only in case."""
        return one == other

    def family(self, name: str) -> str:
        """What the names of a package's major versions have in common, where each has its own."""
        return name

    def names_up_to(self, name: str, version: str) -> list[str]:
        """Those names, as far as `version`. Users of the earlier ones must move too."""
        return []

    def is_short_for(self, short: str, name: str) -> bool:
        """Whether people may say `short` for the package. Both are in lower case."""
        return False

    def major_in_name(self, name: str) -> int | None:
        """The only major version that a package of this name can have."""
        return None

    def needs_new_name(self, name: str, version: str) -> bool:
        """Whether that version can only be published as another package."""
        return False

    def tag_prefixes(self, name: str, folder: str) -> str:
        """A pattern for what stands before the version in a release's tag. The package is in `folder` of its repo."""
        names = {name, re.split("[/:]", name)[-1], folder, "release"} - {"."}
        return f"(?:(?:{'|'.join(map(re.escape, sorted(names)))})[-@/])?v?"

    def commit_in(self, version: str) -> str | None:
        """The commit that a version stands for, if it was made up for one that has no tag."""
        return None

    def is_version(self, text: str) -> bool:
        """Whether `text` names one version, as opposed to a range."""
        return True

    def is_stable(self, version: str) -> bool:
        """Whether it is a finished release, and no pre-release or snapshot."""
        return is_only_numbers(version)

    def are_released_together(self, one: str, other: str) -> bool:
        """Whether two packages whose versions one variable holds can be taken to move as one."""
        return False

    def admits(self, range: str, version: str) -> bool | None:
        """None when that cannot be told, as for a branch or a malformed range."""
        return self.same(range, version)

    def pinned(self, range: str) -> str | None:
        """The version that `range` installs with no lockfile to ask, if it leaves no choice."""
        return range

    def same(self, one: str, other: str) -> bool:
        return one.removeprefix("v") == other.removeprefix("v")

    def compare(self, one: str, other: str) -> int:
        """-1, 0 or 1. This order is for what an ecosystem cannot parse, such as the `2.x` of a range."""
        left, right = _loose_order(one), _loose_order(other)
        return (left > right) - (left < right)

    def rank(self, version: str) -> Any:
        """A key to sort and compare by."""
        return cmp_to_key(self.compare)(version)

    def pick(self, offered: Iterable[str], wanted: str | None) -> str | None:
        """`wanted` if it is offered. With nothing wanted, the newest stable version."""
        if wanted:
            return next(
                (one for one in offered if one == wanted or (self.is_stable(one) and not self.compare(one, wanted))),
                None,
            )
        return max(filter(self.is_stable, offered), key=self.rank, default=None)

    def is_breaking_step(self, old: str | None, new: str | None) -> bool:
        """The first number that is not zero has risen, as from 1.4 to 2.0 or from 0.3 to 0.4."""
        before, after = numbers(old or ""), numbers(new or "")
        if not before or not after:
            return False
        significant = next((index for index, number in enumerate(before) if number), len(before) - 1) + 1
        return after[:significant] > before[:significant]


def _loose_order(version: str) -> tuple[list[int], bool, list[str]]:
    """1.2 equals 1.2.0, and whatever has a suffix comes before it."""
    parts = numbers(version)
    suffix = [
        word.zfill(18) if word.isdigit() else word for word in re.findall("[0-9]+|[A-Za-z]+", version.lstrip("v"))
    ]
    del suffix[: len(parts)]
    while parts and not parts[-1]:
        parts.pop()
    return parts, is_only_numbers(version), suffix
