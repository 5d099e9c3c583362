"""Installing with a copy of the manifest in which each upstream comes from its folder."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import INCOMPLETE, ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.manifests import read_json, strings, table
from polyharness.ecosystems.ranges import floor_of
from polyharness.git import Git
from polyharness.runner.running import CommandError
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.versions.rules import looks_like_version

_LINKED = "dev-poly"
_QUIETLY = ("--no-interaction", "--no-progress")


def vendor_of(folder: Path) -> Path:
    return folder / str(table(read_json(folder / "composer.json"), "config").get("vendor-dir", "vendor"))


def programs_of(folder: Path) -> Path:
    chosen = table(read_json(folder / "composer.json"), "config").get("bin-dir", "{$vendor-dir}/bin")
    return folder / str(chosen).replace("{$vendor-dir}", str(vendor_of(folder)))


def place_of(folder: Path, name: str) -> Path:
    """An installer plug-in can put a package anywhere."""
    path = installed(folder).get(name, {}).get("install-path") or f"../{name}"
    return Path(os.path.normpath(vendor_of(folder) / "composer" / path))


def installed(folder: Path) -> dict[str, dict[str, Any]]:
    listing = read_json(vendor_of(folder) / "composer/installed.json")
    return {one["name"]: one for one in listing.get("packages", ())}


def install_releases(site: ProjectSite) -> None:
    for name, found in installed(site.folder).items():
        if found.get("version") == _LINKED and (place := place_of(site.folder, name)).is_symlink():
            place.unlink()  # Composer cannot replace a link whose upstream is gone, or hidden by the sandbox.
    lockfile = site.folder / "composer.lock"
    if site.twin and not lockfile.exists() and (resolved := site.twin.scratch / "resolved.lock").exists():
        _update(site, read_json(site.folder / "composer.json"), resolved, ["nothing"])
    elif lockfile.exists():
        checking = [["composer", "validate", "--no-check-all", "--no-check-publish"]] if site.approach.exact else []
        for command in (*checking, ["composer", "install", *_QUIETLY]):
            site.runner.run(command)
    else:  # A library that commits no lockfile must not gain one.
        _update(site, read_json(site.folder / "composer.json"), lockfile, [])


def link(site: ProjectSite) -> None:
    """Each link also passes for the release that it replaces, which other packages may ask for."""
    manifest, names = read_json(site.folder / "composer.json"), [package.name for package in site.packages]
    earlier = (one.scratch / "resolved.lock" for one in filter(None, (site, site.twin)))
    lockfile = next(filter(Path.exists, (site.folder / "composer.lock", *earlier)), site.folder / "composer.lock")
    wanted = {one.name: f"{_LINKED} as {_stands_for(site, manifest, one)}" for one in site.packages}
    repositories = manifest.get("repositories", [])
    if isinstance(repositories, dict):
        repositories = [entry or {name: False} for name, entry in repositories.items()]
    manifest |= {
        "repositories": [*(_repository(site, package, names) for package in site.packages), *repositories],
        "require": table(manifest, "require") | wanted,
        "require-dev": {name: range for name, range in table(manifest, "require-dev").items() if name not in wanted},
    }
    for name in names if site.throwaway else ():
        if (place := place_of(site.folder, name)).is_relative_to(site.folder):
            remove_tree(place)  # A copy would be taken for up to date.
    _update(site, manifest, lockfile, names)


def proof(site: ProjectSite, package: UpstreamPackage) -> Proof:
    found, copy = installed(site.folder).get(package.name, {}), place_of(site.folder, package.name)
    if table(found, "dist").get("url") != str(package.folder) or not copy.is_dir():
        return Proof.of(package, False, f"vendor has {found.get('version', 'no copy of it')}, and not the upstream's")
    loading = table(found, "autoload")
    paths = [*strings(loading.get("files")), *strings(loading.get("classmap")), *strings(found.get("bin"))]
    paths += [
        path for one in table(loading, "psr-4").values() for path in ([one] if isinstance(one, str) else strings(one))
    ]
    if lacking := [path for path in paths if (package.folder / path).exists() and not (copy / path).exists()]:
        return Proof.of(package, False, f"{INCOMPLETE} {lacking[0]}")
    return Proof.of(package, True, f"vendor has it from {package.folder}")


def _update(site: ProjectSite, manifest: dict[str, Any], lockfile: Path, names: list[str]) -> None:
    """All else stays as `lockfile` has it, unless one of those packages needs another version."""
    copy, lock = site.folder / "composer.poly.json", site.folder / "composer.poly.lock"
    # Symfony Flex would name its record after the copy, find none, and apply every recipe again.
    flex = site.runner.environment.get("SYMFONY_LOCKFILE", "symfony.lock")
    runner = site.runner.with_variables({"COMPOSER": copy.name, "SYMFONY_LOCKFILE": flex})
    manifest = manifest | {"config": table(manifest, "config") | {"lock": True}}
    # With a lockfile, people install. The scripts for an update often rewrite the project's own files.
    is_locked = (site.folder / "composer.lock").exists()
    command = ["composer", "update", *_QUIETLY, *(("--no-install", "--no-scripts") if is_locked else ())]
    with site.files.borrowing(copy, lock):
        copy.write_text(json.dumps({key: value for key, value in manifest.items() if value not in ({}, [])}))
        only = names if lockfile.exists() else []
        if only:
            shutil.copy(lockfile, lock)
        try:
            runner.run([*command, *only])
        except CommandError as error:
            # A project that its own tools need must have a version, which Composer cannot guess on poly's branches.
            versions = _versions_of(site.folder) if "is the root package" in error.said else []
            if not (only or versions):
                raise
            runner = runner.with_variables({"COMPOSER_ROOT_VERSION": versions[0]} if versions else {})
            runner.run([*command, *(["--with-all-dependencies", *only] if only else ())])
        if is_locked:
            runner.run(["composer", "install", *_QUIETLY])
        if lock.exists():
            shutil.copy(lock, site.scratch / "resolved.lock")


def _repository(site: ProjectSite, package: UpstreamPackage, linked: list[str]) -> dict[str, Any]:
    """A copy leaves out what `.gitattributes` keeps from a release."""
    own = read_json(package.folder / "composer.json")
    described = {key: own[key] for key in ("type", "autoload", "bin", "extra", "replace", "provide") if own.get(key)}
    needs = {name: "*" if name in linked else range for name, range in table(own, "require").items()}
    place = {"dist": {"type": "path", "url": str(package.folder)}, "transport-options": {"symlink": not site.throwaway}}
    entry = {**described, **place, "name": package.name, "version": _LINKED} | ({"require": needs} if needs else {})
    return {"type": "package", "package": entry}


def _stands_for(site: ProjectSite, manifest: dict[str, Any], package: UpstreamPackage) -> str:
    """What is locked, even a branch. Else a version in the project's range, which is all that others can share."""
    locked = read_json(site.folder / "composer.lock")
    for entry in (*locked.get("packages", ()), *locked.get("packages-dev", ())):
        if entry["name"] == package.name:
            return str(entry["version"])
    range = (table(manifest, "require") | table(manifest, "require-dev")).get(package.name, "*")
    if branch := re.match(r"dev-[^\s#|@]+", range):
        return branch[0]
    versions = _versions_of(package.folder)
    admitted = (one for one in versions if rules_for("composer").admits(range, one))
    return next(filter(None, (*admitted, floor_of(range), *versions)), "0.0.1")


def _versions_of(folder: Path) -> list[str]:
    """What the package in this folder may be called, the likeliest first."""
    own = read_json(folder / "composer.json")
    aliases = strings(list(table(own, "extra", "branch-alias").values()))
    tag = Git(folder).attempt("describe", "--tags", "--abbrev=0")
    # An alias names a line of releases, and its newest meets the most ranges.
    versions = strings([own.get("version"), tag, *(re.sub(r"(\.x)?-dev$", ".9999", alias) for alias in aliases)])
    return [one for one in versions if looks_like_version(one.removeprefix("v"))]
