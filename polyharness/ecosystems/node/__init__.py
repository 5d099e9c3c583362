"""npm, pnpm, Yarn and Bun. A link is a packed tarball that overrides every copy which its release would replace.

A linked folder would resolve from its own node_modules, and `npm install --no-save` misses nested users.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from polyharness.base.files import remove_tree
from polyharness.base.text import listed
from polyharness.ecosystems.base import INCOMPLETE, NATIVE, Choice, Ecosystem, ProjectSite, Proof, Step, UpstreamPackage
from polyharness.ecosystems.borrowing import alone_in
from polyharness.ecosystems.manifests import read_json, read_text
from polyharness.ecosystems.node import outliers, results
from polyharness.ecosystems.node.clients import LOCKFILES, client_for, workspace_root
from polyharness.ecosystems.node.copies import MARK, Use, holds, installed_uses, missing_entry_point, overwrite
from polyharness.ecosystems.node.installing import (
    AS_INSTALLED,
    CACHES,
    ENVIRONMENT,
    KEEPING_LINKS,
    can_go_by_date,
    install,
    installed,
    run_owed_scripts,
    start_from,
)
from polyharness.ecosystems.node.lock_users import needed_only_by
from polyharness.ecosystems.node.overrides import essentials, members
from polyharness.ecosystems.node.packing import pack_all, tarball_of
from polyharness.ecosystems.node.programs import Programs, other_nodes
from polyharness.ecosystems.node.release_tools import release_tool
from polyharness.ecosystems.node.releases import NodeReleases
from polyharness.ecosystems.node.scripts import linters_of, scripts_of, steps_in
from polyharness.ecosystems.node.serving import start_in
from polyharness.ecosystems.release_tools import ReleaseTool
from polyharness.ecosystems.tally import Tally
from polyharness.ecosystems.tools import with_path
from polyharness.ecosystems.usual_tests import UsualTests


class Node(Ecosystem):
    name = "npm"
    releases = NodeReleases()
    manifests = ("package.json",)
    inputs = ("pnpm-workspace.yaml", ".npmrc", ".yarnrc*", "bunfig.toml", ".nvmrc", ".node-version")
    lockfiles = LOCKFILES
    scripts = (".yarn/*", ".pnpmfile.*")
    programs = ("node_modules", "node_modules/.bin", "node_modules/.bin/*")
    trimmed = ("package.json", "package-lock.json")
    environment = ENVIRONMENT
    patchable = "node_modules"
    version_command = ("node", "--version")
    tools = ("npm", "pnpm", "yarn", "bun")
    usual_tests = (UsualTests([f"{tool} {how}" for tool in tools for how in ("test", "run test")]),)
    languages = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro", ".coffee")

    def release_tool(self, root: Path, folder: Path) -> ReleaseTool | None:
        return release_tool(root, folder)

    def versions_by_tag(self, read: Callable[[str], str]) -> bool:
        """It has no version, or one that only holds its place."""
        return not re.search(r'"version"\s*:\s*"(?!0\.0\.0[-"])', read("package.json"))

    def has_members(self, folder: Path) -> bool:
        return workspace_root(folder, folder) is not None

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        return KEEPING_LINKS if any(scratch.glob("*.tgz")) else {}

    def path(self, folder: Path, scratch: Path) -> list[Path]:
        return list(map(Path, read_text(scratch / "path").splitlines()))

    def install(self, site: ProjectSite) -> None:
        had_links = any(site.scratch.glob("*.tgz"))
        for old in site.scratch.glob("*.tgz"):
            old.unlink()
        if not (site.packages or had_links or not site.own_setup):
            return
        site = _equipped(site)
        tarballs = pack_all(site)
        with alone_in(site.files.checkout):
            if site.twin:
                start_from(site.twin, site)
            outliers.take_back(site, (site.twin or site).scratch)
            aliases = outliers.aliases_in((site.twin or site).scratch) if tarballs else {}
            install(site, tarballs, aliases, afresh=had_links and not site.packages)
            _settle(site, tarballs, aliases, overwriting=site.twin is not None)
            run_owed_scripts(site)
        _mark_as_current(site)

    @contextmanager
    def holding_links(self, site: ProjectSite) -> Iterator[None]:
        tarballs = {package.name: tarball_of(site, package) for package in site.packages}
        outliers.take_back(site, site.scratch)
        with installed(site, tarballs, aliases := outliers.aliases_in(site.scratch)):
            yield
        _settle(site, tarballs, aliases, overwriting=False)
        _mark_as_current(site)

    def refresh(self, site: ProjectSite) -> None:
        site = _equipped(site) if self.path(site.folder, site.scratch) else site
        outliers.take_back(site, site.scratch)
        _settle(site, pack_all(site), outliers.aliases_in(site.scratch), overwriting=True)
        for folder in members(site.folder) if site.throwaway else ():
            for cache in CACHES:
                remove_tree(folder / "node_modules" / cache)
            if "postinstall" in scripts_of(folder) and not site.own_setup:
                runner = site.runner.at(folder).with_variables(AS_INSTALLED)
                runner.run([client_for(site.folder).program, "run", "postinstall"])
        _mark_as_current(site)

    def essentials(self, text: bytes, linked: Collection[str]) -> bytes:
        return essentials(text, linked)

    def installed(self, site: ProjectSite) -> set[str]:
        return {use.name for use in installed_uses(site.folder, without=linters_of(site.folder))}

    def only_for_linters(self, lockfile: Path) -> set[str]:
        is_npms = lockfile.suffix == ".json"
        return needed_only_by(read_json(lockfile), linters_of(lockfile.parent)) if is_npms else set()

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        return [site.folder / name for name in read_json(site.scratch / "marks.json").get(package.name, ())]

    def choices(self, site: ProjectSite) -> list[Choice]:
        choices = (
            []
            if site.own_setup
            else Programs(site.runner, site.files.checkout, site.approach.runtimes_skipped).choices()
        )
        if choices and site.approach.as_of and can_go_by_date(site.folder):
            choices.append(Choice(f"dependencies as of {site.approach.as_of:%Y-%m-%d}", "it has no lockfile"))
        return choices

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        return start_in(folder, surely=surely)

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        return steps_in(site.folder, site.files.checkout, client_for(site.folder))

    def runs(self, folder: Path) -> Collection[str]:
        return (*self.languages, *(NATIVE if (folder / "binding.gyp").exists() else ()))

    def runtimes(self) -> list[Path]:
        return other_nodes()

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
        uses = installed_uses(site.folder)
        return [_proof(site, package, [use for use in uses if use.name == package.name]) for package in site.packages]


def _equipped(site: ProjectSite) -> ProjectSite:
    """What was chosen before is taken off the PATH first, or it would pass for the machine's own."""
    before, path = read_text(site.scratch / "path").splitlines(), site.runner.environment.get("PATH", os.defpath)
    runner = site.runner.with_variables(
        {"PATH": os.pathsep.join(one for one in path.split(os.pathsep) if one not in before)}
    )
    folders = Programs(runner, site.files.checkout, site.approach.runtimes_skipped).folders(site)
    (site.scratch / "path").write_text("\n".join(map(str, folders)))
    return replace(site, runner=with_path(runner, folders))


