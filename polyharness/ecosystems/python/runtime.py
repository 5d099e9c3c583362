"""Which Python a project gets: the one that it asks for, or else the nearest that it allows and this machine has."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.recipes import ci_files
from polyharness.ecosystems.tools import in_version_managers
from polyharness.runner.running import NO_LOG

_MANAGERS = {
    "versions/3.*": [("PYENV_ROOT", ".pyenv")],
    "cpython-3.*": [("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python")],
    "installs/python/3.*": [("MISE_DATA_DIR", ".local/share/mise"), ("ASDF_DATA_DIR", ".asdf")],
}
_OLDEST = 7
_WHO = "import sys; print(sys.version_info[1], sys.executable)"


@dataclass(frozen=True)
class Interpreter:
    minor: int
    program: str
    """Its path, or a version for uv to download."""
    why: str = ""
    is_a_stand_in: bool = False

    def __str__(self) -> str:
        return f"Python 3.{self.minor}"


def interpreters_for(site: ProjectSite) -> list[Interpreter]:
    """The best first. Never empty."""
    project, default = PythonProject(site.folder), _default(site)
    here = _others(site) | ({default.minor: default} if default else {})
    ranges = [one.allowed_pythons for one in (project, *(PythonProject(package.folder) for package in site.packages))]
    allowed = [one for _, one in sorted(here.items(), reverse=True) if all(_admits(r, one.minor) for r in ranges)]
    asked, file = _asked(site)
    ranked = [replace(one, why=f"{file} asks for it") for one in allowed if one.minor == asked]
    if asked and asked not in here and site.runner.has("uv"):
        ranked.append(Interpreter(asked, f"3.{asked}", f"{file} asks for it, and uv may download it"))
    lacking = f"{file} asks for 3.{asked}, which cannot be used here, and " if asked else ""
    ranked += [
        replace(one, why=lacking + why, is_a_stand_in=bool(asked or (site.approach.as_of and one != default)))
        for one, why in _by_preference(site, allowed, default)
    ]
    wanted = ",".join(filter(None, map(str, ranges)))
    if not allowed and site.runner.has("uv"):
        ranked.append(
            Interpreter(0, wanted or "3", "the project allows none of the installed versions, and uv may download one")
        )
    if not ranked:
        raise missing_python(site)
    distinct = [one for at, one in enumerate(ranked) if all(one.program != other.program for other in ranked[:at])]
    twins = _minor_of(site.twin.folder / ".venv") if site.twin else None
    return sorted(distinct[site.approach.runtimes_skipped :] or distinct, key=lambda one: one.minor != twins)


def other_pythons() -> list[Path]:
    return in_version_managers(_MANAGERS, "python3.*")


def missing_python(site: ProjectSite) -> PolyError:
    folders = (site.folder, *(package.folder for package in site.packages))
    wanted = ",".join(filter(None, (str(PythonProject(folder).allowed_pythons) for folder in folders)))
    return PolyError(
        f"It needs Python {wanted or 3}, and this machine has none that works.",
        hint="Install one, as with `uv python install`, and run the command again.",
    )


def _by_preference(
    site: ProjectSite, allowed: list[Interpreter], default: Interpreter | None
) -> list[tuple[Interpreter, str]]:
    named, day = _tested_with(site), site.approach.as_of
    # Python 3.8 came out late in 2019, and there has been one a year since.
    of_its_day = [one for one in allowed if day is None or one.minor + 2011 < day.year]
    tested = sorted((one for one in of_its_day if one.minor in named), key=lambda one: bool(day) or one != default)
    usual = of_its_day if day else [one for one in allowed if one == default]
    return [
        *((one, "the project tests with it") for one in tested),
        *((one, "it was the newest at that date" if day else "it is this machine's python3") for one in usual),
        *((one, "it is the oldest installed version that the project allows") for one in reversed(allowed)),
    ]


def _admits(allowed: SpecifierSet, minor: int) -> bool:
    return any(allowed.contains(f"3.{minor}.{patch}") for patch in (0, 99)) or f"==3.{minor}." in str(allowed)


def _asked(site: ProjectSite) -> tuple[int | None, str]:
    for folder in (one for one in (site.folder, *site.folder.parents) if one.is_relative_to(site.files.checkout)):
        for name, before in ((".python-version", r"\A\s*"), (".tool-versions", r"(?m)^python\s+")):
            if found := re.search(rf"{before}3\.(\d+)", read_text(folder / name)):
                return int(found[1]), name
    return None, ""


def _tested_with(site: ProjectSite) -> set[int]:
    files = [*ci_files(site.files.checkout), *(site.folder / name for name in ("tox.ini", "noxfile.py"))]
    lists = r"""(?i)python(?:[-_]versions?)?["']?\s*[:=]((?:\s*-\s*["']?[\w.-]+["']?)+|\s*\[[^\]]*\]|.*)"""
    texts = [read_text(file) for file in files]
    named = [
        minor for text in texts for one in re.findall(lists, text) for minor in re.findall(r"(?<![\w.])3\.(\d+)", one)
    ]
    return set(map(int, named + re.findall(r"\bpy3(\d{1,2})\b", texts[-2])))


def _default(site: ProjectSite) -> Interpreter | None:
    """Asked outside the repo, where a version manager's shim does not go by the repo's files."""
    runner = replace(site.runner, folder=Path("/"), log=NO_LOG)
    with suppress(PolyError, ValueError):
        question = ("python3", runner.environment.get("PATH"))
        answer = current_job().answers.to(question, lambda: runner.read(["python3", "-S", "-c", _WHO]).encode())
        minor, program = answer.decode().strip().split(" ", 1)
        return Interpreter(int(minor), program)
    return None


def _others(site: ProjectSite) -> dict[int, Interpreter]:
    folders = [Path(one) for one in site.runner.environment.get("PATH", "").split(os.pathsep) if "shims" not in one]
    on_path = [file for folder in reversed(folders) if folder.is_absolute() for file in folder.glob("python3.*")]
    files = (*other_pythons(), *on_path)
    found = ((re.fullmatch(r"python3\.(\d+)", file.name), file) for file in files if os.access(file, os.X_OK))
    return {
        int(name[1]): Interpreter(int(name[1]), str(file)) for name, file in found if name and int(name[1]) >= _OLDEST
    }


def _minor_of(venv: Path) -> int | None:
    return next((int(folder.name.partition(".")[2].rstrip("t")) for folder in venv.glob("lib/python3.*")), None)
