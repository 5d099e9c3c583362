"""Cargo.toml, with what it inherits from its workspace, and Cargo.lock."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.ecosystems.cargo.rules import CargoRules
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.text import UnreadableError, array, line_of, string, table
from polyharness_graph.formats.toml import load_toml
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "cargo"

_SCOPES: dict[str, Scope] = {
    "dependencies": "runtime",
    "dev-dependencies": "dev",
    "dev_dependencies": "dev",
    "build-dependencies": "build",
    "build_dependencies": "build",
}


@dataclass(frozen=True)
class Manifest:
    package: dict[str, Any]
    dependencies: list[tuple[str, Any, Scope]]
    workspace: dict[str, Any] | None
    patches: dict[str, list[Any]]


@dataclass(frozen=True)
class CargoLock:
    versions: dict[str, list[str]]
    by_member: dict[str, dict[str, list[str]]]
    """For each crate of the repo, the versions of its own dependencies."""


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named("Cargo.lock"):
        if lock := files.parse(path, parse_lock, limit=LOCKFILE_BYTES):
            yield Lockfile(files.repo, path, ECOSYSTEM, lock.versions)
    for path in files.named("Cargo.toml"):
        if (manifest := files.parse(path, parse_manifest)) and (name := string(manifest.package, "name")):
            yield from _crate(files, path, name, manifest)


def parse_manifest(text: str) -> Manifest:
    data = load_toml(text)
    if "package" in data and not string(data, "package", "name"):
        raise UnreadableError("its package has no name", line_of(next(key for key in data if key == "package")))
    dependencies = [
        (name, entry, scope)
        for holder in (data, *table(data, "target").values())
        for section, scope in _SCOPES.items()
        for name, entry in table(holder, section).items()
    ]
    inherited = {key: table(data, "workspace", key) for key in ("package", "dependencies")}
    patches: dict[str, list[Any]] = {}
    for registry in table(data, "patch"):
        for name, entry in table(data, "patch", registry).items():
            patches.setdefault(string(entry, "package") or name, []).append(entry)
    return Manifest(table(data, "package"), dependencies, inherited if "workspace" in data else None, patches)


def parse_lock(text: str) -> CargoLock:
    entries = array(load_toml(text, lines=False), "package")
    lock = CargoLock({}, {})
    for entry in (entry for entry in entries if "source" in entry):
        lock.versions.setdefault(entry["name"], []).append(entry["version"])
    for entry in (entry for entry in entries if "source" not in entry):
        own = lock.by_member[entry["name"]] = {}
        for name, *version in map(str.split, array(entry, "dependencies")):
            own.setdefault(name, []).extend(version[:1] or lock.versions.get(name, ()))
    return lock


def _crate(files: Files, path: str, name: str, manifest: Manifest) -> Iterator[Claim | Fact]:
    root, workspace = _workspace(files, path, manifest)
    package = {
        key: workspace["package"].get(key) if _is_inherited(value) else value for key, value in manifest.package.items()
    }
    is_private = package.get("publish") in (False, [])
    yield Produces(files.repo, path, line_of(name), ECOSYSTEM, name, string(package, "version"), is_private)
    locks = (files.parse(found, parse_lock, limit=LOCKFILE_BYTES) for found in files.above(root, "Cargo.lock"))
    locked = next((lock.by_member[name] for lock in locks if lock and name in lock.by_member), {})
    patches = (files.parse(root, parse_manifest) or manifest).patches
    for key, entry, scope in manifest.dependencies:
        is_optional = scope == "runtime" and isinstance(entry, dict) and entry.get("optional")
        row = Consumes(files.repo, path, line_of(key), ECOSYSTEM, key, None, "optional" if is_optional else scope)
        if not _is_inherited(entry):
            written_in = path
        elif key in workspace["dependencies"]:
            written_in, entry = root, workspace["dependencies"][key]
        else:
            files.report(path, row.line, f"its workspace has no dependency {key}")
            yield Claim(row, None)
            continue
        row = _dependency(row, entry, written_in, locked)
        for claim in _claims(row, entry, written_in):
            yield replace(claim, variant="alias") if row.package != key else claim
        for patch in patches.get(row.package, ()) if row.origin == "registry" else ():
            if url := string(patch, "git"):
                yield Claim(replace(row, origin="git", location=url), Place.of(root, _revision(patch)), "limits")


def _claims(row: Consumes, entry: object, written_in: str) -> Iterator[Claim]:
    version = Place.of(written_in, string(entry) or string(entry, "version"))
    claim = Claim(row, Place.of(written_in, _revision(entry)) if row.origin == "git" else version)
    yield claim
    if row.origin == "git" and version:  # Cargo holds the crate at that revision to it.
        yield claim.limit(row.range, version)


def _revision(entry: object) -> str | None:
    return string(entry, "tag") or string(entry, "rev")


def _workspace(files: Files, path: str, manifest: Manifest) -> tuple[str, dict[str, Any]]:
    named = string(manifest.package, "workspace")
    for root in [files.beside(path, f"{named}/Cargo.toml")] if named else files.above(path, "Cargo.toml"):
        if root and (found := files.parse(root, parse_manifest)) and found.workspace:
            return root, found.workspace
    return path, {"package": {}, "dependencies": {}}


def _is_inherited(value: object) -> bool:
    return isinstance(value, dict) and bool(value.get("workspace"))


def _dependency(row: Consumes, entry: object, written_in: str, locked: dict[str, list[str]]) -> Consumes:
    range = string(entry) or string(entry, "version") or ""
    row = replace(row, package=string(entry, "package") or row.package, range=range)
    if folder := string(entry, "path"):
        return replace(row, origin="path", location=folder_from_root(written_in, folder))
    versions = locked.get(row.package, [])
    if len(versions) > 1:  # The crate is used twice, under two names.
        versions = [version for version in versions if CargoRules().admits(range, version)]
    row = replace(row, locked=tuple(versions))
    return replace(row, origin="git", location=url) if (url := string(entry, "git")) else row
