"""Editing a project's manifests so that its client installs tarballs in place of releases."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_json, read_text, strings, table
from polyharness.ecosystems.node.clients import BUN, NPM, PNPM, Client, pnpm_settings
from polyharness.runner.running import Runner

Manifest = dict[str, Any]

_TARBALL = re.compile(r"\.[0-9a-f]{16}\.tgz$")
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_OVERRIDDEN = ("dependencies", "devDependencies", "optionalDependencies")


def members(root: Path) -> list[Path]:
    """The root, and the packages of its workspace."""
    declared = read_json(root / "package.json").get("workspaces") or pnpm_settings(root).get("packages")
    patterns = [
        one.removeprefix("./") for one in strings(declared.get("packages") if isinstance(declared, dict) else declared)
    ]
    left_out = {folder for pattern in patterns if pattern.startswith("!") for folder in _matching(root, pattern[1:])}
    found = {folder for pattern in patterns if not pattern.startswith("!") for folder in _matching(root, pattern)}
    return [root, *sorted(found - left_out - {root})]


def requirements(folder: Path, *, dev: bool = True) -> set[str]:
    return required_by(read_json(folder / "package.json"), dev=dev)


def required_by(manifest: Manifest, *, dev: bool) -> set[str]:
    return {name for section in _SECTIONS if dev or section != "devDependencies" for name in table(manifest, section)}


def override(
    runner: Runner, client: Client, tarballs: dict[str, Path], aliases: Mapping[str, str]
) -> dict[Path, Manifest]:
    """An override alone is refused by npm, and ignored by yarn 1, for a direct dependency. So both are set."""
    root, specs = runner.folder, {name: f"file:{tarball}" for name, tarball in tarballs.items()}
    written = {}
    for folder in members(root):
        manifest = read_json(folder / "package.json")
        for section in (table(manifest, name) for name in _SECTIONS if client is NPM or name != "peerDependencies"):
            section.update({key: specs[name] for key in section if (name := _real_name(key, section[key])) in specs})
        if folder == root:
            _add_overrides(runner, manifest, client, specs)
            manifest |= {"devDependencies": {**table(manifest, "devDependencies"), **aliases}} if aliases else {}
        (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        written[folder / "package.json"] = manifest
    return written


def without(manifest: Manifest, names: Collection[str]) -> None:
    for section in (table(manifest, name) for name in (*_SECTIONS, "overrides")):
        for name in section.keys() & names:
            del section[name]


def edits_since(written: dict[Path, Manifest]) -> dict[Path, tuple[Manifest, Manifest]]:
    """Each manifest that no longer says what was written, as it was and as it is."""
    edits = {}
    for path, before in written.items():
        with suppress(PolyError):
            if (after := read_json(path)) and _merged(before, before, after) != before:
                edits[path] = before, after
    return edits


def replay(path: Path, before: Manifest, after: Manifest) -> None:
    """Make in the manifest at `path` the edit that led from `before` to `after`."""
    own = read_json(path)
    if (merged := _merged(own, before, after)) != own:
        indent = re.search(r"^[ \t]+", read_text(path), re.MULTILINE)
        path.write_text(json.dumps(merged, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n")


def _merged(own: Manifest, before: Manifest, after: Manifest) -> Manifest:
    merged = {key: value for key, value in own.items() if key in after or key not in before}
    for key, value in after.items():
        is_link = isinstance(value, str) and _TARBALL.search(value)  # A client may respell its path.
        if not is_link and (key not in before or before[key] != value):
            if not isinstance(value, dict):
                merged[key] = value
            elif (inner := _merged(table(own, key), table(before, key), value)) or key in own:
                merged[key] = inner
    return merged


def _add_overrides(runner: Runner, manifest: Manifest, client: Client, specs: dict[str, str]) -> None:
    if client is not PNPM:
        # Bun reads Yarn's key too, but only where npm's is missing.
        is_like_npm = client is NPM or (client is BUN and ("overrides" in manifest or "resolutions" not in manifest))
        key = "overrides" if is_like_npm else "resolutions"
        manifest[key] = _overriding(table(manifest, key), specs)
        return
    settings, in_manifest = pnpm_settings(runner.folder), table(manifest, "pnpm", "overrides")
    if client.version(runner) < (11,) and (in_manifest or not settings.get("overrides")):
        manifest["pnpm"] = table(manifest, "pnpm") | {"overrides": _overriding(in_manifest, specs)}
    else:
        settings["overrides"] = _overriding(table(settings, "overrides"), specs)
        (runner.folder / "pnpm-workspace.yaml").write_text(json.dumps(settings, default=str))  # JSON is YAML too.


def _overriding(own: Manifest, specs: dict[str, str]) -> Manifest:
    """The project's narrower rules for a package, such as `ui@1`, `app>ui` and `**/ui`, would win over the link."""
    targets = {key: re.search(r"(?:^|[>/])((?:@[^/>@]+/)?[^/>@]+)(?:@[<>]?[^/>]*)?$", key) for key in own}
    return {key: own[key] for key, target in targets.items() if not (target and target[1] in specs)} | specs


def _real_name(key: str, spec: object) -> str:
    """`"alias": "npm:@scope/name@^1"` installs `@scope/name`."""
    if isinstance(spec, str) and spec.startswith("npm:"):
        target = spec[4:5] + spec[5:].partition("@")[0]
        return key if target[:1] in "^~<>=*0123456789" else target
    return key


def _matching(root: Path, pattern: str) -> list[Path]:
    if pattern.startswith("/"):
        return []
    manifests = root.glob(f"{pattern.rstrip('/') or '.'}/package.json")
    return [path.parent for path in manifests if not {"node_modules", ".."} & set(path.relative_to(root).parts)]


def essentials(text: bytes, linked: Collection[str]) -> bytes:
    """Without the package's own version, and without its ranges for `linked`, since a link overrides any range.

    Most changes edit only those, and an install can take a minute.
    """
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(document, dict):
        return text
    manifests = [document, table(document, "packages", "")]  # A lockfile holds a copy of the manifest.
    if any("workspaces" in manifest for manifest in manifests):  # Versions decide which members are used.
        return text
    for manifest in manifests:
        if "version" in manifest:
            manifest["version"] = ""
        for section in (table(manifest, name) for name in _OVERRIDDEN):
            section.update({name: "" for name in linked if ":" not in str(section.get(name, ":"))})
    return json.dumps(document).encode()
