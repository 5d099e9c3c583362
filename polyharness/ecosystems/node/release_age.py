"""The minimum release age of npm, pnpm, Yarn and Bun. Each is asked for its settings, except Bun, which cannot be."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from polyharness.base.text import plural
from polyharness.ecosystems.manifests import read_toml, strings, table
from polyharness.ecosystems.node.clients import BUN, NPM, PNPM, YARN_BERRY, Client, json_from
from polyharness.ecosystems.releases import AgeLimit, as_time
from polyharness.runner.running import Runner
from polyharness_graph.ecosystems.registry import rules_for

_PNPM_DEFAULT_MINUTES = 1440
"""From pnpm 11. `pnpm config` shows only what someone has set."""


@dataclass(frozen=True)
class Gate:
    limit: AgeLimit
    cutoff: datetime
    """What was published later is refused."""


def gate_for(client: Client, runner: Runner, package: str, version: str) -> Gate | None:
    """None if there is no limit, or if this version is exempt."""
    readers = ((NPM, _npm), (PNPM, _pnpm), (YARN_BERRY, _yarn), (BUN, _bun))
    gate = next((read(runner, package, version) for one, read in readers if one is client), None)
    return gate if gate and gate.cutoff < datetime.now(UTC) else None


def yarn_minutes(runner: Runner) -> float | None:
    """None for a Yarn from before the setting."""
    return _number(_yarn_setting(runner, "npmMinimalAgeGate")) if YARN_BERRY.version(runner) >= (4, 10) else None


def _npm(runner: Runner, package: str, version: str) -> Gate | None:
    settings = json_from(runner, ["npm", "config", "list", "--json", "--no-workspaces"])
    if any(_matches_path(package, pattern) for pattern in _list(settings.get("min-release-age-exclude"))):
        return None
    exemption = f"add `min-release-age-exclude[]={package}` to .npmrc"
    if "min-release-age-exclude" not in settings:
        exemption = f"upgrade npm and {exemption}"
    if before := as_time(settings.get("before")):
        return Gate(AgeLimit("npm", "before", f"{before:%Y-%m-%d %H:%M} UTC", exemption, False), before)
    return _gate("npm", "min-release-age", _number(settings.get("min-release-age")) * 86_400, exemption)


def _pnpm(runner: Runner, package: str, version: str) -> Gate | None:
    listed = json_from(runner, ["pnpm", "config", "list", "--json"])
    settings = {name.replace("-", "").lower(): value for name, value in listed.items()}  # pnpm 10 uses hyphens.
    if _is_listed(package, version, settings.get("minimumreleaseageexclude"), fnmatchcase):
        return None
    own = PNPM.version(runner)
    minutes = _number(settings.get("minimumreleaseage", _PNPM_DEFAULT_MINUTES if own >= (11,) else 0))
    exemption = f'add "{package}" to `minimumReleaseAgeExclude` in pnpm-workspace.yaml'
    since = as_time(settings.get("referencetime"))
    return _gate("pnpm", "minimumReleaseAge", minutes * 60, exemption, since) if own >= (10, 16) else None


def _yarn(runner: Runner, package: str, version: str) -> Gate | None:
    if (minutes := yarn_minutes(runner)) is None:
        return None
    if _is_listed(package, version, _yarn_setting(runner, "npmPreapprovedPackages"), _matches_path):
        return None
    if package.startswith("@"):
        scope = table(_yarn_setting(runner, "npmScopes"), package[1:].partition("/")[0])
        minutes = minutes if scope.get("npmMinimalAgeGate") is None else _number(scope["npmMinimalAgeGate"])
    exemption = f'add "{package}" to `npmPreapprovedPackages` in .yarnrc.yml'
    return _gate("Yarn", "npmMinimalAgeGate", minutes * 60, exemption)


def _bun(runner: Runner, package: str, version: str) -> Gate | None:
    personal = Path(runner.environment.get("XDG_CONFIG_HOME") or runner.environment.get("HOME", ""), ".bunfig.toml")
    settings = table(read_toml(personal), "install") | table(read_toml(runner.folder / "bunfig.toml"), "install")
    if {package, f"{package}@{version}"} & set(strings(settings.get("minimumReleaseAgeExcludes"))):
        return None
    exemption = f'add "{package}" to `minimumReleaseAgeExcludes` under [install] in bunfig.toml'
    return _gate("Bun", "minimumReleaseAge", _number(settings.get("minimumReleaseAge")), exemption)


def _gate(tool: str, setting: str, seconds: float, exemption: str, since: datetime | None = None) -> Gate | None:
    if seconds <= 0:
        return None
    units = (("day", 86_400), ("hour", 3_600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds % size == 0), ("second", 1))
    limit = AgeLimit(tool, setting, plural(round(seconds / size), unit), exemption, hides_releases=False)
    now = since or datetime.now(UTC)
    return Gate(limit, now - timedelta(seconds=min(seconds, now.timestamp())))


def _yarn_setting(runner: Runner, name: str) -> Any:
    return json_from(runner, ["yarn", "config", "get", name, "--json"])


def _is_listed(package: str, version: str, entries: object, matches: Callable[[str, str], bool]) -> bool:
    """An entry is a name or a pattern, perhaps with the versions that it is meant for: `@acme/*`, `ui@2.0.0`."""
    parts = (re.fullmatch(r"(.[^@]*)@?(.*)", entry.strip()) for entry in _list(entries))
    return any(
        matches(package, one[1]) and (not one[2] or rules_for("npm", None).admits(one[2], version))
        for one in parts
        if one
    )


def _matches_path(package: str, pattern: str) -> bool:
    """As npm and Yarn match: `*` stops at the slash after a scope, and braces list alternatives."""
    if braces := re.fullmatch(r"(.*?)\{([^{}]*)\}(.*)", pattern):
        return any(_matches_path(package, braces[1] + one + braces[3]) for one in braces[2].split(","))
    return fnmatchcase(package, pattern) and ("**" in pattern or package.count("/") == pattern.count("/"))


def _list(value: object) -> list[str]:
    return [value] if isinstance(value, str) else strings(value)


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float | str) and re.fullmatch(r"\d+(\.\d+)?", str(value)) else 0
