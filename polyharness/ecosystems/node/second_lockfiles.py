"""Some projects commit the lockfiles of two package managers, and people install from both."""

from collections.abc import Sequence
from pathlib import Path

from polyharness.ecosystems.manifests import read_json, read_text, table
from polyharness.ecosystems.node.clients import NPM, PNPM, client_choice, client_for
from polyharness.ecosystems.releases import Refresh


def refreshes(top: Path, npm_options: Sequence[str], *, raising: str | None = None) -> list[Refresh]:
    """For those that the project's own client does not write. `raising` is an indirect dependency to update too.

    A lockfile is a leftover if package.json names another client, or asks for a package that it lacks.
    """
    client, manifest, found = client_for(top), read_json(top / "package.json"), []
    if client is NPM or client_choice(top)[2] == "package.json":
        return []
    asked = {name for key in ("dependencies", "devDependencies") for name in table(manifest, key)}
    if any(asked <= _names_in(read_json(top / name)) for name in NPM.lockfiles if (top / name).exists()):
        # Its peers may conflict, since the other client does not mind that.
        command = ("npm", *(("update", raising) if raising else ("install",)), "--force", *npm_options)
        found.append(Refresh(top, command, layer=1, spares=(top / "yarn.lock",)))
    yarns = read_text(top / "yarn.lock")
    if client is PNPM and not raising and "# yarn lockfile v1" in yarns and all(f"{name}@" in yarns for name in asked):
        found.append(Refresh(top, ("yarn", "install", "--ignore-scripts", "--non-interactive"), layer=1))
    return found


def _names_in(lock: dict[str, object]) -> set[str]:
    return {place.removeprefix("node_modules/") for place in (*table(lock, "packages"), *table(lock, "dependencies"))}
