"""Running a project's client, with tarballs in place of some releases."""

from contextlib import AbstractContextManager
from pathlib import Path

from polyharness.files import locked, remove_tree
from polyharness.toolchains.base import Site
from polyharness.toolchains.borrowing import private_folder
from polyharness.toolchains.node.clients import LOCKFILES, client_for
from polyharness.toolchains.node.overrides import files_to_edit, members, override

ENVIRONMENT = ("node_modules/", "**/.yarn/install-state.gz", "**/.yarn/cache/")
# Plug'n'Play leaves no copies to check. pnpm can be set to reinstall before a script, which would undo the links.
KEEPING_LINKS = {"YARN_NODE_LINKER": "node-modules", "pnpm_config_verify_deps_before_run": "false"}


def alone_in(checkout: Path) -> AbstractContextManager[None]:
    """A consumer packs its upstream while that upstream may be installing."""
    return locked(private_folder(checkout) / "node.lock")


def install(site: Site, tarballs: dict[str, Path], *, afresh: bool = False) -> None:
    client = client_for(site.folder)
    edited = files_to_edit(site.folder) if tarballs else []
    if afresh:
        for folder in members(site.folder):
            remove_tree(folder / "node_modules")
    with site.files.borrowing(*edited, *(site.folder / name for name in LOCKFILES)):
        if tarballs:
            override(site.folder, client, tarballs)
        site.shell.with_variables({**client.variables, **(KEEPING_LINKS if tarballs else {})}).run(client.install)
