"""Each upstream is packed, and unpacked into a package folder of poly's. A targets file asks for that very version."""

import base64
import hashlib
import json
import re
import tempfile
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.borrowing import alone_in
from polyharness.ecosystems.dotnet.projects import MANIFESTS, entry_of, file_asking_for, resolved_in
from polyharness.ecosystems.manifests import read_text
from polyharness.runner.running import CommandError, Runner
from polyharness.workspace.changes import working_tree

TARGETS = "links.targets"
_HOOKS = ("CustomAfterMicrosoftCommonTargets", "CustomAfterMicrosoftCommonCrossTargetingTargets")
_LINKED = "9999.0.0-poly.t"
_SETTINGS = """<PropertyGroup>
  <RestoreLockedMode>false</RestoreLockedMode>
  <NuGetLockFilePath>$(MSBuildProjectExtensionsPath)poly.lock.json</NuGetLockFilePath>
  <CentralPackageVersionOverrideEnabled>true</CentralPackageVersionOverrideEnabled>
  <RestoreAdditionalProjectFallbackFolders
    Condition="Exists('{usual}')">{usual}</RestoreAdditionalProjectFallbackFolders>
  <NoWarn>$(NoWarn);NU1608;NU5104</NoWarn>
</PropertyGroup>"""
_LINK = """<ItemGroup>
  <PackageReference Include="{name}" Condition="{is_indirect}" />
  <PackageReference Update="{name}" Version="[{version}]" Condition="'$(ManagePackageVersionsCentrally)' != 'true'" />
  <PackageReference Update="{name}" VersionOverride="[{version}]"
    Condition="'$(ManagePackageVersionsCentrally)' == 'true'" />
</ItemGroup>"""


def variables(scratch: Path) -> dict[str, str]:
    """The person's own package folder is only read, so that it never holds a link."""
    own = {"NUGET_PACKAGES": str(scratch / "packages"), **dict.fromkeys(_HOOKS, str(scratch / TARGETS))}
    return own if (scratch / TARGETS).exists() else {}


def unlinked(site: ProjectSite) -> Runner:
    ours = variables(site.scratch)
    (site.scratch / TARGETS).unlink(missing_ok=True)
    return replace(
        site.runner, variables={name: one for name, one in site.runner.variables.items() if name not in ours}
    )


def link(site: ProjectSite) -> None:
    trees = [working_tree(checkout) for checkout in sorted({package.checkout for package in site.packages})]
    version = _LINKED + hashlib.sha256(repr(trees).encode()).hexdigest()[:12]
    persons = Path(unlinked(site).environment.get("NUGET_PACKAGES") or Path.home() / ".nuget/packages")
    usual = str(site.runner.place_of(".nuget/packages", unconfined=persons))

    def ask_for(indirect: Mapping[str, Collection[str]]) -> Runner:
        links = (_link(package.name, version, indirect.get(package.name, ())) for package in site.packages)
        (site.scratch / TARGETS).write_text(
            f"<Project>{_SETTINGS.format(usual=_escaped(usual))}{''.join(links)}</Project>"
        )
        return site.runner.with_variables(variables(site.scratch))

    runner, restoring = ask_for({}), ["dotnet", "restore", str(entry_of(site.folder))]
    for package in _upstreams_first(site.packages):
        if not (_folder(site, package) / version / ".nupkg.metadata").exists():
            _pack(site, runner, package, version)
    # Only now does it show which projects get a package through another. A direct reference wins over that.
    runner.status(restoring)
    ask_for({package.name: _with_a_release(site, package) for package in site.packages}).run(restoring)


def proof(site: ProjectSite, package: UpstreamPackage, *, tested: bool) -> Proof:
    if projects := _with_a_release(site, package):
        return Proof.of(package, False, f"{Path(projects[0]).name} is restored with a release of it")
    if package.name.lower() not in {name.lower() for names in resolved_in(site.folder).values() for name in names}:
        if file := file_asking_for(site.folder, package.name):
            return Proof.of(package, False, f"{file.relative_to(site.folder)} references it, but it was not restored")
        if (site.scratch / TARGETS).exists() and not _folder(site, package).is_dir():
            return Proof.of(package, True, "no project references it")
    built = list(_folder(site, package).glob("*/lib/*/*.dll"))
    contents = {file.read_bytes() for file in built}
    # Where people work, old output may lie around.
    names = {file.name for file in built} if tested and site.throwaway else set()
    for copy in (copy for name in names for copy in site.folder.glob(f"**/bin/**/{name}")):
        if copy.read_bytes() not in contents:
            return Proof.of(package, False, f"{copy.relative_to(site.folder)} is not the upstream's build")
    is_linked = _folder(site, package).is_dir()
    return Proof.of(
        package,
        is_linked,
        f"every project uses the package that {package.repo} builds" if is_linked else "it is not packed",
    )


