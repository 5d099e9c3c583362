"""Go modules."""

import re
from collections.abc import Sequence
from pathlib import Path

from polyharness.ecosystems.releases import AgeLimit, Refresh, Requirement
from polyharness.runner.running import Runner


class Go:
    absence = re.compile(r"(\.info|/list|/@latest): (404|410|no such file)|unknown revision|no matching versions")

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        query = f"{use.row.package}@{f'v{version}' if version else 'latest'}"
        asking = runner.at(use.folder).with_variables({"GOWORK": "off"})
        return asking.read(["go", "list", "-mod=mod", "-m", "-f", "{{.Version}}", query]).strip().removeprefix("v")

    def age_limit(self, use: Requirement, version: str, runner: Runner) -> AgeLimit | None:
        """Go has no such setting."""
        return None

    def files(self, use: Requirement) -> Sequence[Path]:
        return [use.manifest]

    def rewrite(self, text: str, path: Path, use: Requirement, version: str) -> str:
        requirement = rf'^([ \t]*(?:require[ \t]+)?"?{re.escape(use.row.package)}"?[ \t]+)v\S+(?=[ \t]*(//.*)?\r?$)'
        return re.sub(requirement, lambda found: f"{found[1]}v{version}", text, flags=re.MULTILINE)

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        steps = ["tidy", "vendor"] if (use.folder / "vendor/modules.txt").exists() else ["tidy"]
        return [Refresh(use.folder, ("go", "mod", step)) for step in steps]

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """Go takes a newer one only when another module requires it."""
        return []
