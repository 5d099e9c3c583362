"""Projects that are nothing but a suite for Cypress or Playwright. They need a browser, and a server to point it at."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from polyharness.base.errors import PolyError
from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.manifests import read_json, table

_SETTINGS = ("cypress.config.*", "cypress.json", "playwright.config.*")
_DRIVES_A_BROWSER = re.compile(r"\b(cypress (run|open)|playwright test)\b")
_OF_A_PRODUCT = frozenset({"build", "compile", "start", "dev", "serve"})
_TEST_SCRIPT = re.compile(r"tests?|spec|unit|test[:-](unit|ci|node)")


def is_browser_suite(checkout: Path, manifest: PurePosixPath, settings: RepoSettings) -> bool:
    """And one that nothing else runs: neither a command in config, nor the tests of a project around it."""
    if manifest.suffix != ".json" or not manifest.parent.parts:
        return False
    with suppress(PolyError):  # Installing it will tell of a manifest that cannot be read.
        return _holds_nothing_else(checkout / manifest) and not _is_run_from_outside(checkout, manifest, settings)
    return False


def _holds_nothing_else(file: Path) -> bool:
    manifest = read_json(file)
    scripts = table(manifest, "scripts")
    if _OF_A_PRODUCT & scripts.keys() or {"exports", "bin", "workspaces"} & manifest.keys():
        return False
    if any(file.parent.glob("index.*")) or file.parent.joinpath(str(manifest.get("main", ""))[:200]).is_file():
        return False
    if tests := [text for name in scripts if _TEST_SCRIPT.fullmatch(name) for text in _commands(scripts, name)]:
        return all(map(_DRIVES_A_BROWSER.search, tests))
    return any(any(file.parent.glob(pattern)) for pattern in _SETTINGS)


def _is_run_from_outside(checkout: Path, manifest: PurePosixPath, settings: RepoSettings) -> bool:
    commands = [one.test for one in (settings, *settings.projects.values()) if one.test]
    for folder in manifest.parent.parents:
        scripts = table(read_json(checkout / folder / manifest.name), "scripts")
        commands += _commands(scripts, "test")
    names_it = re.compile(rf"(?<![\w:-]){re.escape(manifest.parent.name)}(?![\w:-])")
    return any(names_it.search(command) or _DRIVES_A_BROWSER.search(command) for command in commands)


def _commands(scripts: dict[str, Any], name: str) -> list[str]:
    """Those of a script, with the commands of the scripts that it runs."""
    text, others = str(scripts.get(name, "")), {key: value for key, value in scripts.items() if key != name}
    found = []
    for command in [] if "no test specified" in text else filter(str.strip, re.split(r"&&|\|\||;", text)):
        called = [] if _DRIVES_A_BROWSER.search(command) else [word for word in command.split()[1:] if word in others]
        found += [inner for word in called for inner in _commands(others, word)] or [command]
        others = {key: value for key, value in others.items() if key not in called}
    return found
