"""package.json, with its aliases, workspaces and catalogs resolved."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from urllib.parse import unquote

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.ecosystems.node.locks import PARSERS, NpmLock, split_name
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import line_of, part_of, string, table
from polyharness_graph.formats.yaml import load_yaml
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "npm"

_SCOPES: dict[str, Scope] = {
    "dependencies": "runtime",
    "devDependencies": "dev",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
}
_LOCKFILES_OF = {
    "npm": ("npm-shrinkwrap.json", "package-lock.json"),
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock",),
}
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_SHORTHAND = re.compile(r"(?:(github|gitlab|bitbucket):)?([\w-][\w.-]*/[\w./-]+)(#.*)?")
_GIT_URL = re.compile(r"git[+:@]|ssh:|https?://(github\.com/[^/]+/[^/#]+|.*\.git)(#|$)")
_REVISION = re.compile(r"#(?:(?:[^#]*&)?tag=)?([^&:=]+)(?:&|::|$)")
_PATCH = re.compile(r"patch:@?[^@]+@(?:npm:)?([\^~<>=\d][^#@:]*)#")

Catalogs = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Override:
    name: str
    only_for: str | None
    spec: str
    is_patch: bool = False
    """Then `spec` is the version that a patch was made for."""


@dataclass(frozen=True)
class PackageJson:
    name: str | None
    version: str | None
    private: bool
    dependencies: list[tuple[str, object, Scope]]
    catalogs: Catalogs
    overrides: list[Override]
    client: str
    """The tool that it names, if any."""


def read(files: Files) -> Iterator[Fact]:
    return as_facts(_projects(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    overrides = cache(lambda manifest: list(_overrides_for(files, manifest)))
    for found in _projects(files):
        yield found
        if isinstance(found, Claim) and found.row.origin != "path":
            for path, override in overrides(found.row.manifest):
                if override.name == found.row.package and not override.is_patch:
                    yield _limit(files, found.row, path, override)
                elif override.name == found.row.package and override.spec in found.row.locked:
                    yield _patched(found.limit(override.spec, Place.of(path, override.spec)), override.spec)


def _projects(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named(*PARSERS):
        if path in _lockfiles_in_use(files, path) and (lock := _lock(files, path)):
            yield Lockfile(files.repo, path, ECOSYSTEM, lock.versions)
    for path in files.named("bun.lockb"):
        files.report(path, None, "bun's binary lockfile is not read; bun.lock is")
    packages = {path: package for path in files.named("package.json") if (package := files.parse(path, parse_package))}
    members = {package.name: (path, package) for path, package in packages.items() if package.name}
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
    client = string(data, "packageManager") or string(data, "devEngines", "packageManager", "name") or ""
    return PackageJson(
        string(data, "name"),
        string(data, "version"),
        data.get("private") in (True, "true"),
        dependencies,
        catalogs or _catalogs(data),
        [*_overrides(data), *_overrides(data.get("pnpm"))],
        client.strip("^ ").partition("@")[0],
    )


def parse_catalogs(text: str) -> Catalogs:
    return _catalogs(table(load_yaml(text, offsets=True)))


def parse_overrides(text: str) -> list[Override]:
    return list(_overrides(load_yaml(text, offsets=True)))


def _overrides(data: object) -> Iterator[Override]:
    """Those that hold for the project itself. One below another package concerns only that package's copy."""
    for section in ("overrides", "resolutions"):
        entries = data.get(section) if isinstance(data, dict) else None
        for key, entry in entries.items() if isinstance(entries, dict) else ():
            name, selector = split_name(key.removeprefix("**/"))
            spec = string(entry) or string(entry, ".")
            # `$name` repeats the project's own range, and `-` removes the package.
            if spec and not spec.startswith(("$", "-")) and not re.search(r"[\w*]>", selector):
                yield Override(name, selector.removeprefix("npm:") or None, spec)
    for key in table(data, "patchedDependencies"):
        name, version = split_name(key)
        if version:
            yield Override(name, None, part_of(key, len(key) - len(version)), is_patch=True)


def _catalogs(data: dict[str, Any]) -> Catalogs:
    named = {name: table(data, "catalogs", name) for name in table(data, "catalogs")}
    return named | {"default": default} if (default := table(data, "catalog")) else named


def _dependencies(
    files: Files, path: str, package: PackageJson, members: dict[str, tuple[str, PackageJson]]
) -> Iterator[Claim]:
    lock, folder = _lock_of_project(files, path)
    for name, written, scope in package.dependencies:
        if name.startswith("//"):  # How people write comments in JSON.
            continue
        row = Consumes(files.repo, path, line_of(name), ECOSYSTEM, name, None, scope)
        if not isinstance(written, str):
            files.report(path, row.line, f"the range of {name} is not a string")
            yield Claim(row, None)
            continue
        source, spec = _resolved(files, row, path, written)
        if spec is None:
            yield Claim(row, None)
        elif spec.startswith("workspace:"):
            yield Claim(_workspace_member(row, spec.removeprefix("workspace:"), members), None)
        else:
            row, deciding = _with_spec(row, part_of(spec, 0))
            # yarn knows a peer only by the range under which the project installs it for itself.
            specs = [spec, *(other for key, other, _ in package.dependencies if scope == "peer" and key == name)]
            found = (lock.version_for(folder, name, str(other)) for other in specs)
            version = next(filter(None, found), None) or _forced_version(lock, row, folder, members)
            row = replace(row, locked=(version,)) if version and row.origin != "path" else row
            if patched := _patch_is_for(spec):
                yield _patched(Claim(row, Place.of(source, spec)), patched)
                continue
            is_range_of_tags = row.origin == "git" and "semver:" in spec
            obstacle, place = "it is a range of tags" if is_range_of_tags else None, Place.of(source, deciding)
            yield Claim(row, place, obstacle=obstacle, variant="alias" if row.package != name else None)


