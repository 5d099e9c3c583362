"""Gradle projects: literal coordinates, simple variables and version catalogs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from polyharness_graph.ecosystems.jvm.gradle_files import (
    GradleUse,
    Script,
    parse_catalog,
    parse_lockfile,
    parse_properties,
    parse_script,
)
from polyharness_graph.files import Files
from polyharness_graph.formats.text import line_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces

ECOSYSTEM = "maven"

_SCRIPTS = ("build.gradle", "build.gradle.kts")
_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_VARIABLE = re.compile(r"\$\{([^}]*)\}|\$([\w.]*\w)")

CatalogEntry = tuple[str, str]
"""A catalog's path, and an accessor in it."""


def read(files: Files) -> Iterator[Fact]:
    for path in files.named("gradle.lockfile"):
        if versions := files.parse(path, parse_lockfile):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    used: set[CatalogEntry] = set()
    scripts = {
        path: script for path in files.named("*.gradle", "*.gradle.kts") if (script := files.parse(path, parse_script))
    }
    # What convention plug-ins and applied scripts set is taken to hold for every project.
    shared = {
        key: value for path, script in scripts.items() if not _is_project(path) for key, value in script.values.items()
    }
    for path, script in scripts.items():
        values = shared | _values(files, path) | script.values
        if _is_project(path):
            yield from _product(files, path, values, script.values)
        yield from _dependencies(files, path, script, values, used)
    # Convention plug-ins use entries in ways that no script spells out.
    for path in files.named("*.versions.toml"):
        catalog = files.parse(path, parse_catalog)
        for key, use in catalog.libraries.items() if catalog else ():
            if (path, key) not in used:
                yield Consumes(files.repo, path, use.line, ECOSYSTEM, use.name, use.version)


def _is_project(path: str) -> bool:
    return posixpath.basename(path).lower() in _SCRIPTS


def _dependencies(
    files: Files, path: str, script: Script, values: dict[str, str], used: set[CatalogEntry]
) -> Iterator[Consumes]:
    lockfile = files.beside(path, "gradle.lockfile")
    locked = (lockfile and files.parse(lockfile, parse_lockfile)) or {}
    for line in script.computed[:1]:
        more = f" and {len(script.computed) - 1} more are" if script.computed[1:] else " is"
        files.report(path, line, f"this dependency{more} computed, and Gradle is never run")
    for written in script.uses:
        for use in [written] if ":" in written.name else _from_catalog(files, path, written, used):
            name, version = _fill(use.name, values), _fill(use.version, values)
            if not name or (use.version and not version):
                files.report(path, use.line, f"{use.name}:{use.version} is computed, and Gradle is never run")
            if name:
                versions = tuple(locked.get(name, ()))
                yield Consumes(files.repo, path, use.line, ECOSYSTEM, name, version, use.scope, locked=versions)


def _values(files: Files, path: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for found in reversed(list(files.above(path, *_SCRIPTS, "gradle.properties"))):
        if found.lower().endswith(".properties"):
            values |= files.parse(found, parse_properties) or {}
        elif script := files.parse(found, parse_script):
            values |= script.values
    return values


def _fill(text: str | None, values: dict[str, str]) -> str | None:
    def value(found: re.Match[str]) -> str:
        # `ext.okio`, `versions["okio"]` and `property("okio")` all end in the name that was set.
        last_word = re.findall(r"\w+", found[1] or found[2] or "")[-1:]
        return values.get("".join(last_word), "$")

    filled = text and _VARIABLE.sub(value, text)
    return filled if filled and "$" not in filled else None


def _product(files: Files, path: str, values: dict[str, str], own: dict[str, str]) -> Iterator[Produces]:
    group = _fill(values.get("groupId") or values.get("GROUP") or values.get("group"), values)
    name = _fill(own.get("artifactId"), values) or _project_name(files, path)
    if group and not {"buildSrc", "build-logic"} & {*path.split("/")}:
        version = _fill(values.get("version") or values.get("VERSION_NAME"), values)
        yield Produces(files.repo, path, line_of(own.get("group")), ECOSYSTEM, f"{group}:{name}", version)


def _project_name(files: Files, path: str) -> str:
    folder, name = posixpath.dirname(path), None
    if (found := next(files.above(path, *_SETTINGS), None)) and (settings := files.parse(found, parse_script)):
        within = folder.removeprefix(posixpath.dirname(found)).strip("/")
        name = settings.project_names.get(within) if within else settings.values.get("rootProject.name")
    return name or posixpath.basename(folder or files.repo)


def _from_catalog(files: Files, script: str, use: GradleUse, used: set[CatalogEntry]) -> Iterator[GradleUse]:
    name, _, key = re.sub(r"(\.(get|asProvider))+$", "", use.name).partition(".")
    for path in files.above(script, f"gradle/{name}.versions.toml"):
        if catalog := files.parse(path, parse_catalog):
            keys = catalog.bundles.get(key.removeprefix("bundles."), []) if key.startswith("bundles.") else [key]
            if found := [key for key in keys if key in catalog.libraries]:
                used.update((path, key) for key in found)
                yield from (replace(catalog.libraries[key], scope=use.scope, line=use.line) for key in found)
                return
    files.report(script, use.line, f"no version catalog in the repo has {use.name}")
