"""Cargo's ranges: a bare version is a caret range."""

import re

from polyharness_graph.versions.semver import SemverRules


class CargoRules(SemverRules):
    def admits(self, range: str, version: str) -> bool | None:
        parts = [part.replace(" ", "") for part in range.split(",")]
        is_bare = re.compile(r"\d+(\.\d+)*([-+].*)?").fullmatch
        return super().admits(" ".join(f"^{part}" if is_bare(part) else part for part in parts), version)

    def pinned(self, range: str) -> str | None:
        return super().pinned(range) if range.startswith("=") else None
