"""NuGet. A feed that offers a version which is in the cache already goes unused, so a link has a version of its own."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from polyharness.ecosystems.base import Choice, Ecosystem, ProjectSite, Proof, Step, UpstreamPackage
from polyharness.ecosystems.dotnet import linking
from polyharness.ecosystems.dotnet.projects import MANIFESTS, commands_for, entry_of, resolved_in
from polyharness.ecosystems.dotnet.releases import NuGetReleases
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.tally import Tally, add_up, find_all

_BUILD_FILES = (*(pattern.lstrip("*") for pattern in MANIFESTS), ".props", ".targets")


class Dotnet(Ecosystem):
    name = "nuget"
    releases = NuGetReleases()
    manifests = MANIFESTS
    inputs = ("*.props", "*.targets", "global.json", "[Nn]u[Gg]et.[Cc]onfig")
    lockfiles = ("packages.lock.json",)
    leftovers = ("**/bin/Debug/", "**/bin/Release/", "obj/", "TestResults/")
    languages = (".cs", ".fs", ".fsi", ".vb", ".razor", ".cshtml", ".resx", *_BUILD_FILES)
    compiles = True
    version_command = ("dotnet", "--version")

    def has_members(self, folder: Path) -> bool:
        return entry_of(folder).suffix.startswith(".sln")

    def install(self, site: ProjectSite) -> None:
        if site.packages:
            linking.link(site)
            return
        runner = linking.unlinked(site)
        if not site.own_setup:
            exactly = ["-p:RestoreLockedMode=true"] if site.approach.exact else []
            runner.run(["dotnet", "restore", entry_of(site.folder), *exactly])

    def refresh(self, site: ProjectSite) -> None:
        if site.packages:
            linking.link(site)

    def installed(self, site: ProjectSite) -> set[str]:
        return {name for packages in resolved_in(site.folder).values() for name in packages}

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        return {"MSBUILDDISABLENODEREUSE": "1", "DOTNET_NOLOGO": "1", **linking.variables(scratch)}

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        return [site.scratch / linking.TARGETS]

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return [linking.proof(site, package, tested=tested) for package in site.packages]

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        project = next((one for one in folder.glob("*proj") if "Microsoft.NET.Sdk.Web" in read_text(one)), None)
        command = 'dotnet run --no-launch-profile --urls "http://127.0.0.1:$PORT"'
        return Choice(command, project.name) if project else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        name = entry_of(site.folder).name
        return [Step(kind, [command], name) for kind, command in commands_for(site.folder).items()]

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return [_of_vstest(output), _of_the_testing_platform(output)]


def _of_vstest(text: str) -> Tally | None:
    endings = find_all(r"^ *(?:Passed|Failed|Skipped)! +- (Failed: .*)$", text)
    names = frozenset(find_all(r"^ +Failed (.+?) \[[^\]]*\]$", text))
    return Tally(names, add_up(r"Passed: +(\d+)", endings), add_up(r"Skipped: +(\d+)", endings)) if endings else None


def _of_the_testing_platform(text: str) -> Tally | None:
    endings = re.findall(r"(?m)^ +total: \d+\n +failed: \d+\n +succeeded: (\d+)\n +skipped: (\d+)$", text)
    names = frozenset(find_all(r"^failed (.+?) \([\d a-z]+s\)$", text))
    return Tally(names, sum(int(one[0]) for one in endings), sum(int(one[1]) for one in endings)) if endings else None
