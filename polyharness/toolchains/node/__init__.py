"""npm, pnpm and yarn. A link is a packed tarball that overrides every copy of the package.

A linked folder would resolve from its own node_modules, and `npm install --no-save` misses nested users.
"""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from polyharness.files import locked, remove_tree
from polyharness.toolchains.base import Package, Proof, Site, Toolchain
from polyharness.toolchains.borrowing import Borrower, ignore, private_folder
from polyharness.toolchains.manifests import read_json, table
from polyharness.toolchains.node.clients import LOCKFILES, client_for, workspace_root
from polyharness.toolchains.node.copies import holds, installed_copies, overwrite
from polyharness.toolchains.node.overrides import files_to_edit, members, override, requirements

_INSTALL_SCRIPTS = ("postinstall", "prepare")
_BUILD_SCRIPTS = ("prepack", "prepare", "build")


class Node(Toolchain):
    ecosystem = "npm"
    manifests = ("package.json",)
    inputs = (*LOCKFILES, "pnpm-workspace.yaml", ".npmrc", ".yarnrc*")
    environment = ("node_modules/", "**/.yarn/install-state.gz", "**/.yarn/cache/")
    version_command = ("node", "--version")

    def has_members(self, folder: Path) -> bool:
        return workspace_root(folder, folder) is not None

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        # Plug'n'Play leaves no copies to check. pnpm would reinstall before a script, and so undo the links.
        linked = {"YARN_NODE_LINKER": "node-modules", "pnpm_config_verify_deps_before_run": "false"}
        return linked if any(scratch.glob("*.tgz")) else {}

    def install(self, site: Site) -> None:
        had_links = any(site.scratch.glob("*.tgz"))
        for old in site.scratch.glob("*.tgz"):
            old.unlink()
        if site.packages or had_links or not site.own_setup:
            tarballs = _pack_all(site)
            with _alone_in(site.files.checkout):
                _install(site, tarballs, afresh=had_links and not site.packages)

    def refresh(self, site: Site) -> None:
        copies = installed_copies(site.folder) if site.packages else {}
        for name, tarball in _pack_all(site).items():
            for copy in copies.get(name, ()):
                overwrite(copy, tarball)
        if site.throwaway and not site.own_setup:
            for folder in members(site.folder):
                for script in filter(_scripts(folder).__contains__, _INSTALL_SCRIPTS):
                    site.shell.at(folder).run([client_for(site.folder).program, "run", script])

    def installed(self, site: Site) -> set[str]:
        return set(installed_copies(site.folder))

    def test_command(self, folder: Path) -> str | None:
        client = client_for(folder)
        if _has_tests(folder):
            return f"{client.program} test"
        return client.test_members if any(map(_has_tests, members(folder))) else None

    def prove(self, site: Site, *, tested: bool) -> list[Proof]:
        copies = installed_copies(site.folder)
        return [_proof(site, package, copies.get(package.name, [])) for package in site.packages]


def _alone_in(checkout: Path) -> AbstractContextManager[None]:
    """A consumer packs its upstream while that upstream may be installing."""
    return locked(private_folder(checkout) / "node.lock")


def _scripts(folder: Path) -> dict[str, str]:
    return table(read_json(folder / "package.json"), "scripts")


def _has_tests(folder: Path) -> bool:
    return "no test specified" not in str(_scripts(folder).get("test") or "no test specified")


def _install(site: Site, tarballs: dict[str, Path], *, afresh: bool = False) -> None:
    client = client_for(site.folder)
    edited = files_to_edit(site.folder) if tarballs else []
    shell = site.shell.with_variables(Node().variables(site.folder, site.scratch))
    if afresh:
        for folder in members(site.folder):
            remove_tree(folder / "node_modules")
    with site.files.borrowing(*edited, *(site.folder / name for name in LOCKFILES)):
        if tarballs:
            override(site.folder, client, tarballs)
        shell.with_variables(client.variables).run(client.install)


def _pack_all(site: Site) -> dict[str, Path]:
    tarballs: dict[str, Path] = {}
    for package in _upstreams_first(site.packages):
        with _alone_in(package.checkout):
            _build(site, package, tarballs)
            tarballs[package.name] = _pack(site, package)
    return tarballs


def _upstreams_first(packages: Sequence[Package]) -> list[Package]:
    waiting, ordered = list(packages), []
    while waiting:
        names = {package.name for package in waiting}
        ready = next((one for one in waiting if not requirements(one.folder) & names - {one.name}), waiting[0])
        waiting.remove(ready)
        ordered.append(ready)
    return ordered


def _build(site: Site, package: Package, tarballs: dict[str, Path]) -> None:
    """A package that is compiled needs its own dependencies, and is compiled against the other links."""
    root = workspace_root(package.folder, package.checkout) or package.folder
    scripts = [script for script in _BUILD_SCRIPTS if script in _scripts(package.folder)]
    if not scripts and "workspace:" not in json.dumps(read_json(package.folder / "package.json")):
        return
    siblings = {other.name for other in site.packages if other.checkout == package.checkout}
    needed = {name: tarball for name, tarball in tarballs.items() if name not in siblings}
    if not (root / "node_modules").exists() or (site.throwaway and needed):
        ignore(package.checkout, Node.environment)
        files = Borrower(package.checkout, private_folder(package.checkout) / "borrowed-to-build.json")
        files.give_back()
        _install(replace(site, folder=root, shell=site.shell.at(root), files=files), needed)
    if scripts == ["build"] or scripts == ["prepare", "build"]:
        site.shell.at(package.folder).run([client_for(root).program, "run", "build"])


def _pack(site: Site, package: Package) -> Path:
    """Named by its content: clients take a new tarball at an old path for up to date."""
    root = workspace_root(package.folder, package.checkout) or package.folder
    with tempfile.TemporaryDirectory(dir=site.scratch) as out:
        site.shell.at(package.folder).run(client_for(root).pack(Path(out)))
        packed = next(Path(out).glob("*.tgz"))
        digest = hashlib.sha256(packed.read_bytes()).hexdigest()[:16]
        for old in _tarballs(site, package):
            old.unlink()
        return packed.replace(site.scratch / f"{_label(package)}.{digest}.tgz")


def _label(package: Package) -> str:
    return re.sub(r"[^\w-]", "_", package.name)


def _tarballs(site: Site, package: Package) -> list[Path]:
    return list(site.scratch.glob(f"{_label(package)}.*.tgz"))


def _proof(site: Site, package: Package, copies: list[Path]) -> Proof:
    if not copies:
        return Proof.of(package, False, "it is not installed")
    # Config's own `link` command leaves no tarball to compare with.
    tarball = next(iter(_tarballs(site, package)), None) or _pack(site, package)
    if others := [copy for copy in copies if copy != package.folder.resolve() and not holds(copy, tarball)]:
        return Proof.of(package, False, f"{os.path.relpath(others[0], site.folder)} holds other code")
    return Proof.of(package, True, f"every copy that Node resolves ({len(copies)}) has the content of {package.folder}")