def _with_a_release(site: ProjectSite, package: UpstreamPackage) -> list[str]:
    return [
        project
        for project, packages in resolved_in(site.folder).items()
        for name, versions in packages.items()
        if name.lower() == package.name.lower() and not all(version.startswith(_LINKED) for version in versions)
    ]


def _link(name: str, version: str, projects: Collection[str]) -> str:
    is_indirect = " or ".join(f"'$(MSBuildProjectFullPath)' == '{_escaped(one)}'" for one in projects) or "false"
    return _LINK.format(name=_escaped(name), version=version, is_indirect=is_indirect)


def _pack(site: ProjectSite, runner: Runner, package: UpstreamPackage, version: str) -> None:
    builder = package.builder(runner, is_limited=site.throwaway)
    # Where people work, the upstream's own obj folder must stay as their own restore left it.
    apart = [] if site.throwaway else ["--artifacts-path", str(site.scratch / "artifacts")]
    # A project that packs whenever it is built is not built when it is packed, so old output would be taken.
    options = ["-p:GeneratePackageOnBuild=false", *apart]
    with tempfile.TemporaryDirectory(dir=site.scratch) as out, alone_in(package.checkout):
        try:
            builder.run(["dotnet", "pack", entry_of(package.folder, MANIFESTS[2:]), "--output", out, *options])
        except CommandError as error:
            raise package.unbuildable(error) from error
        named = re.compile(rf"{re.escape(package.name)}\.\d.*(?<!\.symbols)\.nupkg", re.IGNORECASE)
        if packed := next((one for one in Path(out).iterdir() if named.fullmatch(one.name)), None):
            _unpack(site, package, packed, version)
        elif file_asking_for(site.folder, package.name):  # Else it only helps to build a sibling, as an analyser does.
            raise package.unbuildable(CommandError(f"`dotnet pack` did not produce {package.name}."))


def _unpack(site: ProjectSite, package: UpstreamPackage, packed: Path, version: str) -> None:
    """NuGet asks no source for a version that lies in its package folder, so no mapping of sources can hide it."""
    remove_tree(_folder(site, package))
    folder, name = _folder(site, package) / version, package.name.lower()
    with zipfile.ZipFile(packed) as archive:
        for entry in archive.infolist():
            entry.filename = unquote(entry.filename)
            archive.extract(entry, folder)
    description = next(folder.glob("*.nuspec")).rename(folder / f"{name}.nuspec")
    linked = "|".join(re.escape(one.name) for one in site.packages)
    text = re.sub(r"<version>.*?</version>", f"<version>{version}</version>", read_text(description), count=1)
    description.write_text(re.sub(rf'(?i)(<dependency id="(?:{linked})" version=")[^"]*', rf"\g<1>{version}", text))
    digest = base64.b64encode(hashlib.sha512(packed.read_bytes()).digest()).decode()
    packed.rename(folder / f"{name}.{version}.nupkg")
    (folder / f"{name}.{version}.nupkg.sha512").write_text(digest)
    (folder / ".nupkg.metadata").write_text(json.dumps({"version": 2, "contentHash": digest, "source": None}))


def _upstreams_first(packages: Sequence[UpstreamPackage]) -> list[UpstreamPackage]:
    texts = {one: read_text(entry_of(one.folder, MANIFESTS[2:])).lower() for one in packages}
    waiting, ordered = list(packages), []
    while waiting:
        free = (
            one
            for one in waiting
            if not any(f'"{other.name.lower()}"' in texts[one] for other in waiting if other != one)
        )
        ordered.append(next(free, waiting[0]))
        waiting.remove(ordered[-1])
    return ordered


def _folder(site: ProjectSite, package: UpstreamPackage) -> Path:
    return site.scratch / "packages" / _escaped(package.name.lower()).replace("/", "%2F").lstrip(".")


def _escaped(text: str) -> str:
    """For MSBuild, and so for XML too."""
    return re.sub(r"""[%$@';?*"<>&]""", lambda found: f"%{ord(found[0]):02X}", text)
