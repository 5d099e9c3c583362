"""npm, pnpm and Yarn."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.toolchains.node.clients import LOCKFILES, NPM, PNPM, YARN_BERRY, client_for, workspace_root
from polyharness.toolchains.releasing.base import Refresh, Use
from polyharness.toolchains.releasing.ranges import moved_range
from polyharness.toolchains.releasing.versions import pick
from polyharness.toolchains.shell import Shell

# An override that stayed behind would keep the old version installed, whatever the range says.
_SECTION = re.compile(r'"(?:dependencies|(?:dev|peer|optional)Dependencies|overrides|resolutions)"\s*:\s*\{[^{}]*\}')
_CATALOG = re.compile(r"^catalogs?:.*\n(?:(?:[ \t#].*|\r)?(?:\n|\Z))*", re.MULTILINE)
_QUIETLY = ("--package-lock-only", "--ignore-scripts", "--prefer-online", "--no-audit", "--no-fund")
_RANGE = r"[\^~<>=v]*\s*\d[\w.*+|<>=^~ -]*?"


class Npm:
    def find(self, use: Use, version: str | None, shell: Shell) -> str | None:
        name, shell = use.row.package, shell.at(_top(use))
        client = client_for(shell.folder)
        if client is YARN_BERRY:
            found = json.loads(shell.read(["yarn", "npm", "info", name, "--fields", "versions", "--json"]))["versions"]
        elif client.program == "yarn":
            found = json.loads(shell.read(["yarn", "info", name, "versions", "--json"]))["data"]
        else:
            found = json.loads(shell.read([client.program, "view", name, "versions", "--json", "--prefer-online"]))
        return pick([found] if isinstance(found, str) else found, version)

    def files(self, use: Use) -> Sequence[Path]:
        return [use.manifest, *use.nearby("pnpm-workspace.yaml")]

    def rewrite(self, text: str, path: Path, use: Use, version: str) -> str:
        name = re.escape(use.row.package)
        if path.suffix == ".json":
            sections, entry = _SECTION, rf'("{name}"\s*:\s*"|"npm:{name}@)({_RANGE})(?=")'
        else:
            sections, entry = _CATALOG, rf"""(\s["']?{name}["']?:\s+["']?)({_RANGE})(?=["']|\s*(?:#|$))"""

        def moved(section: re.Match[str]) -> str:
            return re.sub(entry, lambda one: one[1] + moved_range(one[2], version), section[0], flags=re.MULTILINE)

        return sections.sub(moved, text)

    def refreshes(self, use: Use, version: str) -> list[Refresh]:
        top, name = _top(use), use.row.package
        if not any((top / lockfile).exists() for lockfile in LOCKFILES):
            if any(top.glob("bun.lock*")):
                raise PolyError("poly cannot refresh Bun's lockfile.")
            return []
        client = client_for(top)
        if client is NPM:
            return [Refresh(top, ("npm", "install", *_QUIETLY)), Refresh(top, ("npm", "update", name, *_QUIETLY))]
        if client is PNPM:
            return [Refresh(top, ("pnpm", "install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts"))]
        if client is YARN_BERRY:
            return [Refresh(top, ("yarn", "install", "--mode=update-lockfile", "--no-immutable"))]
        return [Refresh(top, ("yarn", "install", "--ignore-scripts", "--non-interactive"))]

    def step_back(self, use: Use, version: str) -> list[Refresh]:
        """The first command writes a range of its own into the lockfile, and the second puts the manifest's back."""
        client, wanted = client_for(_top(use)), f"{use.row.package}@{version}"
        if client is NPM:
            return [Refresh(use.folder, ("npm", "install", wanted, *_QUIETLY)), self.refreshes(use, version)[0]]
        if client is PNPM and not any(use.nearby("pnpm-workspace.yaml")):  # It would edit a catalog too.
            pinning = ("pnpm", "update", wanted, "--lockfile-only", "--ignore-scripts")
            return [Refresh(use.folder, pinning), *self.refreshes(use, version)]
        return []


def _top(use: Use) -> Path:
    has_own_lock = any((use.folder / lockfile).exists() for lockfile in LOCKFILES)
    return use.folder if has_own_lock else workspace_root(use.folder, use.root) or use.folder
