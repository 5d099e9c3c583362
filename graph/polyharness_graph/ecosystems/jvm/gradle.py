"""Gradle projects: literal coordinates, simple variables, version catalogs and plug-ins."""

import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from polyharness_graph.claims import Claim, ClaimKind, Place, as_facts
from polyharness_graph.ecosystems.jvm.gradle_files import (
    KOTLIN,
    MARKER,
    GradleUse,
    Offer,
    Script,
    marker,
    parse_catalog,
    parse_lockfile,
    parse_properties,
    parse_script,
    variable_name,
)
from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.formats.text import line_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces

ECOSYSTEM = "maven"

_SCRIPTS = ("build.gradle", "build.gradle.kts")
_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_BUILD_LOGIC = frozenset({"buildSrc", "build-logic"})
_PRECOMPILED = re.compile(r"\bsrc/main/(?:kotlin|groovy)/(?:.*/)?([^/]+?)(?:\.settings|\.init)?\.gradle(?:\.kts)?$")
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
    """A dependency with no version takes the one that a constraint or a platform of the same build gives it.

    A plug-in with none is on the class path already, as a dependency of the build's own.
    """
    found = list(_projects(files))
    versioned = {one.row.package for one in found if isinstance(one, Claim) and one.place}
    versioned |= {one.row.package for one in found if isinstance(one, Claim) and one.row.package.endswith(MARKER)}
    for one in found:
        if not isinstance(one, Claim) or one.place or one.obstacle or one.row.package not in versioned:
            yield one
        else:
            yield replace(one, row=replace(one.row, range=""))


def _projects(files: Files) -> Iterator[Claim | Produces]:
    build = _Build(files)
    for path in build.scripts:
        if _is_project(path):
            yield from build.products(path)
        if path not in build.conventions:
            yield from build.dependencies(path)
    # One that no project here applies is for other repos, or is applied in a way that no script spells out.
    for path in build.conventions:
        if path not in build.applied:
            yield from build.dependencies(path)
    for path in files.named("*.versions.toml"):
        catalog = files.parse(path, parse_catalog)
        for key, use in catalog.libraries.items() if catalog else ():
            if (path, key) not in build.used and use.name not in build.plugins:
                row = Consumes(files.repo, path, use.line, ECOSYSTEM, use.name, None, use.scope)
                yield from _claims(row, use, path, [])


def _is_project(path: str) -> bool:
    return posixpath.basename(path).lower() in _SCRIPTS


class _Plugin(NamedTuple):
    """One of the repo's own."""

    project: str
    line: int | None
    code: str | None
    """The path of its script or class, if that is found."""


class _Declared(NamedTuple):
    use: GradleUse
    home: str
    """The file that has its version."""
    script: str


