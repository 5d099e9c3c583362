"""The minimum release age of uv, Poetry, PDM, Pipenv and pip."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.utils import canonicalize_name

from polyharness.base.job import current_job
from polyharness.ecosystems.manifests import read_toml, table
from polyharness.ecosystems.releases import AgeLimit, Requirement, holds_back
from polyharness.runner.running import CommandError, MissingProgramError, Runner

_UV_VALUE = r"(Disabled|(?:Enabled\()?(?:Relative\(ExcludeNewerSpan|Absolute)\([^,]+)"


def uv_limit(use: Requirement, runner: Runner) -> AgeLimit | None:
    """uv shows its settings only as a dump of its own structures. The most particular one wins."""
    name = canonicalize_name(use.row.package)
    asking = ["lock"] if any(use.nearby("uv.lock")) else ["pip", "compile", "-"]
    dump = re.sub(r"\s", "", runner.read(["uv", *asking, "--show-settings"]))
    indexes = re.findall(r"Index\{name:.*?(?=Index\{name:|flat_index:)", dump)
    signs = _index_signs(use)
    own_index = "".join(one for one in indexes if any(f'"{sign}' in one for sign in signs))
    for_all = "".join(re.findall(r"exclude_newer:(?:Some\()?ExcludeNewer\{.*?\}", dump))
    for_package = rf'PackageName\("{re.escape(name)}",\):{_UV_VALUE}'
    found = (
        re.search(for_package, for_all)
        or re.search(for_package, own_index)
        or re.search(rf"exclude_newer:Some\({_UV_VALUE}", own_index)
        or re.search(rf"global:Some\({_UV_VALUE}", for_all)
    )
    exemption = f'add `exclude-newer-package = {{ "{name}" = false }}` under [tool.uv] in pyproject.toml'
    return _limit("uv", "exclude-newer", found and found[1].rpartition("(")[2], exemption)


def poetry_limit(use: Requirement, runner: Runner) -> AgeLimit | None:
    listing = runner.read(["poetry", "config", "--list", "--no-ansi"])
    settings = dict(re.findall(r"^solver\.min-release-age(\S*) = (.*)$", listing, re.MULTILINE))
    packages, sources = (json.loads(settings.get(key, "null")) or [] for key in ("-exclude", "-exclude-source"))
    is_exempt = canonicalize_name(use.row.package) in map(canonicalize_name, packages)
    if is_exempt or {one.rstrip("/").lower() for one in sources} & {one.lower() for one in _index_signs(use)}:
        return None
    exemption = f'add "{use.row.package}" to `min-release-age-exclude` under [solver] in poetry.toml'
    return _limit("Poetry", "solver.min-release-age", f"{settings.get('', 0)} days", exemption)


def pdm_limit(use: Requirement, runner: Runner) -> AgeLimit | None:
    resolution = table(read_toml(use.folder / "pyproject.toml"), "tool", "pdm", "resolution")
    value = resolution.get("exclude-newer")
    with suppress(CommandError):  # It fails for a key that is not set.
        value = value or runner.read(["pdm", "config", "strategy.exclude-newer"]).strip()
    overrides = {canonicalize_name(name): one for name, one in table(resolution, "exclude-newer-override").items()}
    exemption = (
        f'add `"{use.row.package}" = false` under [tool.pdm.resolution.exclude-newer-override] in pyproject.toml'
    )
    return _limit("PDM", "exclude-newer", overrides.get(canonicalize_name(use.row.package), value), exemption)


def pipenv_limit(use: Requirement, runner: Runner) -> AgeLimit | None:
    value = table(read_toml(use.manifest), "pipenv").get("cool-down-period")
    exemption = "you would have to drop that setting from the Pipfile, since Pipenv exempts no single package"
    return _limit("Pipenv", "cool-down-period", value, exemption)


def pip_limit(use: Requirement, runner: Runner) -> AgeLimit | None:
    # pip is slow to start, and a landing asks this several times for each repo, which its log stands for.
    command, question = ["python3", "-I", "-m", "pip", "config", "list"], ("pip", runner.log, use.row.manifest)
    try:
        listing = os.fsdecode(current_job().answers.to(question, lambda: os.fsencode(runner.read(command))))
    except (CommandError, MissingProgramError):  # With no pip there is no setting of pip's.
        return None
    values = dict(re.findall(r"^(\S+)\.uploaded-prior-to='(.*)'$", listing, re.MULTILINE))
    value = values.get(":env:") or values.get("install") or values.get("global")
    exemption = "you would have to drop that setting from pip's config, since pip exempts no single package"
    return _limit("pip", "uploaded-prior-to", value, exemption)


def _limit(tool: str, setting: str, value: object, exemption: str) -> AgeLimit | None:
    return AgeLimit(tool, setting, str(value), exemption) if holds_back(value) else None


def _index_signs(use: Requirement) -> list[str]:
    """The address and the name of the index that the lockfile has the package from."""
    signs = (entry.get("source", {}).get(key) for entry in _locked(use) for key in ("registry", "url", "reference"))
    return [sign.rstrip("/") for sign in signs if sign]


def _locked(use: Requirement) -> Iterator[dict[str, Any]]:
    lockfile = next(use.nearby("uv.lock", "poetry.lock"), None)
    for entry in read_toml(lockfile).get("package", []) if lockfile else ():
        if canonicalize_name(entry["name"]) == canonicalize_name(use.row.package):
            yield entry
