"""Go modules."""

import re

from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks, json_table
from polyharness.runner.running import Runner
from polyharness_graph.versions.rules import Rules

_ALONE = (("GOWORK", "off"),)


class GoReleases(Releases):
    absence = re.compile(r"(\.info|/list|/@latest): (404|410|no such file)|unknown revision|no matching versions")
    requires_exactly = True
    added_by_locking = ("go.sum", "vendor/**")
    raises_indirect = "any"

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        if re.match(r"(github\.com|bitbucket\.org|codeberg\.org)/[^/]+/.", package):  # Its name is its address.
            return SourceLinks([], [package])
        output = runner.read(["go", "list", "-m", "-json", f"{package}@{version or 'latest'}"])
        return SourceLinks([json_table(output).get("Origin", {}).get("URL", "")], [package])

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        query = f"{use.row.package}@{f'v{version}' if version else 'latest'}"
        asking = runner.at(use.folder).with_variables({"GOWORK": "off"})
        return asking.read(["go", "list", "-mod=mod", "-m", "-f", "{{.Version}}", query]).strip().removeprefix("v")

    def has_a_release(self, use: Requirement) -> bool:
        """go.mod can require a version that was never fetched, so only the sums tell."""
        return f"{use.row.package} v" in read_text(use.folder / "go.sum") and super().has_a_release(use)

    def moved(self, range: str, version: str, rules: Rules) -> str:
        return f"v{version}"

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        if use.row.origin == "path" and "=>" not in read_text(use.manifest):
            return []  # Only go.work leads to that folder, and a module's own files know nothing of it.
        steps = ["tidy", "vendor"] if (use.folder / "vendor/modules.txt").exists() else ["tidy"]
        return [Refresh(use.folder, ("go", "mod", step), _ALONE) for step in steps]

    def raising(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        getting = Refresh(use.folder, ("go", "get", f"{use.row.package}@v{version}"), _ALONE)
        return [getting, *self.refreshes(use, version, runner)]
