"""Running a project's client, with tarballs in place of some releases."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polyharness.files import remove_tree
from polyharness.toolchains.base import Site
from polyharness.toolchains.node.clients import LOCKFILES, client_for
from polyharness.toolchains.node.overrides import Manifest, edits_since, files_to_edit, members, override, replay

ENVIRONMENT = ("node_modules/", "**/.yarn/install-state.gz", "**/.yarn/cache/")
# Plug'n'Play leaves no copies to check. pnpm can be set to reinstall before a script, which would undo the links.
KEEPING_LINKS = {"YARN_NODE_LINKER": "node-modules", "pnpm_config_verify_deps_before_run": "false"}


def install(site: Site, tarballs: dict[str, Path], *, afresh: bool = False) -> None:
    if afresh:
        for folder in members(site.folder):
            remove_tree(folder / "node_modules")
    with installed(site, tarballs):
        pass


@contextmanager
def installed(site: Site, tarballs: dict[str, Path]) -> Iterator[None]:
    """Inside, the manifests and the lockfile still name the tarballs, so another install keeps the links."""
    client = client_for(site.folder)
    edited = files_to_edit(site.folder) if tarballs else []
    meanwhile: dict[Path, tuple[Manifest, Manifest]] = {}
    try:
        with site.files.borrowing(*edited, *(site.folder / name for name in LOCKFILES)):
            written = override(site.folder, client, tarballs) if tarballs else {}
            try:
                shell = site.shell.with_variables({**client.variables, **(KEEPING_LINKS if tarballs else {})})
                shell.run(client.install)
                yield
            finally:
                meanwhile = {} if site.throwaway else edits_since(written)
    finally:
        # An agent may have edited a manifest while it was borrowed.
        for path, (before, after) in meanwhile.items():
            replay(path, before, after)
