"""package.json, with its aliases, workspaces and catalogs resolved."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from polyharness_graph.ecosystems.node.locks import PARSERS, NpmLock, split_name
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import line_of, string, table
from polyharness_graph.formats.yaml import load_yaml
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "npm"

_SCOPES: dict[str, Scope] = {
    "dependencies": "runtime",
    "devDependencies": "dev",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
}
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_SHORTHAND = re.compile(r"(?:(github|gitlab|bitbucket):)?([\w-][\w.-]*/[\w./-]+)(#.*)?")
_GIT_URL = re.compile(r"git[+:@]|ssh:|https?://(github\.com/[^/]+/[^/#]+|.*\.git)(#|$)")

Catalogs = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class PackageJson:
    name: str | None
    version: str | None
    private: bool
    dependencies: list[tuple[str, object, Scope]]
    catalogs: Catalogs


def read(files: Files) -> Iterator[Fact]:
    packages = {path: package for path in files.named("package.json") if (package := files.parse(path, parse_package))}
    members = {package.name: (path, package) for path, package in packages.items() if package.name}
    for path in files.named(*PARSERS):
        if lock := _lock(files, path):
            yield Lockfile(files.repo, path, ECOSYSTEM, lock.versions)
    for path in files.named("bun.lockb"):
        files.report(path, None, "bun's binary lockfile is not read; bun.lock is")
    for path, package in packages.items():
        if package.name:
            yield Produces(
                files.repo, path, line_of(package.name), ECOSYSTEM, package.name, package.version, package.private
            )
        yield from _dependencies(files, path, package, members)


def parse_package(text: str) -> PackageJson:
    data = table(load_json(text))
    dependencies = [(name, spec, scope) for key, scope in _SCOPES.items() for name, spec in table(data, key).items()]
    catalogs = _catalogs(data["workspaces"]) if isinstance(data.get("workspaces"), dict) else {}
    is_private = data.get("private") in (True, "true")
    return PackageJson(
        string(data, "name"), string(data, "version"), is_private, dependencies, catalogs or _catalogs(data)
    )


def parse_catalogs(text: str) -> Catalogs:
    return _catalogs(table(load_yaml(text)))


def _catalogs(data: dict[str, Any]) -> Catalogs:
    named = {name: table(data, "catalogs", name) for name in table(data, "catalogs")}
    return named | {"default": default} if (default := table(data, "catalog")) else named


def _dependencies(
    files: Files, path: str, package: PackageJson, members: dict[str, tuple[str, PackageJson]]
) -> Iterator[Consumes]:
    lock, folder = _lock_of_project(files, path)
    for name, written, scope in package.dependencies:
        if name.startswith("//"):  # How people write comments in JSON.
            continue
        row = Consumes(files.repo, path, line_of(name), ECOSYSTEM, name, None, scope)
        if not isinstance(written, str):
            files.report(path, row.line, f"the range of {name} is not a string")
            yield row
            continue
        spec = _from_catalog(files, row, written) if written.startswith("catalog:") else written
        if spec is None:
            yield row
        elif spec.startswith("workspace:"):
            yield _workspace_member(row, spec.removeprefix("workspace:"), members)
        else:
            row = _with_spec(row, spec.strip())
            # yarn knows a peer only by the range under which the project installs it for itself.
            specs = [spec, *(other for key, other, _ in package.dependencies if scope == "peer" and key == name)]
            found = (lock.version_for(folder, name, str(other)) for other in specs)
            version = next(filter(None, found), None) or _forced_version(lock, row, folder, members)
            yield replace(row, locked=(version,)) if version and row.origin != "path" else row


def _lock(files: Files, path: str) -> NpmLock | None:
    return files.parse(path, PARSERS[posixpath.basename(path).lower()], limit=LOCKFILE_BYTES)


def _lock_of_project(files: Files, manifest: str) -> tuple[NpmLock, str]:
    """The nearest lockfile that covers the project, and the project's folder from there."""
    for path in files.above(manifest, *PARSERS):
        folder = posixpath.relpath(posixpath.dirname(f"/{manifest}"), posixpath.dirname(f"/{path}"))
        if (lock := _lock(files, path)) and (lock.by_descriptor or folder in lock.by_project):
            return lock, folder
    return NpmLock(), "."


def _forced_version(lock: NpmLock, row: Consumes, folder: str, members: dict[str, Any]) -> str | None:
    """`resolutions` make yarn record another range than the one declared. A sole version is still certain."""
    versions = lock.versions.get(row.package, [])
    is_covered = (
        lock.by_descriptor
        and (folder == "." or folder in lock.by_project)
        and row.scope != "peer"
        and row.package not in members
    )
    return versions[0] if is_covered and len(versions) == 1 else None


def _from_catalog(files: Files, row: Consumes, spec: str) -> str | None:
    catalog = spec.removeprefix("catalog:").strip() or "default"
    for path in files.above(row.manifest, "pnpm-workspace.yaml", ".yarnrc.yml", "package.json"):
        if path.lower().endswith(".json"):
            catalogs = package.catalogs if (package := files.parse(path, parse_package)) else None
        else:
            catalogs = files.parse(path, parse_catalogs)
        if found := string(catalogs, catalog, row.package):
            return found
    files.report(row.manifest, row.line, f"the {catalog} catalog has no {row.package}")
    return None


def _workspace_member(row: Consumes, spec: str, members: dict[str, tuple[str, PackageJson]]) -> Consumes:
    """With the range that pnpm would publish."""
    name = row.package
    if spec.startswith("."):
        manifest = f"{folder_from_root(row.manifest, spec)}/package.json".removeprefix("./")
        name, spec = next((name for name, (path, _) in members.items() if path == manifest), name), "*"
    elif "@" in spec[1:]:
        name, spec = split_name(spec)
    path, member = members.get(name, (None, None))
    if spec in ("", "*", "^", "~") and member and member.version:
        spec = spec.strip("*") + member.version
    location = path and (posixpath.dirname(path) or ".")
    return replace(row, package=name, range=spec, origin="path", location=location)


def _with_spec(row: Consumes, spec: str) -> Consumes:
    if spec.startswith("npm:"):
        name, range = split_name(spec[4:])
        is_only_a_range = not range and re.match(r"[\^~<>=*]|\d+(\.|$)", name)
        return replace(row, range=name) if is_only_a_range else replace(row, package=name, range=range or "*")
    if spec.startswith(("file:", "link:", "portal:", "./", "../", "/", "~/")):
        folder = folder_from_root(row.manifest, re.sub(r"^\w+:", "", spec))
        return replace(row, range=spec, origin="path", location=folder)
    if short := _SHORTHAND.fullmatch(spec):
        return replace(row, range=spec, origin="git", location=f"https://{_HOSTS[short[1] or 'github']}/{short[2]}")
    if _GIT_URL.match(spec):
        return replace(row, range=spec, origin="git", location=spec.removeprefix("git+").partition("#")[0])
    if "://" in spec:
        return replace(row, range=spec, origin="url", location=spec)
    return replace(row, range=spec)