def _overrides_for(files: Files, manifest: str) -> Iterator[tuple[str, Override]]:
    """As far up as the project's lockfile, since what lies above that is installed apart."""
    for path in files.above(manifest, "pnpm-workspace.yaml", "package.json"):
        if not path.lower().endswith(".json"):
            yield from ((path, one) for one in files.parse(path, parse_overrides) or ())
            continue
        if package := files.parse(path, parse_package):
            yield from ((path, one) for one in package.overrides)
        if _lockfiles_in_use(files, path):
            return


def _limit(files: Files, row: Consumes, path: str, override: Override) -> Claim:
    source, spec = _resolved(files, row, path, override.spec)
    if patched := _patch_is_for(spec or ""):
        # Yarn keys a patch by the range that asks for the package, so moving that range would drop the patch.
        only_for = None if override.only_for == row.range else override.only_for
        return _patched(Claim(row, None).limit(patched, Place.of(source, spec), only_for), patched)
    forced, deciding = _with_spec(replace(row, origin="registry", location=None), part_of(spec or override.spec, 0))
    if forced.package != row.package or forced.origin in ("path", "url") or not deciding:
        obstacle = "an override puts something else in its place"
        return Claim(replace(row, range=None), Place.of(path, override.spec), "limits", override.only_for, obstacle)
    return Claim(forced, Place.of(source, deciding), "limits", override.only_for)


def _patch_is_for(spec: str) -> str | None:
    """The registry's version or range to which Yarn's `patch:` applies."""
    found = _PATCH.match(unquote(spec)) if spec.startswith("patch:") else None
    return found[1] if found else None


def _patched(claim: Claim, range: str) -> Claim:
    return replace(
        claim, row=replace(claim.row, range=range), obstacle=f"the repo patches version {range}, and no other"
    )


def _lock(files: Files, path: str) -> NpmLock | None:
    return files.parse(path, PARSERS[posixpath.basename(path).lower()], limit=LOCKFILE_BYTES)


def _lockfiles_in_use(files: Files, path: str) -> list[str]:
    """Of those beside `path`. Where package.json names a tool, another tool's lockfile is a leftover."""
    found = {name: lockfile for name in PARSERS if (lockfile := files.beside(path, name))}
    manifest = files.beside(path, "package.json") if len(found) > 1 else None
    package = files.parse(manifest, parse_package, quiet=True) if manifest else None
    own = [found[name] for name in _LOCKFILES_OF.get(package.client if package else "", ()) if name in found]
    return own or list(found.values())


def _lock_of_project(files: Files, manifest: str) -> tuple[NpmLock, str]:
    """The nearest lockfile that covers the project, and the project's folder from there."""
    for path in files.above(manifest, *PARSERS):
        folder = posixpath.relpath(posixpath.dirname(f"/{manifest}"), posixpath.dirname(f"/{path}"))
        lock = _lock(files, path) if path in _lockfiles_in_use(files, path) else None
        if lock and (lock.by_descriptor or folder in lock.by_project):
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


def _resolved(files: Files, row: Consumes, written_in: str, spec: str) -> tuple[str, str | None]:
    """The spec, or what its catalog has for it, after the file that says so."""
    if not spec.startswith("catalog:"):
        return written_in, spec
    catalog = spec.removeprefix("catalog:").strip() or "default"
    for path in files.above(row.manifest, "pnpm-workspace.yaml", ".yarnrc.yml", "package.json"):
        if path.lower().endswith(".json"):
            catalogs = package.catalogs if (package := files.parse(path, parse_package)) else None
        else:
            catalogs = files.parse(path, parse_catalogs)
        if found := string(catalogs, catalog, row.package):
            return path, found
    files.report(row.manifest, row.line, f"the {catalog} catalog has no {row.package}")
    return written_in, None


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


def _with_spec(row: Consumes, spec: str) -> tuple[Consumes, str | None]:
    """Also the part of `spec` that decides the version."""
    if spec.startswith("npm:"):
        name, range = split_name(spec[4:])
        if not range and re.match(r"[\^~<>=*]|\d+(\.|$)", name):
            return replace(row, range=name), part_of(spec, 4)
        return replace(row, package=name, range=range or "*"), part_of(spec, len(spec) - len(range))
    if spec.startswith(("file:", "link:", "portal:", "./", "../", "/", "~/")):
        folder = folder_from_root(row.manifest, re.sub(r"^\w+:", "", spec))
        return replace(row, range=spec, origin="path", location=folder), None
    if short := _SHORTHAND.fullmatch(spec):
        location = f"https://{_HOSTS[short[1] or 'github']}/{short[2]}"
    elif _GIT_URL.match(spec):
        location = spec.removeprefix("git+").partition("#")[0]
    elif "://" in spec:
        return replace(row, range=spec, origin="url", location=spec), None
    else:
        return replace(row, range=spec), spec
    revision = _REVISION.search(spec)
    return replace(row, range=spec, origin="git", location=location), part_of(
        spec, *revision.span(1)
    ) if revision else None
