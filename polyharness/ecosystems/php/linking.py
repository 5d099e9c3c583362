"""Installing with a copy of the manifest in which each upstream comes from its folder."""

import json
import shutil
from pathlib import Path
from typing import Any

from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import INCOMPLETE, ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.manifests import read_json, strings, table
from polyharness.ecosystems.ranges import floor_of
from polyharness.git import Git
from polyharness.runner.running import CommandError
from polyharness_graph.versions.rules import looks_like_version

_LINKED = "dev-poly"
_QUIETLY = ("--no-interaction", "--no-progress")


def installed(folder: Path) -> dict[str, dict[str, Any]]:
    return {one["name"]: one for one in read_json(folder / "vendor/composer/installed.json").get("packages", ())}


def install_releases(site: ProjectSite) -> None:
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
        remove_tree(site.folder / "vendor" / name)  # A copy would be taken for up to date.
    _update(site, manifest, lockfile, names)


def proof(site: ProjectSite, package: UpstreamPackage) -> Proof:
    found, copy = installed(site.folder).get(package.name, {}), site.folder / "vendor" / package.name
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
    runner, command = site.runner.with_variables({"COMPOSER": copy.name}), ["composer", "update", *_QUIETLY]
    with site.files.borrowing(copy, lock):
        copy.write_text(json.dumps({key: value for key, value in manifest.items() if value not in ({}, [])}))
        only = names if lockfile.exists() else []
        if only:
            shutil.copy(lockfile, lock)
        try:
            runner.run([*command, *only])
        except CommandError:
            if not only:
                raise
            runner.run([*command, "--with-all-dependencies", *only])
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
    locked = read_json(site.folder / "composer.lock")
    entries = (*locked.get("packages", ()), *locked.get("packages-dev", ()))
    versions = [
        *(one["version"] for one in entries if one["name"] == package.name),
        read_json(package.folder / "composer.json").get("version"),
        Git(package.checkout).attempt("describe", "--tags", "--abbrev=0"),
        floor_of((table(manifest, "require") | table(manifest, "require-dev")).get(package.name, "")),
    ]
    return next((one for one in versions if one and looks_like_version(one.removeprefix("v"))), "0.0.1")
