"""NuGet packages: in project files with their central versions, packages.config, .nuspec and tool manifests."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.ecosystems.dotnet import PROJECT_FILES
from polyharness_graph.ecosystems.dotnet.msbuild import Item, Project, Setting
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import line_of, string, table
from polyharness_graph.formats.xml import load_xml
from polyharness_graph.layout import Role, role_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "nuget"

_TESTS_WITH = re.compile(r"(?i)Microsoft\.NET\.Test\.Sdk|xunit(\.v3)?|nunit|MSTest(\.TestFramework)?|TUnit")
_IN_TESTS = re.compile(r"(?i)((?:.*/)?tests?)/((?:[^/]+/)?[^/]+)/[^/]+\.(?:cs|fs|vb)proj")
_AN_APPLICATION = re.compile(r"(?i)Microsoft\.NET\.Sdk\.(Web|Worker|BlazorWebAssembly)|MSTest\.Sdk")


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    paths = files.named(*PROJECT_FILES)
    paths += sorted(filter(_is_a_test_project, files.tree.blobs)) if paths else []
    lockfiles = [
        *files.named("packages.lock.json"),
        *filter(None, (files.beside(one, "packages.lock.json") for one in paths)),
    ]
    for path in dict.fromkeys(lockfiles):
        if versions := files.parse(path, parse_lockfile, limit=LOCKFILE_BYTES):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    projects = {path: project for path in paths if (project := Project.read(files, path))}
    for project in projects.values():
        builds = [dict.fromkeys(_project(built, projects)) for built in project.for_each_framework()]
        yield next(iter(builds[0]))
        yield from dict.fromkeys(
            one if all(one in other for other in builds) else replace(one, variant="condition")
            for build in builds
            for one in build
            if isinstance(one, Claim)
        )
    for path in files.named("packages.config"):
        yield from _packages_config(files, path)
    for path in files.named("*.nuspec"):
        yield from _nuspec(files, path)
    for path in files.named("dotnet-tools.json"):
        for name, version in (files.parse(path, parse_tools) or {}).items():
            row = Consumes(files.repo, path, line_of(name), ECOSYSTEM, str(name), f"[{version}]", "dev")
            yield Claim(replace(row, locked=(str(version),)), Place.of(path, version))


def parse_lockfile(text: str) -> dict[str, list[str]]:
    """Each target framework can have a version of its own."""
    targets, versions = table(load_json(text, lines=False), "dependencies"), dict[str, list[str]]()
    for name, entry in (one for target in targets for one in table(targets, target).items()):
        if (version := string(entry, "resolved")) and version not in versions.setdefault(name, []):
            versions[name].append(version)
    return versions


def parse_tools(text: str) -> dict[str, str]:
    tools = table(load_json(text), "tools")
    return {name: version for name in tools if (version := string(tools, name, "version"))}


def _project(project: Project, projects: dict[str, Project]) -> Iterator[Claim | Produces]:
    files, path = project.files, project.path
    references, central = project.items("PackageReference"), project.items("PackageVersion")
    for_tests = _is_a_test_project(path) or _is(project, "IsTestProject", "true")
    for_tests = for_tests or any(_TESTS_WITH.fullmatch(one.name) for one in references)
    is_private = not _is(project, "IsPackable", "true") and (for_tests or not _is_a_library(project))
    yield Produces(files.repo, path, None, ECOSYSTEM, _package_id(project), _version(project), is_private)
    lockfile = files.beside(path, "packages.lock.json")
    versions = (files.parse(lockfile, parse_lockfile, limit=LOCKFILE_BYTES) if lockfile else None) or {}
    locked = {name.lower(): tuple(found) for name, found in versions.items()}

    def row(item: Item, name: str, scope: Scope) -> Consumes:
        line = item.line if item.path == path else None
        return Consumes(files.repo, path, line, ECOSYSTEM, name, "", "dev" if for_tests else scope)

    for item in (*references, *(everywhere := project.items("GlobalPackageReference"))):
        is_a_tool = item in everywhere or item.text("privateassets").lower() == "all"
        use = replace(
            row(item, item.name, "build" if is_a_tool else "runtime"), locked=locked.get(item.name.lower(), ())
        )
        for version in _versions_of(item, central):
            if not version.text:
                files.report(item.path, item.line, f"nothing in the repo sets the version of {item.name}", "note")
            obstacle = "it is computed" if version.text and not version.place else None
            claim = Claim(replace(use, range=version.text or None), version.place, obstacle=obstacle)
            yield replace(claim, variant="condition") if version.is_for_some_frameworks else claim
    for item in project.items("ProjectReference"):
        other = projects.get(project.file_at(path, item.name) or "")
        written = other.path if other else folder_from_root(path, item.name)
        name = _package_id(other) if other else posixpath.basename(written).rpartition(".")[0]
        yield Claim(
            replace(row(item, name, "runtime"), origin="path", location=posixpath.dirname(written) or "."), None
        )


def _is_a_test_project(path: str) -> bool:
    """Each has a folder of its own below `tests`, where other ecosystems keep only fixtures."""
    found = _IN_TESTS.fullmatch(path) if path.endswith("proj") else None
    return found is not None and role_of(f"{found[1]}/") is Role.TESTS and role_of(f"{found[2]}/") is not Role.IGNORED


def _versions_of(reference: Item, central: list[Item]) -> list[Setting]:
    """Its own, or the central ones. A version under the same condition is the one that it gets."""
    if own := reference.metadata.get("versionoverride") or reference.metadata.get("version"):
        return [own]
    named = [one for one in central if one.name.lower() == reference.name.lower() and "version" in one.metadata]
    alike = [one for one in named if reference.conditions and one.conditions == reference.conditions]
    return list(dict.fromkeys(one.metadata["version"] for one in alike or named)) or [Setting(None)]


def _package_id(project: Project) -> str:
    return (
        project.property("PackageId")
        or project.property("AssemblyName")
        or project.property("MSBuildProjectName")
        or ""
    )


def _version(project: Project) -> str | None:
    prefixed = "-".join(filter(None, map(project.property, ("VersionPrefix", "VersionSuffix"))))
    return (
        project.property("PackageVersion")
        or project.property("Version")
        or (project.property("VersionPrefix") and prefixed)
    )


def _is_a_library(project: Project) -> bool:
    is_a_program = _is(project, "OutputType", "exe", "winexe") and not _is(project, "PackAsTool", "true")
    return not (
        is_a_program
        or _is(project, "IsPackable", "false")
        or _AN_APPLICATION.match(project.root.attributes.get("Sdk", ""))
    )


def _is(project: Project, name: str, *values: str) -> bool:
    return (project.property(name) or "").lower() in values


def _packages_config(files: Files, path: str) -> Iterator[Claim]:
    """It lists exactly what is installed, and does not say what was asked for."""
    root = files.parse(path, load_xml)
    for element in root.all("package") if root else ():
        if (name := element.attributes.get("id")) and (version := element.attributes.get("version")):
            scope: Scope = "build" if element.attributes.get("developmentDependency") == "true" else "runtime"
            row = Consumes(
                files.repo, path, element.line, ECOSYSTEM, str(name), f"[{version}]", scope, True, (str(version),)
            )
            yield Claim(row, Place.of(path, version), "generated")


def _nuspec(files: Files, path: str) -> Iterator[Claim | Produces]:
    """A `$token$` is filled in from a project when it is packed."""
    if not (root := files.parse(path, load_xml)):
        return
    name, version = (
        text if text and "$" not in text else None
        for text in (root.value("metadata", key) for key in ("id", "version"))
    )
    if name:
        yield Produces(files.repo, path, root.all("metadata", "id")[0].line, ECOSYSTEM, name, version)
    within = ("metadata", "dependencies")
    for element in (*root.all(*within, "dependency"), *root.all(*within, "group", "dependency")):
        needed, range = element.attributes.get("id", "$"), element.attributes.get("version", "")
        if "$" not in needed:
            row = Consumes(files.repo, path, element.line, ECOSYSTEM, str(needed), None if "$" in range else str(range))
            yield Claim(row, None if "$" in range else Place.of(path, range))
