"""Composer's repositories and lockfile."""

import re

from polyharness.ecosystems.manifests import strings, table
from polyharness.ecosystems.ranges import moved_range
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks, json_table
from polyharness.runner.running import Runner
from polyharness_graph.versions.rules import Rules

_WITHOUT_CODE = ("--no-interaction", "--no-plugins", "--no-scripts")


class ComposerReleases(Releases):
    absence = re.compile(r'Package "?\S+?"? not found')
    raises_indirect = "any"

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        about = _about(package, runner)
        return SourceLinks(strings([table(about, "source").get("url")]), strings([about.get("homepage")]))

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        offered = strings(_about(use.row.package, runner.at(use.folder)).get("versions"))
        return use.rules.pick((one.removeprefix("v") for one in offered), version)

    def moved(self, range: str, version: str, rules: Rules) -> str:
        """How many numbers follow a tilde decides what it admits, as with Python's `~=`."""
        moved = moved_range(re.sub(r"\|+", "||", range).replace("~", "~="), version, rules).replace("~=", "~")
        return moved if "||" in range else moved.replace("||", "|")

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        return self._updating(use, version)

    def insisting(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        return self._updating(use, version, "--with-all-dependencies")

    def _updating(self, use: Requirement, version: str, *options: str) -> list[Refresh]:
        """The lockfile is for the machines that install it, which may have extensions that this one lacks."""
        package, quietly = (
            use.row.package,
            ("--no-install", "--no-audit", "--ignore-platform-req=ext-*", *_WITHOUT_CODE),
        )
        command = ("composer", "update", *quietly, *options, f"--with={package}:{version}", package)
        return [Refresh(use.folder, command)] if (use.folder / "composer.lock").exists() else []


def _about(package: str, runner: Runner) -> dict[str, object]:
    return json_table(runner.read(["composer", "show", "--available", "--format=json", *_WITHOUT_CODE, package]))
