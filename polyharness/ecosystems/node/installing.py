"""Running a project's client, with tarballs in place of some releases."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.manifests import read_text, read_yaml
from polyharness.ecosystems.node.clients import LOCKFILES, Client, installed_client
from polyharness.ecosystems.node.overrides import Manifest, edits_since, members, override, replay
from polyharness.runner.running import Runner

ENVIRONMENT = ("node_modules/", "**/.yarn/install-state.gz", "**/.yarn/cache/")
# pnpm installs before a script if it finds the manifests changed, which would undo links and edit the lockfile.
AS_INSTALLED = {"pnpm_config_verify_deps_before_run": "false"}
# Plug'n'Play leaves no copies to check.
KEEPING_LINKS = {"YARN_NODE_LINKER": "node-modules", **AS_INSTALLED}
_WRITTEN_BY_CLIENTS = (
    *("minimumReleaseAgeExclude", "allowBuilds"),
    *("npmMinimalAgeGate", "approvedGitRepositories", "enableScripts", "enableGlobalCache", "compressionLevel"),
)


def install(site: ProjectSite, tarballs: dict[str, Path], *, afresh: bool = False) -> None:
    if afresh:
        for folder in members(site.folder):
            remove_tree(folder / "node_modules")
    with installed(site, tarballs):
        pass


@contextmanager
def installed(site: ProjectSite, tarballs: dict[str, Path]) -> Iterator[None]:
    """Inside, the manifests and the lockfile still name the tarballs, so another install keeps the links."""
    client = installed_client(site.runner)
    edited = [folder / "package.json" for folder in members(site.folder)] if tarballs else []
    edited += [site.folder / client.settings_file] if client.settings_file else []
    meanwhile: dict[Path, tuple[Manifest, Manifest]] = {}
    lockfiles = [site.folder / name for name in LOCKFILES]
    try:
        with site.files.borrowing(*edited), (site.files.borrowing if tarballs else site.sparing)(*lockfiles):
            written = override(site.runner, client, tarballs) if tarballs else {}
            settings = _settings(site, client)
            try:
                runner = site.runner.with_variables({**client.variables, **(KEEPING_LINKS if tarballs else {})})
                _install_or_leave_nothing(runner, client)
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


def _settings(site: ProjectSite, client: Client) -> object:
    """Less what the client writes there by itself, so that any difference is somebody's edit."""
    if client.settings_file is None:
        return None
    try:
        settings = read_yaml(site.folder / client.settings_file)
    except PolyError:
        return read_text(site.folder / client.settings_file)
    return {key: value for key, value in settings.items() if key not in _WRITTEN_BY_CLIENTS}


def _install_or_leave_nothing(runner: Runner, client: Client) -> None:
    """Half a node_modules would pass for a whole one when a consumer comes to build this package."""
    is_first = not (runner.folder / "node_modules").exists()
    try:
        runner.run(client.install)
    except BaseException:
        if is_first:
            remove_tree(runner.folder / "node_modules")
        raise
