"""Running a project's client, with tarballs in place of some releases."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polyharness.files import remove_tree
from polyharness.toolchains.base import Site
from polyharness.toolchains.node.clients import LOCKFILES, Client, installed_client
from polyharness.toolchains.node.overrides import Manifest, edits_since, members, override, replay
from polyharness.toolchains.shell import Shell

ENVIRONMENT = ("node_modules/", "**/.yarn/install-state.gz", "**/.yarn/cache/")
# pnpm installs before a script if it finds the manifests changed, which would undo links and edit the lockfile.
AS_INSTALLED = {"pnpm_config_verify_deps_before_run": "false"}
# Plug'n'Play leaves no copies to check.
KEEPING_LINKS = {"YARN_NODE_LINKER": "node-modules", **AS_INSTALLED}


def install(site: Site, tarballs: dict[str, Path], *, afresh: bool = False) -> None:
    if afresh:
        for folder in members(site.folder):
            remove_tree(folder / "node_modules")
    with installed(site, tarballs):
        pass


@contextmanager
def installed(site: Site, tarballs: dict[str, Path]) -> Iterator[None]:
    """Inside, the manifests and the lockfile still name the tarballs, so another install keeps the links."""
    client = installed_client(site.shell)
    edited = [folder / "package.json" for folder in members(site.folder)] if tarballs else []
    edited += [site.folder / client.settings_file] if client.settings_file else []
    meanwhile: dict[Path, tuple[Manifest, Manifest]] = {}
    try:
        with site.files.borrowing(*edited, *(site.folder / name for name in LOCKFILES)):
            written = override(site.shell, client, tarballs) if tarballs else {}
            try:
                shell = site.shell.with_variables({**client.variables, **(KEEPING_LINKS if tarballs else {})})
                _install_or_leave_nothing(shell, client)
                yield
            finally:
                meanwhile = {} if site.throwaway else edits_since(written)
    finally:
        # An agent may have edited a manifest while it was borrowed.
        for path, (before, after) in meanwhile.items():
            replay(path, before, after)


def _install_or_leave_nothing(shell: Shell, client: Client) -> None:
    """Half a node_modules would pass for a whole one when a consumer comes to build this package."""
    is_first = not (shell.folder / "node_modules").exists()
    try:
        shell.run(client.install)
    except BaseException:
        if is_first:
            remove_tree(shell.folder / "node_modules")
        raise
