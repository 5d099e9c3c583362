"""Running a project's client, with tarballs in place of some releases."""

import io
import json
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.manifests import read_json, read_text, read_yaml, table
from polyharness.ecosystems.node.clients import LOCKFILES, NPM, PNPM, YARN_CLASSIC, Client, client_for, installed_client
from polyharness.ecosystems.node.copies import installed_uses
from polyharness.ecosystems.node.overrides import Manifest, edits_since, members, override, replay, without
from polyharness.ecosystems.node.scripts import scripts_of
from polyharness.runner.running import CommandError

ENVIRONMENT = ("node_modules/", "**/.yarn/install-state.gz", "**/.yarn/cache/")
# pnpm installs before a script if it finds the manifests changed, which would undo links and edit the lockfile.
AS_INSTALLED = {"pnpm_config_verify_deps_before_run": "false"}
# Plug'n'Play leaves no copies to check.
KEEPING_LINKS = {"YARN_NODE_LINKER": "node-modules", **AS_INSTALLED}
CACHES = (".cache", ".vite", ".vite-temp", ".tmp")
"""Where tools write inside node_modules."""
_OLD_PEERS, _NO_SCRIPTS = "--legacy-peer-deps", "--ignore-scripts"
_A_SCRIPT_FAILED = re.compile(r"gyp ERR!|ELIFECYCLE|command failed|Command failed")
_SCRIPTS_OWED = "scripts-owed"
_UNREACHABLE = re.compile("git error|ENOTFOUND|ls-remote")
_FROM_GIT = re.compile(r"git[+:@]|github:|https://|[\w.-]+/[\w.-]+(#|$)")
_TOO_LATE = re.compile("ETARGET|ENOVERSIONS")
_WRITTEN_BY_CLIENTS = (
    *("minimumReleaseAgeExclude", "allowBuilds"),
    *("npmMinimalAgeGate", "approvedGitRepositories", "enableScripts", "enableGlobalCache", "compressionLevel"),
)


def install(
    site: ProjectSite, tarballs: dict[str, Path], aliases: Mapping[str, str] | None = None, *, afresh: bool = False
) -> None:
    if afresh:
        for folder in members(site.folder):
            remove_tree(folder / "node_modules")
    with installed(site, tarballs, aliases):
        pass


@contextmanager
def installed(site: ProjectSite, tarballs: dict[str, Path], aliases: Mapping[str, str] | None = None) -> Iterator[None]:
    """Inside, the manifests and the lockfile still name the tarballs, so another install keeps the links."""
    client = installed_client(site.runner)
    edited = [folder / "package.json" for folder in members(site.folder)] if tarballs or site.throwaway else []
    edited += [site.folder / client.settings_file] if client.settings_file else []
    meanwhile: dict[Path, tuple[Manifest, Manifest]] = {}
    lockfiles = [site.folder / name for name in LOCKFILES]
    try:
        with site.files.borrowing(*edited), (site.files.borrowing if tarballs else site.sparing)(*lockfiles):
            written = override(site.runner, client, tarballs, aliases or {}) if tarballs else {}
            settings = _settings(site, client)
            try:
                runner = site.runner.with_variables({**client.variables, **(KEEPING_LINKS if tarballs else {})})
                _install_or_leave_nothing(replace(site, runner=runner), client, tarballs)
                yield
            finally:
                meanwhile = {} if site.throwaway else edits_since(written)
                if meanwhile:  # Whoever added a dependency has probably locked it too.
                    site.files.keep_aside(*lockfiles)
                if client.settings_file and not site.throwaway and _settings(site, client) != settings:
                    site.files.keep_aside(site.folder / client.settings_file)
    finally:
        # An agent may have edited a manifest while it was borrowed.
        for path, (before, after) in meanwhile.items():
            replay(path, before, after)


def run_owed_scripts(site: ProjectSite) -> None:
    """A package's install script may fail only while it has a link in place of the release that it asks for."""
    if not (site.scratch / _SCRIPTS_OWED).exists():
        return
    (site.scratch / _SCRIPTS_OWED).unlink()
    # By name, since npm would also prepare each symlinked copy as if it were a checkout.
    names = sorted({use.name for use in installed_uses(site.folder) if _has_install_script(use.copy)})
    runner, program = site.runner.with_variables(AS_INSTALLED), "pnpm" if client_for(site.folder) is PNPM else "npm"
    try:
        if names:
            runner.run([program, "rebuild", *names])
        runner.run([program, "run", "--if-present", "postinstall"])
    except CommandError:
        if not site.approach.lenient:
            raise
        site.tell("A dependency's install script fails, so that script was skipped.")


def _has_install_script(package: Path) -> bool:
    has_script = not {"preinstall", "install", "postinstall"}.isdisjoint(scripts_of(package))
    return has_script or (package / "binding.gyp").exists()


def can_go_by_date(folder: Path) -> bool:
    return client_for(folder) is NPM and not any((folder / name).exists() for name in LOCKFILES)


def start_from(twin: ProjectSite, site: ProjectSite) -> None:
    """Take over its node_modules, so that the client only has the differences to install.

    pnpm and its like write absolute paths there, and are quick anyway.
    """
    client = client_for(site.folder)
    if client not in (NPM, YARN_CLASSIC) or client is not client_for(twin.folder):
        return
    for source in (folder / "node_modules" for folder in members(twin.folder)):
        target = site.folder / source.relative_to(twin.folder)
        if source.is_dir() and target.parent.is_dir() and not target.exists():
            shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(*CACHES), copy_function=_share)


