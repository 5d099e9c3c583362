"""pubspec.yaml and pubspec.lock."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.text import line_of, string, table
from polyharness_graph.formats.yaml import load_yaml
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "pub"

_TABLES: dict[str, Scope] = {"dependencies": "runtime", "dev_dependencies": "dev"}


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named("pubspec.lock"):
        if versions := files.parse(path, parse_lockfile, limit=LOCKFILE_BYTES):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    for path in files.named("pubspec.yaml"):
        data = files.parse(path, parse_pubspec) or {}
        if name := string(data, "name"):
            version, is_private = string(data, "version"), string(data, "publish_to") == "none"
            yield Produces(files.repo, path, line_of(name), ECOSYSTEM, str(name), version and str(version), is_private)
        yield from _dependencies(files, path, data)


def parse_pubspec(text: str) -> dict[str, Any]:
    data = table(load_yaml(text, offsets=True))
    return data | {key: table(data, key) for key in _TABLES}


def parse_lockfile(text: str) -> dict[str, list[str]]:
    packages = table(load_yaml(text), "packages")
    released = (name for name in packages if string(packages, name, "source") in ("hosted", "git"))
    return {str(name): [str(packages[name]["version"])] for name in released}


def _dependencies(files: Files, path: str, data: dict[str, Any]) -> Iterator[Claim]:
    is_a_member = string(data, "resolution") == "workspace"
    lockfile = next(files.above(path, "pubspec.lock"), None) if is_a_member else files.beside(path, "pubspec.lock")
    versions = (files.parse(lockfile, parse_lockfile, limit=LOCKFILE_BYTES) if lockfile else None) or {}
    for key, scope in _TABLES.items():
        for name, entry in table(data, key).items():
            range = string(entry) or string(entry, "version")
            range = None if range in ("null", "~") else range
            locked = tuple(versions.get(name, ()))
            row = Consumes(
                files.repo, path, line_of(name), ECOSYSTEM, str(name), str(range or ""), scope, locked=locked
            )
            if folder := string(entry, "path"):
                yield Claim(replace(row, origin="path", location=folder_from_root(path, folder)), None)
            elif address := string(entry, "git") or string(entry, "git", "url"):
                yield Claim(
                    replace(row, origin="git", location=str(address)), Place.of(path, string(entry, "git", "ref"))
                )
            elif not string(entry, "sdk"):
                yield Claim(row, Place.of(path, range))
