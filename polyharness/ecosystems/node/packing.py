"""From an upstream's folder to the tarball that publishing it would upload."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, write_atomically
from polyharness.ecosystems.base import ProjectSite, UpstreamPackage
from polyharness.ecosystems.borrowing import Borrower, alone_in, ignore, private_folder
from polyharness.ecosystems.manifests import read_json, read_text, table
from polyharness.ecosystems.node.clients import installed_client, workspace_root
from polyharness.ecosystems.node.installing import AS_INSTALLED, ENVIRONMENT, install
from polyharness.ecosystems.node.overrides import requirements
from polyharness.ecosystems.outputs import leaving_no_change
from polyharness.runner.running import Runner
from polyharness.workspace.keeping.inventory import ignored_paths

_BUILD_SCRIPTS = {"prepack", "prepare", "build"}


def pack_all(site: ProjectSite) -> dict[str, Path]:
    """A fresh tarball for each of the site's packages, by name."""
    tarballs: dict[str, Path] = {}
    for package in _upstreams_first(site.packages):
        tarballs[package.name] = _keep(site, package, _make_once(site, package, tarballs))
    return tarballs


def tarball_of(site: ProjectSite, package: UpstreamPackage) -> Path:
    """The one that was linked. Config's own `link` command leaves none, so then the folder is packed now."""
    if linked := _tarballs(site, package):
        return linked[0]
    write_atomically(site.scratch / "to-compare", _pack(site, package))
    return site.scratch / "to-compare"


def scripts_of(folder: Path) -> dict[str, str]:
    return table(read_json(folder / "package.json"), "scripts")


def _upstreams_first(packages: Sequence[UpstreamPackage]) -> list[UpstreamPackage]:
    waiting, ordered = list(packages), []
    while waiting:
        names = {package.name for package in waiting}
        ready = next((one for one in waiting if not requirements(one.folder) & names - {one.name}), waiting[0])
        waiting.remove(ready)
        ordered.append(ready)
    return ordered


def _is_built(package: UpstreamPackage) -> bool:
    """Whether it can be packed only with its own dependencies installed."""
    names_members = '"workspace:' in read_text(package.folder / "package.json")
    return names_members or not _BUILD_SCRIPTS.isdisjoint(scripts_of(package.folder))


def _root(package: UpstreamPackage) -> Path:
    return workspace_root(package.folder, package.checkout) or package.folder


def _build(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> None:
    """Against the links made so far. In a workspace, the upstream's own set-up has seen to those."""
    root, scripts, runner = _root(package), scripts_of(package.folder), _shell_in(site, package)
    siblings = {other.name for other in site.packages if other.checkout == package.checkout}
    needed = {name: tarball for name, tarball in tarballs.items() if name not in siblings}
    if not (root / "node_modules").exists() or (site.throwaway and needed):
        ignore(package.checkout, ENVIRONMENT)
        files = Borrower(package.checkout, private_folder(package.checkout) / "borrowed-to-build.json")
        files.give_back()
        install(replace(site, folder=root, runner=runner.at(root).for_install(), files=files), needed)
    if "build" in scripts and not any("build" in str(scripts.get(name)) for name in ("prepack", "prepare")):
        runner.run([installed_client(runner.at(root)).program, "run", "build"])


def _make_once(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> bytes:
    """A build can take minutes, so all the consumers of these sources share one."""
    is_built = _is_built(package)
    has_siblings = sum(other.checkout == package.checkout for other in site.packages) > 1
    if package.cache is None or (is_built and has_siblings):  # A sibling's build may read this one's output.
        return _make(site, package, tarballs)
    built_with = (sorted(path.name for path in tarballs.values()), sorted(site.runner.variables.items()))
    digest = hashlib.sha256(repr(built_with if is_built else None).encode()).hexdigest()[:16]
    cached = package.cache / f"{_label(package)}.{digest}.tgz"
    with locked(cached.with_suffix(".lock"), quiet=True):
        if not cached.exists():
            write_atomically(cached, _make(site, package, tarballs))
        return cached.read_bytes()


def _make(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> bytes:
    with alone_in(package.checkout):
        if not _is_built(package):
            return _pack(site, package)
        again = partial(_build_again, site, package, tarballs)
        with nullcontext() if site.throwaway else leaving_no_change([package.checkout], again, lock=nullcontext):
            _build(site, package, tarballs)
            return _pack(site, package)


def _build_again(
    site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path], copies: Mapping[Path, Path]
) -> None:
    """With a copy of what is installed, whose links to other folders of the repo are relative."""
    copy = copies[package.checkout]
    for name in (name for name in ignored_paths(package.checkout) if name.endswith("node_modules/")):
        shutil.copytree(package.checkout / name, copy / name, symlinks=True, dirs_exist_ok=True)
    twin = package.within(copy)
    site = replace(site, runner=replace(site.runner, log=copy / ".git/log"))
    _build(site, twin, tarballs)
    _pack(site, twin)


def _pack(site: ProjectSite, package: UpstreamPackage) -> bytes:
    with tempfile.TemporaryDirectory(dir=site.scratch) as out:
        # With nothing installed there yet, the client may have to fetch the version of itself that is asked for.
        runner = _shell_in(site, package) if _is_built(package) else _shell_in(site, package).for_install()
        runner.run([word.format(out=out) for word in installed_client(runner.at(_root(package))).pack])
        for tarball in Path(out).glob("*.tgz"):
            return tarball.read_bytes()
    raise PolyError(f"Packing {package.name} made no tarball.")


def _shell_in(site: ProjectSite, package: UpstreamPackage) -> Runner:
    return site.runner.at(package.folder).with_variables(AS_INSTALLED).with_access(package.access)


def _keep(site: ProjectSite, package: UpstreamPackage, content: bytes) -> Path:
    """Named by its content: clients take a new tarball at an old path for up to date."""
    for old in _tarballs(site, package):
        old.unlink()
    path = site.scratch / f"{_label(package)}.{hashlib.sha256(content).hexdigest()[:16]}.tgz"
    path.write_bytes(content)
    return path


def _label(package: UpstreamPackage) -> str:
    return re.sub(r"[^\w-]", "_", package.name)


def _tarballs(site: ProjectSite, package: UpstreamPackage) -> list[Path]:
    return list(site.scratch.glob(f"{_label(package)}.*.tgz"))