def _settle(site: ProjectSite, tarballs: dict[str, Path], aliases: dict[str, str], *, overwriting: bool) -> None:
    """Bring the linked copies up to date, give the outliers their releases, and mark the copies."""
    if not tarballs:
        return
    uses = [use for use in installed_uses(site.folder) if use.name in tarballs]
    wanted = outliers.among(site, uses)
    if missing := {outliers.alias_of(spec): spec for spec in wanted.values()}.items() - aliases.items():
        install(site, tarballs, aliases | dict(missing))
        _settle(site, tarballs, aliases | dict(missing), overwriting=overwriting)
        return
    for copy, name in {use.copy: use.name for use in uses if overwriting}.items():
        overwrite(copy, tarballs[name])
    outliers.give_releases(site, wanted, aliases)
    marks: dict[str, list[str]] = {}
    for use in (use for use in uses if use not in wanted and "node_modules" in use.copy.parts):
        (use.copy / MARK).touch()
        marks.setdefault(use.name, []).append(os.path.relpath(use.way / MARK, site.folder.resolve()))
    (site.scratch / "marks.json").write_text(json.dumps(marks))


def _mark_as_current(site: ProjectSite) -> None:
    """A Makefile installs again, and so undoes the links, if it finds the manifest newer than what is installed."""
    for name in ("node_modules/.package-lock.json", "node_modules/.yarn-integrity", "node_modules"):
        with suppress(FileNotFoundError):
            os.utime(site.folder / name)


def _proof(site: ProjectSite, package: UpstreamPackage, uses: list[Use]) -> Proof:
    if not uses:
        return Proof.of(package, False, "it is not installed")
    tarball, kept = tarball_of(site, package), outliers.among(site, uses)
    copies = {use.copy for use in uses if use not in kept}
    if missing := missing_entry_point(tarball):
        return Proof.of(package, False, f"{INCOMPLETE} {missing}, which is one of its entry points")
    if others := sorted(copy for copy in copies if copy != package.folder.resolve() and not holds(copy, tarball)):
        return Proof.of(package, False, f"{os.path.relpath(others[0], site.folder)} is not the upstream's code")
    users = sorted({str(read_json(use.user / "package.json").get("name")) for use in kept})
    linked = f"every copy that Node resolves ({len(copies)}) has the content of {package.folder}" if copies else None
    released = f"the released version stays in {listed(users, 3)}, whose range excludes this version" if users else None
    return Proof.of(package, True, "; ".join(filter(None, (linked, released))))
