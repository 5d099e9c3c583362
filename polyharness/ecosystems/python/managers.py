"""uv and Poetry, for a project that needs one on a machine that lacks it."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.tools import fetched, with_path
from polyharness.runner.running import Runner

_ONLY_UV_READS = ("workspace", "sources", "default-groups")
_UV_VARIABLES = {"index-url": "UV_DEFAULT_INDEX", "extra-index-url": "UV_INDEX", "cert": "SSL_CERT_FILE"}
_UV_VARIABLES |= {"find-links": "UV_FIND_LINKS", "no-index": "UV_OFFLINE"}


def manager_of(site: ProjectSite) -> tuple[str, str] | None:
    """The program that its install cannot do without, and why."""
    if site.own_setup:
        return None
    for program in ("uv", "poetry"):
        if (site.folder / f"{program}.lock").exists():
            return program, f"{program}.lock"
    settings = PythonProject(site.folder).tool("uv")
    if key := next((key for key in _ONLY_UV_READS if key in settings), None):
        return "uv", f"{key} under [tool.uv]"
    return ("uv", "only uv can install dependencies as of a past date") if site.approach.as_of else None


def equipped(site: ProjectSite) -> ProjectSite:
    """With that program on its PATH."""
    program = (manager_of(site) or [None])[0]
    folder = site.scratch / "bin"
    if program is None or site.tools is None or (site.runner.has(program) and not (folder / program).exists()):
        return site
    place = _fetched(site.tools, program, site.runner)
    folder.mkdir(exist_ok=True)
    (folder / program).unlink(missing_ok=True)
    (folder / program).symlink_to(place / "bin" / program)
    site.tell(f"{program} is not installed, so poly fetched it into {place}.")
    runner = with_path(site.runner, [folder])
    return replace(site, runner=runner.with_variables(_as_for_pip(runner, place)) if program == "uv" else runner)


def with_fetched(runner: Runner, tools: Path, program: str, wanted: str, python: Path | None = None) -> Runner:
    """With `program` of the requirement `wanted` on its PATH, and nothing else of that environment."""
    place = _fetched(tools, wanted, runner, python)
    (place / "alone").mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (place / "alone" / program).symlink_to(place / "bin" / program)
    settings = _as_for_pip(runner, place) if program == "uv" and not runner.has("uv") else {}
    return with_path(runner, [place / "alone"]).with_variables(settings)


def _fetched(tools: Path, wanted: str, runner: Runner, python: Path | None = None) -> Path:
    def fetch(there: Runner) -> None:
        there.run([python or sys.executable, "-m", "venv", "."])
        there.run([there.folder / "bin/python", "-m", "pip", "install", "--only-binary=uv", wanted])

    # A folder's name keeps no punctuation, and `<1` is not `>1`.
    name = wanted.replace(">=", " at least ").replace("<=", " at most ")
    name = name.replace("<", " below ").replace(">", " above ").replace("!", " not ").replace("~", " near ")
    return fetched(tools, f"{name} for {python.name}" if python else name, runner, fetch)


def fetched_programs(scratch: Path) -> list[Path]:
    return [scratch / "bin"] if (scratch / "bin").exists() else []


def is_stale_lock(said: str) -> bool:
    """Whether the tool refused its lockfile, as opposed to failing to get what that names."""
    return (
        re.search(
            r"changed significantly|not compatible|not up to date|needs to be updated|version solving failed", said
        )
        is not None
    )


def _as_for_pip(runner: Runner, place: Path) -> Mapping[str, str]:
    """uv reads none of pip's settings, and would ask the public registry for the person's private packages."""
    listing = runner.at(place).read([place / "bin/python", "-m", "pip", "config", "list"])
    rows = (re.findall(rf"(?m)^{section}\.([\w-]+)='(.*)'$", listing) for section in ("global", "install", ":env:"))
    settings = {key: value.replace("\\n", " ").split() for found in rows for key, value in found}
    return {
        variable: ("," if key == "find-links" else " ").join(settings[key])
        for key, variable in _UV_VARIABLES.items()
        if key in settings and variable not in runner.environment
    }
