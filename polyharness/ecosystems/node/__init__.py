"""npm, pnpm, Yarn and Bun. A link is a packed tarball that overrides every copy of the package.

A linked folder would resolve from its own node_modules, and `npm install --no-save` misses nested users.
"""

import os
import shlex
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from polyharness.ecosystems.base import Ecosystem, ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.borrowing import alone_in
from polyharness.ecosystems.node import results
from polyharness.ecosystems.node.clients import LOCKFILES, client_for, workspace_root
from polyharness.ecosystems.node.copies import holds, installed_copies, overwrite
from polyharness.ecosystems.node.installing import AS_INSTALLED, ENVIRONMENT, KEEPING_LINKS, install, installed
from polyharness.ecosystems.node.overrides import essentials, members
from polyharness.ecosystems.node.packing import pack_all, scripts_of, tarball_of
from polyharness.ecosystems.node.releases import NodeReleases
from polyharness.ecosystems.tally import Tally

_INSTALL_SCRIPTS = ("postinstall", "prepare")


class Node(Ecosystem):
    name = "npm"
    releases = NodeReleases()
    manifests = ("package.json",)
    inputs = ("pnpm-workspace.yaml", ".npmrc", ".yarnrc*", "bunfig.toml")
    lockfiles = LOCKFILES
    scripts = (".yarn/*", ".pnpmfile.*")
    programs = ("node_modules", "node_modules/.bin", "node_modules/.bin/*")
    trimmed = ("package.json", "package-lock.json")
    environment = ENVIRONMENT
    patchable = "node_modules"
    version_command = ("node", "--version")

    def has_members(self, folder: Path) -> bool:
        return workspace_root(folder, folder) is not None

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        return KEEPING_LINKS if any(scratch.glob("*.tgz")) else {}

    def install(self, site: ProjectSite) -> None:
        had_links = any(site.scratch.glob("*.tgz"))
        for old in site.scratch.glob("*.tgz"):
            old.unlink()
        if site.packages or had_links or not site.own_setup:
            tarballs = pack_all(site)
            with alone_in(site.files.checkout):
                install(site, tarballs, afresh=had_links and not site.packages)

    def holding_links(self, site: ProjectSite) -> AbstractContextManager[None]:
        return installed(site, {package.name: tarball_of(site, package) for package in site.packages})

    def refresh(self, site: ProjectSite) -> None:
        copies = installed_copies(site.folder) if site.packages else {}
        for name, tarball in pack_all(site).items():
            for copy in copies.get(name, ()):
                overwrite(copy, tarball)
        if site.throwaway and not site.own_setup:
            for folder in members(site.folder):
                for script in filter(scripts_of(folder).__contains__, _INSTALL_SCRIPTS):
                    runner = site.runner.at(folder).with_variables(AS_INSTALLED)
                    runner.run([client_for(site.folder).program, "run", script])

    def essentials(self, text: bytes, linked: Collection[str]) -> bytes:
        return essentials(text, linked)

    def installed(self, site: ProjectSite) -> set[str]:
        return set(installed_copies(site.folder))

    def test_command(self, folder: Path, inner: Sequence[Path]) -> str | None:
        client = client_for(folder)
        if _has_tests(folder):
            return client.test
        tested = [str(member.relative_to(folder)) for member in members(folder) if _has_tests(member)]
        return (client.test_members or _in_each(tested, client.test)) if tested else None

    def watch(self, site: ProjectSite) -> dict[str, str]:
        return AS_INSTALLED

    def before_arguments(self, command: str) -> str:
        return "-- " if command.startswith("npm ") and " -- " not in command else ""

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return results.read_results(output)

    def stopped_early(self, output: str) -> bool:
        return results.stopped_early(output)

    def ends_in_failures(self, output: str) -> bool:
        return results.ends_in_failures(output)

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        copies = installed_copies(site.folder)
        return [_proof(site, package, copies.get(package.name, [])) for package in site.packages]


def _has_tests(folder: Path) -> bool:
    return "no test specified" not in str(scripts_of(folder).get("test") or "no test specified")


def _in_each(folders: list[str], command: str) -> str:
    """A function, so that arguments can follow it. Each output gets a heading, as a client would give it."""
    loop = f'for d in {shlex.join(folders)}; do echo "> $d"; (cd "./$d" && {command} "$@") || s=1; done'
    return f"each() {{ s=0; {loop}; return $s; }}; each"


def _proof(site: ProjectSite, package: UpstreamPackage, copies: list[Path]) -> Proof:
    if not copies:
        return Proof.of(package, False, "it is not installed")
    tarball = tarball_of(site, package)
    if others := [copy for copy in copies if copy != package.folder.resolve() and not holds(copy, tarball)]:
        return Proof.of(package, False, f"{os.path.relpath(others[0], site.folder)} holds other code")
    return Proof.of(package, True, f"every copy that Node resolves ({len(copies)}) has the content of {package.folder}")