def _share(source: str, target: str) -> None:
    """A client replaces a package's files, but writes over its own records, whose names start with a dot."""
    (shutil.copy2 if Path(source).name.startswith(".") else os.link)(source, target)


def _settings(site: ProjectSite, client: Client) -> object:
    """Less what the client writes there by itself, so that any difference is somebody's edit."""
    if client.settings_file is None:
        return None
    try:
        settings = read_yaml(site.folder / client.settings_file)
    except PolyError:
        return read_text(site.folder / client.settings_file)
    return {key: value for key, value in settings.items() if key not in _WRITTEN_BY_CLIENTS}


def _install_or_leave_nothing(site: ProjectSite, client: Client, links: Collection[str]) -> None:
    """Half a node_modules would pass for a whole one when a consumer comes to build this package."""
    is_first = not (site.folder / "node_modules").exists()
    try:
        _install_somehow(site, client, links, ())
    except BaseException:
        if is_first:
            remove_tree(site.folder / "node_modules")
        raise


def _install_somehow(site: ProjectSite, client: Client, links: Collection[str], options: tuple[str, ...]) -> None:
    """An experiment goes on as an engineer would, where that hides nothing or its base needs it too."""
    try:
        _run_client(site, client, links, options)
    except CommandError as error:
        scripts = filter(None, (scripts_of(folder).get("prepare") for folder in members(site.folder)))
        is_lenient, is_exact = site.approach.lenient, site.approach.exact
        if not site.throwaway:
            raise
        if any(script in error.said for script in scripts):  # It is one of the steps, where its failure is evidence.
            _edit_manifests(site, lambda manifest: table(manifest, "scripts").pop("prepare", None))
        elif "ERESOLVE" in error.said and _OLD_PEERS not in options and (is_lenient or not is_exact):
            site.tell(f"npm refused its peer dependencies, so it was installed with {_OLD_PEERS}.")
            options += (_OLD_PEERS,)
        elif is_lenient and _UNREACHABLE.search(error.said) and (names := _tools_from_git(site)):
            site.tell(f"It was installed without {', '.join(names)}, since a git host cannot be reached.")
            _edit_manifests(site, lambda manifest: without(manifest, names))
        elif is_lenient and client is NPM and (name := _asked_of_git(site, error.said)):
            site.tell(f"It was installed with an empty package in place of {name}, since a git host cannot be reached.")
            _leave_empty(site, name)
        elif _A_SCRIPT_FAILED.search(error.said) and _NO_SCRIPTS not in options and (is_lenient or links):
            (site.scratch / _SCRIPTS_OWED).touch()
            options += (_NO_SCRIPTS,)
        else:
            raise
        _install_somehow(site, client, links, options)


def _tools_from_git(site: ProjectSite) -> list[str]:
    """Development dependencies, such as a conformance suite."""
    tables = (table(read_json(folder / "package.json"), "devDependencies") for folder in members(site.folder))
    return sorted({name for one in tables for name, spec in one.items() if _FROM_GIT.match(str(spec))})


def _asked_of_git(site: ProjectSite, said: str) -> str | None:
    """A package that only a dependency needs. npm names just its repo, which is usually called the same."""
    found = re.search(r"ls-remote \S*/([\w.-]+?)(\.git)?\s", said)
    return found[1] if found and found[1] not in table(read_json(site.folder / "package.json"), "overrides") else None


def _leave_empty(site: ProjectSite, name: str) -> None:
    manifest, tarball = json.dumps({"name": name, "version": "0.0.0"}).encode(), site.scratch / f"empty-{name}.tgz"
    with tarfile.open(tarball, "w:gz") as archive:
        (entry := tarfile.TarInfo("package/package.json")).size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    root = read_json(site.folder / "package.json")
    root["overrides"] = table(root, "overrides") | {name: f"file:{tarball}"}
    (site.folder / "package.json").write_text(json.dumps(root, indent=2) + "\n")


def _run_client(site: ProjectSite, client: Client, links: Collection[str], options: tuple[str, ...]) -> None:
    approach, is_locked = site.approach, any((site.folder / name).exists() for name in client.lockfiles)
    command = [*(client.install_exactly if approach.exact and is_locked else client.install), *options]
    command += ["--prefer-online"] if client is NPM and approach.fresh else []
    if not (approach.as_of and can_go_by_date(site.folder)):
        site.runner.run(command)
        return
    # Peers were not installed before npm 7, and often cannot be as of those days.
    command += ["--no-package-lock", *([_OLD_PEERS] if approach.as_of.year < 2022 else ())]
    dated = [*command, f"--before={approach.as_of.isoformat()}"]
    try:
        if not approach.fresh:
            site.runner.run(dated)
            return
    except CommandError as error:
        if not _TOO_LATE.search(error.said):
            raise
    # npm exempts nothing from a date. So what is later comes second, and npm leaves the rest as it is.
    manifests = {path: path.read_bytes() for path in (folder / "package.json" for folder in members(site.folder))}
    _edit_manifests(site, lambda manifest: without(manifest, {*links, *approach.fresh}))
    is_dated = site.runner.status([*dated, _NO_SCRIPTS]) == 0
    for path, content in manifests.items():
        path.write_bytes(content)
    site.runner.run(command)
    site.runner.run(["npm", "rebuild", *options])
    site.tell(
        f"Today's versions were installed for {'the new dependencies of its upstreams' if is_dated else 'everything'}."
    )


def _edit_manifests(site: ProjectSite, edit: Callable[[Manifest], object]) -> None:
    for path in (folder / "package.json" for folder in members(site.folder)):
        edit(manifest := read_json(path))
        path.write_text(json.dumps(manifest, indent=2) + "\n")
