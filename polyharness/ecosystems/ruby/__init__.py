"""Bundler. A project runs from a Gemfile of poly's that reads its own, so that no link or lock reaches a commit."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from polyharness.ecosystems.base import NATIVE, Choice, Ecosystem, ProjectSite, Proof, Step
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ruby import linking
from polyharness.ecosystems.ruby.releases import GemReleases
from polyharness.ecosystems.ruby.results import minitest_tally, rspec_tally, unit_tally
from polyharness.ecosystems.ruby.steps import steps_in
from polyharness.ecosystems.tally import Tally


class Ruby(Ecosystem):
    name = "gem"
    releases = GemReleases()
    manifests = tuple(linking.LOCKFILES)
    inputs = ("*.gemspec", ".ruby-version", ".bundle/config")
    lockfiles = tuple(linking.LOCKFILES.values())
    scripts = ("Rakefile", ".rspec", "extconf.rb")
    environment = (f"/{linking.OVERLAY}", f"/{linking.OVERLAY}.lock")
    tools = ("bundle",)
    languages = (".rb", ".rake", ".ru", ".erb", ".haml", ".slim", ".jbuilder")
    version_command = ("ruby", "--version")

    def is_project(self, folder: Path) -> bool:
        """Many a Gemfile only holds the tools for a site's pages or for a mobile app."""
        return any(any(folder.glob(sign)) for sign in ("*.gemspec", "config.ru", "lib/*.rb", "spec/*.rb", "test/*.rb"))

    def install(self, site: ProjectSite) -> None:
        if site.packages or not site.own_setup:
            linking.install(site)

    def refresh(self, site: ProjectSite) -> None:
        if site.packages:
            linking.install(site)

    def installed(self, site: ProjectSite) -> set[str]:
        return set(self.versions(site))

    def versions(self, site: ProjectSite) -> dict[str, str]:
        return linking.locked_in(site.folder / f"{linking.OVERLAY}.lock")

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        return linking.variables(folder, scratch) if (folder / linking.OVERLAY).exists() else {}

    def watch(self, site: ProjectSite) -> dict[str, str]:
        return linking.watch(site) if site.packages else {}

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return linking.proofs(site, tested=tested)

    def runs(self, folder: Path) -> Collection[str]:
        return (*self.languages, *(NATIVE if "compile" in read_text(folder / "Rakefile") else ()))

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        if (folder / "bin/rails").exists():
            return Choice('bin/rails db:prepare && bin/rails server -P "$POLY_STATE/pid" -p "$PORT"', "bin/rails")
        return Choice('bundle exec rackup -p "$PORT"', "config.ru") if (folder / "config.ru").exists() else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        return steps_in(site.folder)

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return [rspec_tally(output), minitest_tally(output), unit_tally(output)]

    def stopped_early(self, output: str) -> bool:
        return re.search(r"(?m)^[$>] .* --fail-fast", output) is not None