class _Build:
    """A repo's scripts, which lend each other names, versions and dependencies."""

    def __init__(self, files: Files) -> None:
        self.files = files
        paths = files.named("*.gradle", "*.gradle.kts")
        self.scripts = {path: script for path in paths if (script := files.parse(path, parse_script))}
        self.used: set[CatalogEntry] = set()
        self.applied: set[str] = set()
        # What convention plug-ins and applied scripts set is taken to hold for every project.
        others = {path: one for path, one in self.scripts.items() if not _is_project(path)}
        self._shared = [_Source(path, one.values, one.reassigned) for path, one in reversed(others.items())]
        self._plugin_builds = [
            folder_from_root(path, folder) + "/" for path, one in others.items() for folder in one.plugin_builds
        ]
        self.sources = cache(self._sources)
        self.declared = cache(self._declared)
        self.plugins = dict(self._own_plugins())
        self.conventions = {
            one.code: script
            for one in self.plugins.values()
            if one.code and (script := files.parse(one.code, parse_script))
        }

    def products(self, path: str) -> Iterator[Produces]:
        def first(among: list[_Source], *names: str) -> str | None:
            return _fill(next((found.text for name in names if (found := _look_up(name, among))), None), sources)

        sources, repo, is_logic = self.sources(path), self.files.repo, self._is_build_logic(path)
        group, version = first(sources, "groupId", "GROUP", "group"), first(sources, "version", "VERSION_NAME")
        if group and not is_logic:
            name = first(sources[:1], "artifactId") or _project_name(self.files, path)
            yield Produces(repo, path, line_of(sources[0].values.get("group")), ECOSYSTEM, f"{group}:{name}", version)
        for name, plugin in self.plugins.items():
            if plugin.project == path:
                yield Produces(repo, path, plugin.line, ECOSYSTEM, name, version, private=is_logic)

    def dependencies(self, path: str) -> Iterator[Claim]:
        """Its own, and those of the repo's plug-ins that it applies, each at the line that does so."""
        lockfile = self.files.beside(path, "gradle.lockfile")
        locked = (lockfile and self.files.parse(lockfile, parse_lockfile)) or {}
        is_logic = self._is_build_logic(path) and path not in self.conventions
        for script, line in self._with_conventions(path).items():
            for (use, home, origin), is_forced in self._entries(script):
                sources = self.sources(origin) + (self.sources(path) if origin != path else [])
                name = _fill(use.name, sources)
                if not is_forced and (not name or (use.version and not _fill(use.version, sources))):
                    self.files.report(
                        script, use.line, f"{use.name}:{use.version} is computed, and Gradle is never run"
                    )
                if name and name not in self.plugins and not _is_built_in(name):
                    scope = "build" if is_logic and use.scope != "dev" else use.scope
                    versions = () if is_forced else tuple(locked.get(name, ()))
                    row = Consumes(
                        self.files.repo, path, line or use.line, ECOSYSTEM, name, None, scope, locked=versions
                    )
                    found = _claims(row, use, home, sources)
                    yield from (replace(claim, kind="limits") if is_forced else claim for claim in found)

    def _script(self, path: str) -> Script:
        return self.scripts.get(path) or self.conventions[path]

    def _sources(self, path: str) -> list[_Source]:
        script = self._script(path)
        return [_Source(path, script.values, script.reassigned), *_inherited(self.files, path), *self._shared]

    def _is_build_logic(self, path: str) -> bool:
        return not _BUILD_LOGIC.isdisjoint(path.split("/")) or path.startswith(tuple(self._plugin_builds))

    def _own_plugins(self) -> Iterator[tuple[str, _Plugin]]:
        """By marker. A precompiled script has its id from its name."""
        for path, script in self.scripts.items():
            if (found := _PRECOMPILED.search(path)) and (project := next(self.files.above(path, *_SCRIPTS), None)):
                yield marker(".".join(filter(None, (script.package, found[1])))), _Plugin(project, None, path)
            for offer in script.offers:
                if name := self._offered(path, offer):
                    yield name, _Plugin(path, offer.line, self._class_file(path, offer.implementation))
                else:
                    self.files.report(path, offer.line, "this plug-in's id is computed, and Gradle is never run")

    def _offered(self, path: str, offer: Offer) -> str | None:
        if entry := re.fullmatch(r"\$\{(\w+\.plugins\..*)\}", offer.id):
            use = GradleUse(entry[1], None, "build", offer.line)
            return next((found.name for _, found in _from_catalog(self.files, path, use, self.used)), None)
        return _fill(marker(offer.id), self.sources(path))

    def _class_file(self, project: str, name: str | None) -> str | None:
        if not name:
            return None
        found = self.files.named(*(f"{name.rpartition('.')[2]}.{suffix}" for suffix in ("kt", "groovy", "java")))
        return next((path for path in found if path.startswith(posixpath.dirname(project))), None)

    def _declared(self, path: str) -> list[_Declared]:
        script = self._script(path)
        for line in script.computed[:1]:
            more = f" and {len(script.computed) - 1} more are" if script.computed[1:] else " is"
            self.files.report(path, line, f"this dependency{more} computed, and Gradle is never run")
        return [
            _Declared(use, home, path)
            for one in script.uses
            for home, use in ([(path, one)] if ":" in one.name else _from_catalog(self.files, path, one, self.used))
        ]

    def _entries(self, path: str) -> Iterator[tuple[_Declared, bool]]:
        """Each with whether it only forces a version."""
        yield from ((self._with_version(one), False) for one in self.declared(path))
        yield from ((_Declared(use, path, path), True) for use in self._script(path).forced if use.version)

    def _with_version(self, one: _Declared) -> _Declared:
        """A plug-in can have its version from a script above, and Kotlin's libraries have that of its plug-in."""
        name, is_kotlin = one.use.name, one.use.name.startswith(f"{KOTLIN}:kotlin-")
        if one.use.version or not (is_kotlin or name.endswith(MARKER)):
            return one
        above = (path for path in self.files.above(one.script, *_SCRIPTS, *_SETTINGS) if path in self.scripts)
        for other in (other for path in above for other in self.declared(path) if other.use.version):
            is_its_plugin = is_kotlin and other.use.name.startswith(f"{KOTLIN}.") and other.use.name.endswith(MARKER)
            if is_its_plugin or (other.use.name == name and not is_kotlin):
                return other._replace(use=replace(one.use, version=other.use.version))
        return one

    def _with_conventions(self, path: str) -> dict[str, int | None]:
        """The script itself, and the code of each plug-in that it leads to, with the line that does."""
        reached: dict[str, int | None] = {path: None}
        for script in (pending := [path]):
            asked = {one.use.name: one.use.line for one in self.declared(script) if one.use.is_applied}
            asked |= {marker(id): line for id, line in self._script(script).applied.items()}
            for name in filter(self.plugins.__contains__, asked):
                if (code := self.plugins[name].code) is None:
                    reason = f"the code of {name.partition(':')[0]} is not found, so what that plug-in adds is unknown"
                    self.files.report(script, asked[name], reason)
                elif code in self.conventions and code not in reached:
                    reached[code] = reached[script] or asked[name]
                    pending.append(code)
        self.applied.update(pending[1:])
        return reached


def _is_built_in(name: str) -> bool:
    """Only Gradle's own plug-ins, and a repo's, may have an id without a dot."""
    id = name.partition(":")[0]
    return name.endswith(MARKER) and ("." not in id or re.fullmatch(r"org\.gradle\.[\w-]+", id) is not None)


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
    name, _, key = re.sub(r"(\.(get|asProvider|pluginId))+$", "", use.name).partition(".")
    for path in files.above(script, f"gradle/{name}.versions.toml"):
        if catalog := files.parse(path, parse_catalog):
            keys = catalog.bundles.get(key.removeprefix("bundles."), []) if key.startswith("bundles.") else [key]
            if found := [key for key in keys if key in catalog.libraries]:
                used.update((path, key) for key in found)
                for entry in map(catalog.libraries.__getitem__, found):
                    yield path, replace(use, name=entry.name, version=entry.version, others=entry.others)
                return
    files.report(script, use.line, f"no version catalog in the repo has {use.name}")
