"""Composer. `composer install` keeps a locked release whatever the repositories say, so a link takes an update."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from polyharness.ecosystems.base import Choice, Ecosystem, ProjectSite, Proof, Step, UpstreamPackage
from polyharness.ecosystems.manifests import read_json, table
from polyharness.ecosystems.php import linking
from polyharness.ecosystems.php.releases import ComposerReleases
from polyharness.ecosystems.php.results import pest_tally, phpunit_tally
from polyharness.ecosystems.tally import Tally

_TYPE_CHECKS = {
    "phpstan.neon*": "phpstan analyse --no-progress --error-format=raw",
    "phpstan.dist.neon": "phpstan analyse --no-progress --error-format=raw",
    "psalm.xml*": "psalm --no-progress --output-format=emacs",
}


class Php(Ecosystem):
    name = "composer"
    releases = ComposerReleases()
    manifests = ("composer.json",)
    lockfiles = ("composer.lock",)
    environment = ("/vendor/",)
    leftovers = (".phpunit.result.cache", ".phpunit.cache/")
    tools = ("composer",)
    languages = (".php", ".phpt", ".twig")
    version_command = ("php", "--version")

    def is_project(self, folder: Path) -> bool:
        """A library of another language may have the file only to be listed there too."""
        return not {"autoload", "autoload-dev", "require-dev"}.isdisjoint(read_json(folder / "composer.json"))

    def install(self, site: ProjectSite) -> None:
        if site.packages:
            linking.link(site)
        elif not site.own_setup:
            linking.install_releases(site)

    def refresh(self, site: ProjectSite) -> None:
        if site.packages:
            linking.link(site)
        elif (linking.vendor_of(site.folder) / "autoload.php").exists():
            # A map of classes does not follow the sources.
            site.runner.run(["composer", "dump-autoload", "--no-interaction"])

    def installed(self, site: ProjectSite) -> set[str]:
        return set(linking.installed(site.folder))

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return [linking.proof(site, package) for package in site.packages]

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        return list(linking.place_of(site.folder, package.name).glob(".git"))

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        return {"COMPOSER_PROCESS_TIMEOUT": "0"}  # Or it ends a script after five minutes.

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        command = 'php -S "127.0.0.1:$PORT" -t public'
        return Choice(command, "public/index.php") if (folder / "public/index.php").exists() else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        folder, manifest = site.folder, read_json(site.folder / "composer.json")
        needed = " ".join([*table(manifest, "require"), *table(manifest, "require-dev")])
        programs = linking.programs_of(folder)
        checks = [
            Step("types", [command], file.name, path=[programs])
            for pattern, command in _TYPE_CHECKS.items()
            if re.search(f"{command.split()[0]}|larastan", needed)
            for file in sorted(folder.glob(pattern))
        ]
        settings = sorted(folder.glob("phpunit*.xml*"))
        if "test" in table(manifest, "scripts"):
            return [Step("test", ["composer run-script test"], "its scripts in composer.json"), *checks[:1]]
        runner = "pest" if "pestphp/pest" in needed else "phpunit"
        tests = [Step("test", [runner], file.name, path=[programs]) for file in settings[:1]]
        return [*tests, *checks[:1]]

    def before_arguments(self, command: str) -> str:
        return "-- " if command.startswith("composer run-script") else ""

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return [phpunit_tally(output), pest_tally(output)]

    def stopped_early(self, output: str) -> bool:
        return re.search(r"(?m)^[$>] .* --stop-on-(failure|error|defect)", output) is not None
