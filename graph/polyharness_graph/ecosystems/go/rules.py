"""Go's versions. From 2 on, each major version is a module of its own."""

import re

from polyharness_graph.versions.rules import numbers
from polyharness_graph.versions.semver import SemverRules


class GoRules(SemverRules):
    """A requirement admits itself or anything newer of the same module."""

    purl_type = "golang"

    def admits(self, range: str, version: str) -> bool | None:
        import nodesemver

        if not self.is_version(range):
            return super().admits(range.replace(",", " "), version)  # Only questions have ranges.
        if not self.is_version(version):
            return None
        if _major(range) != _major(version):
            return False
        try:
            return bool(nodesemver.gte(version, range, loose=False))
        except ValueError:
            return None

    def family(self, name: str) -> str:
        return re.sub(r"/v\d+$", "", name)

    def names_up_to(self, name: str, version: str) -> list[str]:
        majors = range(2, min(_major(version), 200) + 1) if self.is_version(version) else ()
        return [self.family(name), *(f"{self.family(name)}/v{major}" for major in majors)] if majors else []

    def major_in_name(self, name: str) -> int | None:
        return (numbers(name.rpartition("/v")[2]) or [1])[0]

    def needs_new_name(self, name: str, version: str) -> bool:
        major = _major(version)
        is_in_path = name.endswith((f"/v{major}", f".v{major}", f".v{major}-unstable"))
        return major > 1 and not (is_in_path or version.endswith("+incompatible"))

    def tag_prefixes(self, name: str, folder: str) -> str:
        folder = re.sub(r"(^|/)v\d+$", "", folder)
        return re.escape("v" if folder in (".", "") else f"{folder}/v")

    def commit_in(self, version: str) -> str | None:
        found = re.search(r"\d{14}-([0-9a-f]{12})$", version)
        return found[1] if found else None


def _major(version: str) -> int:
    """v0 and v1 share a module path, so they count as one."""
    return max(1, int(version.removeprefix("v").partition(".")[0]))
