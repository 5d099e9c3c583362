"""Gradle projects: literal coordinates, simple variables and version catalogs."""

import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from polyharness_graph.claims import Claim, ClaimKind, Place, as_facts
from polyharness_graph.ecosystems.jvm.gradle_files import (
    GradleUse,
    Script,
    parse_catalog,
    parse_lockfile,
    parse_properties,
    parse_script,
    variable_name,
)
from polyharness_graph.files import Files
from polyharness_graph.formats.text import line_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces

ECOSYSTEM = "maven"

_SCRIPTS = ("build.gradle", "build.gradle.kts")
_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_OF_THE_PROJECT = ("version", "group", "name")
_VARIABLE = re.compile(r"\$\{([^}]*)\}|\$([\w.]*\w)")

CatalogEntry = tuple[str, str]
"""A catalog's path, and an accessor in it."""


@dataclass(frozen=True)
class _Source:
    """The names that one file sets."""

    path: str
    values: dict[str, str]
    reassigned: Container[str] = ()


class _Value(NamedTuple):
    text: str
    source: _Source
    name: str


def read(files: Files) -> Iterator[Fact]:
    for path in files.named("gradle.lockfile"):
        if versions := files.parse(path, parse_lockfile):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    yield from as_facts(_projects(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    """A dependency with no version takes the one that a constraint or a platform of the same build gives it."""
    found = list(_projects(files))
    versioned = {one.row.package for one in found if isinstance(one, Claim) and one.place}
    for one in found:
        if not isinstance(one, Claim) or one.place or one.obstacle or one.row.package not in versioned:
            yield one
        else:
            yield replace(one, row=replace(one.row, range=""))


def _projects(files: Files) -> Iterator[Claim | Produces]:
    used: set[CatalogEntry] = set()
    scripts = {
        path: script for path in files.named("*.gradle", "*.gradle.kts") if (script := files.parse(path, parse_script))
    }
    # What convention plug-ins and applied scripts set is taken to hold for every project.
    shared = [_Source(path, one.values, one.reassigned) for path, one in scripts.items() if not _is_project(path)]
    for path, script in scripts.items():
        sources = [_Source(path, script.values, script.reassigned), *_inherited(files, path), *reversed(shared)]
        if _is_project(path):
            yield from _product(files, path, sources)
        yield from _dependencies(files, path, script, sources, used)
    # Convention plug-ins use entries in ways that no script spells out.
    for path in files.named("*.versions.toml"):
        catalog = files.parse(path, parse_catalog)
        for key, use in catalog.libraries.items() if catalog else ():
            if (path, key) not in used:
                yield from _claims(Consumes(files.repo, path, use.line, ECOSYSTEM, use.name, None), use, path, [])


def _is_project(path: str) -> bool:
    return posixpath.basename(path).lower() in _SCRIPTS


def _dependencies(
    files: Files, path: str, script: Script, sources: list[_Source], used: set[CatalogEntry]
) -> Iterator[Claim]:
    lockfile = files.beside(path, "gradle.lockfile")
    locked = (lockfile and files.parse(lockfile, parse_lockfile)) or {}
    for line in script.computed[:1]:
        more = f" and {len(script.computed) - 1} more are" if script.computed[1:] else " is"
        files.report(path, line, f"this dependency{more} computed, and Gradle is never run")
    for written in script.uses:
        for home, use in [(path, written)] if ":" in written.name else _from_catalog(files, path, written, used):
            name = _fill(use.name, sources)
            if not name or (use.version and not _fill(use.version, sources)):
                files.report(path, use.line, f"{use.name}:{use.version} is computed, and Gradle is never run")
            if name:
                versions = tuple(locked.get(name, ()))
                row = Consumes(files.repo, path, use.line, ECOSYSTEM, name, None, use.scope, locked=versions)
                yield from _claims(row, use, home, sources)
    for use in script.forced:
        if use.version and (name := _fill(use.name, sources)):
            row = Consumes(files.repo, path, use.line, ECOSYSTEM, name, None, use.scope)
            yield from (replace(claim, kind="limits") for claim in _claims(row, use, path, sources))


def _claims(row: Consumes, use: GradleUse, home: str, sources: list[_Source]) -> Iterator[Claim]:
    for number, version in enumerate((use.version, *use.others)):
        values = [_look_up(found[1] or found[2] or "", sources) for found in _VARIABLE.finditer(version or "")]
        place, obstacle = Place.of(home, version), None
        if values[1:] or None in values:
            obstacle = "it is computed"
        elif values and (value := values[0]):
            place = Place.of(value.source.path, value.text)
            obstacle = f"{value.name} is set more than once" if value.name in value.source.reassigned else None
        kind: ClaimKind = "limits" if number else "asks"
        yield Claim(replace(row, range=_fill(version, sources)), place, kind, obstacle=obstacle)


def _inherited(files: Files, path: str) -> Iterator[_Source]:
    """Nearest first."""
    for found in files.above(path, *_SCRIPTS, "gradle.properties", "gradle/libs.versions.toml"):
        if found.lower().endswith(".properties"):
            yield _Source(found, files.parse(found, parse_properties) or {})
        elif found.lower().endswith(".toml"):
            versions = catalog.versions if (catalog := files.parse(found, parse_catalog)) else {}
            yield _Source(found, {f"libs.versions.{name}": version for name, version in versions.items()})
        elif script := files.parse(found, parse_script):
            yield _Source(found, script.values, script.reassigned)


def _look_up(expression: str, sources: list[_Source]) -> _Value | None:
    """By its whole name. Failing that, by a name that ends in it or that it ends in, if there is only one."""
    name = variable_name(expression)
    for source in sources:
        if name in source.values:
            return _Value(source.values[name], source, name)
    if name in _OF_THE_PROJECT:
        return None
    # A map can be handed on under another name, and an object's members can be imported.
    alike = {
        key: _Value(text, source, key)
        for source in reversed(sources)
        for key, text in source.values.items()
        if key.endswith(f".{name}") or (name.endswith(f".{key}") and key not in _OF_THE_PROJECT)
        if source.path.lower().endswith((".gradle", ".kts"))
    }
    return next(iter(alike.values())) if len(alike) == 1 else None


def _fill(text: str | None, sources: list[_Source]) -> str | None:
    def value(found: re.Match[str]) -> str:
        return known.text if (known := _look_up(found[1] or found[2] or "", sources)) else "$"

    filled = text and _VARIABLE.sub(value, text)
    return str(filled) if filled and "$" not in filled else None


def _product(files: Files, path: str, sources: list[_Source]) -> Iterator[Produces]:
    def first(among: list[_Source], *names: str) -> str | None:
        return _fill(next((found.text for name in names if (found := _look_up(name, among))), None), sources)

    group = first(sources, "groupId", "GROUP", "group")
    name = first(sources[:1], "artifactId") or _project_name(files, path)
    if group and not {"buildSrc", "build-logic"} & {*path.split("/")}:
        line = line_of(sources[0].values.get("group"))
        yield Produces(files.repo, path, line, ECOSYSTEM, f"{group}:{name}", first(sources, "version", "VERSION_NAME"))


def _project_name(files: Files, path: str) -> str:
    folder, name = posixpath.dirname(path), None
    if (found := next(files.above(path, *_SETTINGS), None)) and (settings := files.parse(found, parse_script)):
        within = folder.removeprefix(posixpath.dirname(found)).strip("/")
        name = settings.project_names.get(within) if within else settings.values.get("rootProject.name")
    return name or posixpath.basename(folder or files.repo)


def _from_catalog(
    files: Files, script: str, use: GradleUse, used: set[CatalogEntry]
) -> Iterator[tuple[str, GradleUse]]:
    """Each after its catalog's path."""
    name, _, key = re.sub(r"(\.(get|asProvider))+$", "", use.name).partition(".")
    for path in files.above(script, f"gradle/{name}.versions.toml"):
        if catalog := files.parse(path, parse_catalog):
            keys = catalog.bundles.get(key.removeprefix("bundles."), []) if key.startswith("bundles.") else [key]
            if found := [key for key in keys if key in catalog.libraries]:
                used.update((path, key) for key in found)
                yield from ((path, replace(catalog.libraries[key], scope=use.scope, line=use.line)) for key in found)
                return
    files.report(script, use.line, f"no version catalog in the repo has {use.name}")
