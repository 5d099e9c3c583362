"""composer.json and composer.lock."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import UnreadableError, array, line_of, string, table
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "composer"

_TABLES: dict[str, Scope] = {"require": "runtime", "require-dev": "dev"}
_OWN_VERSION = "self.version"


@dataclass(frozen=True)
class LockedPackage:
    version: str
    folder: str | None
    """If it comes from a path repository."""


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named("composer.lock"):
        packages = files.parse(path, parse_lockfile, limit=LOCKFILE_BYTES) or {}
        if versions := {name: [one.version] for name, one in packages.items() if one.folder is None}:
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    manifests = {path: data for path in files.named("composer.json") if (data := files.parse(path, parse_manifest))}
    names = {name.lower() for data in manifests.values() if (name := string(data, "name"))}
    for path, data in manifests.items():
        yield from _products(files, path, data, names)
        yield from _dependencies(files, path, data)


def parse_manifest(text: str) -> dict[str, Any]:
    data = table(load_json(text))
    for key in (*_TABLES, "replace"):
        for name in (name for name, range in table(data, key).items() if not isinstance(range, str)):
            raise UnreadableError(f"the constraint of {name} is not a string", line_of(name))
    return data


def parse_lockfile(text: str) -> dict[str, LockedPackage]:
    data = table(load_json(text, lines=False))
    return {
        package["name"].lower(): LockedPackage(
            package["version"], string(package, "dist", "url") if string(package, "dist", "type") == "path" else None
        )
        for package in (*array(data, "packages"), *array(data, "packages-dev"))
    }


def _products(files: Files, path: str, data: dict[str, Any], with_a_manifest: set[str]) -> Iterator[Produces]:
    """A framework also stands for the parts that it replaces at its own version."""
    parts = (name for name, range in table(data, "replace").items() if range == _OWN_VERSION)
    names = [*filter(None, [string(data, "name")]), *(name for name in parts if name.lower() not in with_a_manifest)]
    version = string(data, "version")
    for name in names:
        yield Produces(files.repo, path, line_of(name), ECOSYSTEM, name.lower(), version and str(version))


def _dependencies(files: Files, path: str, data: dict[str, Any]) -> Iterator[Claim]:
    lockfile = files.beside(path, "composer.lock")
    packages = (files.parse(lockfile, parse_lockfile, limit=LOCKFILE_BYTES) if lockfile else None) or {}
    for key, scope in _TABLES.items():
        for name, range in table(data, key).items():
            if "/" not in name:  # PHP itself, or one of its extensions.
                continue
            row = Consumes(files.repo, path, line_of(name), ECOSYSTEM, name.lower(), str(range), scope)
            locked = packages.get(row.package)
            if locked and locked.folder is not None:
                yield Claim(replace(row, origin="path", location=folder_from_root(path, locked.folder)), None)
            else:
                obstacle = "it follows the package's own version" if range == _OWN_VERSION else None
                yield Claim(
                    replace(row, locked=(locked.version,) if locked else ()), Place.of(path, range), obstacle=obstacle
                )
