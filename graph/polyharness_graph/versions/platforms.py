"""How the platforms spell names and judge versions."""

import operator
import re

from polyharness_graph.versions.rules import Rules
from polyharness_graph.versions.semver import SemverRules

_TAG = re.compile(r"v?(?P<number>\d{1,8}(?:\.\d+)*)(?P<variant>[-_+].*)?")
_CONSTRAINT = re.compile(r"\s*(?P<operator>~>|[<>!]?=|[<>])?\s*v?(?P<number>\d+(?:\.\d+){0,2})(?P<suffix>[-+]\S+)?\s*")
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "!=": operator.ne}


class MovingTagRules(Rules):
    """By custom `v4` follows every 4.x. A branch, a commit or `latest` could be any version."""

    def admits(self, range: str, version: str) -> bool | None:
        if self.same(range, version):
            return True
        used, asked = _TAG.fullmatch(range), _TAG.fullmatch(version)
        if not used or not asked:
            return None
        follows = f"{asked['number']}.".startswith(f"{used['number']}.")
        return follows and asked["variant"] in (None, used["variant"])


class ActionRules(MovingTagRules):
    purl_type = "githubactions"


class ImageRules(MovingTagRules):
    edge_kind = "runtime"

    def normalise(self, name: str) -> str:
        """Docker's own registry and its folder of official images are implied, so they may be left out."""
        return re.sub(r"^(?:(?:[\w-]+\.)?docker\.[a-z]{2}/)?(?:library/)?", "", name.lower())


class HelmRules(SemverRules):
    edge_kind = "runtime"

    def admits(self, range: str, version: str) -> bool | None:
        return super().admits(range.replace(",", " "), version)


class TerraformRules(SemverRules):
    edge_kind = "runtime"

    def admits(self, range: str, version: str) -> bool | None:
        asked = _CONSTRAINT.fullmatch(version)
        constraints = [_CONSTRAINT.fullmatch(part) for part in range.split(",") if part.strip()]
        if not asked or not all(constraints):
            return None
        if (asked["suffix"] or "").startswith("-"):
            return self.same(range.lstrip("= "), version)  # Only an exact constraint selects a pre-release.
        return all(_satisfies(_numbers(asked["number"]), constraint) for constraint in constraints if constraint)


def _satisfies(version: tuple[int, ...], constraint: re.Match[str]) -> bool:
    bound = _numbers(constraint["number"])
    if constraint["operator"] == "~>":
        fixed = max(1, constraint["number"].count("."))
        return version >= bound and version[:fixed] == bound[:fixed]
    if comparison := _COMPARISONS.get(constraint["operator"]):
        return bool(comparison(version, bound))
    return version == bound and not constraint["suffix"]


def _numbers(version: str) -> tuple[int, ...]:
    return (*map(int, version.split(".")), 0, 0)[:3]


RULES: dict[str, Rules] = {
    "actions": ActionRules(),
    "docker": ImageRules(),
    "helm": HelmRules(),
    "terraform": TerraformRules(),
    "git": Rules(),
}
