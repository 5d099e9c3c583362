"""The lockfiles of npm, pnpm, yarn and bun, each read into one shape."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import UnreadableError, string, table
from polyharness_graph.formats.yaml import load_yaml

_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_PNPM_KEY = re.compile(r"""^  ['"]?([^\s'"#][^\n'"]*?)['"]?:(?: \{.*)?[ \t]*$""", re.MULTILINE)
_PNPM_PACKAGE = re.compile(r"/?((?:@[^/@]+/)?[^/@]+)[@/](\d[^_(]*)")
_YARN_ENTRY = re.compile(r"^([^\s#].*)\n?((?:[ \t].*\n?)*)", re.MULTILINE)
_YARN_LONG_KEY = re.compile(r"^\? (.*)\n:", re.MULTILINE)
_YARN_VERSION = re.compile(r"""^ {2}"?version"?:? +["']?([^"'\s]+)""", re.MULTILINE)


@dataclass
class NpmLock:
    versions: dict[str, list[str]] = field(default_factory=dict)
    by_project: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each project's folder, from the lockfile's own, the version behind each name that it asks for."""
    by_descriptor: dict[str, str] = field(default_factory=dict)
    """yarn knows versions only by `name@range`."""

    def add(self, name: str, version: str) -> None:
        known = self.versions.setdefault(name, [])
        if version not in known:
            known.append(version)

    def version_for(self, folder: str, name: str, spec: str) -> str | None:
        if not self.by_descriptor:
            return self.by_project.get(folder, {}).get(name)
        return self.by_descriptor.get(f"{name}@{spec}") or self.by_descriptor.get(f"{name}@npm:{spec}")


def split_name(text: str) -> tuple[str, str]:
    """`name@rest`, where the name may start with a scope."""
    name, _, rest = text[1:].partition("@")
    return text[:1] + name, rest


def parse_npm_lock(text: str) -> NpmLock:
    data = table(load_json(text, lines=False))
    places = table(data, "packages") or dict(_first_format_places(data, ""))
    lock = NpmLock()
    for place, entry in places.items():
        if "node_modules/" not in place:
            asked = (name for section in _SECTIONS for name in table(entry, section))
            found = {name: _installed(places, place, name) for name in asked}
            lock.by_project[place or "."] = {name: version for name, version in found.items() if version}
        elif version := string(entry, "version"):
            lock.add(string(entry, "name") or place.rpartition("node_modules/")[2], version)
    return lock


def _installed(places: dict[str, Any], folder: str, name: str) -> str | None:
    while (place := posixpath.join(folder, "node_modules", name)) not in places and folder.strip("/"):
        folder = posixpath.dirname(folder)
    return string(places, place, "version")


def _first_format_places(entry: dict[str, Any], place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """`lockfileVersion: 1` nests what later ones list by folder."""
    if not place:
        yield "", entry
    for name, inner in table(entry, "dependencies").items():
        version = string(inner, "version") or ""
        real, version = split_name(version[4:]) if version.startswith("npm:") else (name, version)
        inner_place = posixpath.join(place, "node_modules", name)
        yield inner_place, {"name": real, "version": version if version[:1].isdigit() else None}
        yield from _first_format_places(inner, inner_place)


def parse_pnpm_lock(text: str) -> NpmLock:
    # Only the keys of `packages` matter, and it is most of the file, so it is kept from the YAML parser.
    earlier, marker, document = text.rpartition("\n---\n")
    head, _, packages = document.partition("\npackages:\n")
    data = table(load_yaml("\n" * (earlier + marker).count("\n") + head))
    if "lockfileVersion" not in data:
        raise UnreadableError("has no lockfileVersion", 1)
    lock = NpmLock()
    for key in table(data, "packages") or _PNPM_KEY.findall(packages.partition("\nsnapshots:")[0]):
        if found := _PNPM_PACKAGE.match(key):
            lock.add(found[1], found[2])
    for folder, project in (table(data, "importers") or {".": data}).items():
        entries = {name: entry for section in _SECTIONS for name, entry in table(project, section).items()}
        versions = {
            str(name): _pnpm_version(string(entry, "version") or string(entry)) for name, entry in entries.items()
        }
        lock.by_project[str(folder)] = {name: version for name, version in versions.items() if version}
    return lock


def _pnpm_version(reference: str | None) -> str | None:
    """`1.2.3(peer@1)`, or for an alias `name@1.2.3`."""
    if found := re.match(r"(\d+\.\d+\.\d[^_(]*)", reference or ""):
        return found[1]
    return alias[2] if (alias := _PNPM_PACKAGE.match(reference or "")) and ":" not in alias[1] else None


def parse_yarn_lock(text: str) -> NpmLock:
    """Classic and berry differ only in punctuation."""
    lock = NpmLock()
    if "\n? " in text:  # How YAML spells a key of over 1,024 characters.
        text = _YARN_LONG_KEY.sub(lambda key: f"{key[1]}:\n ", text)
    for entry in _YARN_ENTRY.finditer(text):
        header, version = entry[1].rstrip(), _YARN_VERSION.search(entry[2])
        if not header.endswith(":") or not version:
            raise UnreadableError("not an entry of a yarn lockfile", text.count("\n", 0, entry.start()) + 1)
        descriptors = [part.strip("\"' ") for part in header[:-1].split(", ")]
        lock.by_project.update({part.partition("@workspace:")[2]: {} for part in descriptors if "@workspace:" in part})
        if header == "__metadata:" or any(re.search("@(workspace|link|portal|file):", part) for part in descriptors):
            continue
        lock.by_descriptor.update(dict.fromkeys(descriptors, version[1]))
        name, spec = split_name(descriptors[0])
        aliased, aliased_range = split_name(spec.removeprefix("npm:"))
        lock.add(aliased if spec.startswith("npm:") and aliased_range else name, version[1])
    return lock


def parse_bun_lock(text: str) -> NpmLock:
    data = table(load_json(re.sub(r",(?=\s*+[]}])", "", text), lines=False))
    lock = NpmLock()
    installed = {}
    for key, entry in table(data, "packages").items():
        name, version = split_name(entry[0])
        if version[:1].isdigit():
            lock.add(name, version)
            installed[key] = version
    for folder, project in table(data, "workspaces").items():
        asked = (name for section in _SECTIONS for name in table(project, section))
        found = {name: installed.get(f"{project.get('name')}/{name}") or installed.get(name) for name in asked}
        lock.by_project[folder or "."] = {name: version for name, version in found.items() if version}
    return lock


# Of several in one folder the first counts: Bun can write a yarn.lock too, and a package-lock.json is often a stray.
PARSERS: dict[str, Callable[[str], NpmLock]] = {
    "pnpm-lock.yaml": parse_pnpm_lock,
    "bun.lock": parse_bun_lock,
    "yarn.lock": parse_yarn_lock,
    "npm-shrinkwrap.json": parse_npm_lock,
    "package-lock.json": parse_npm_lock,
}
