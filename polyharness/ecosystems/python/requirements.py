"""Which requirements apply in an environment where some packages come from folders."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.venv import Venv

if TYPE_CHECKING:  # Its parser is slow to load, and a remembered verdict does without.
    from packaging.requirements import Requirement

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(\S+)")
_NAME = re.compile(r"(?:.*[#&]egg=)?([A-Za-z0-9][\w.-]*)")


def conflicts(venv: Venv, linked: Collection[str]) -> Iterator[str]:
    """Each released package whose range leaves out a link."""
    installed = venv.installed()
    for name, version in venv.released().items():
        for line in (line for line in installed[name].requires or () if "extra" not in line):
            with suppress(PolyError):
                wanted = needed(venv, [line], ()) if name_in(line) in installed.keys() & linked else []
                if not all_met(venv, wanted):
                    link = installed[name_in(line)]
                    yield f"{name} {version} requires {wanted[0]}, and was given the linked {link.name} {link.version}."


def name_in(line: str) -> str:
    found = _NAME.match(line)
    return canonicalize_name(found[1]) if found else ""


def needed(venv: Venv, lines: Iterable[str], local: Collection[str], extras: Iterable[str] = ()) -> list["Requirement"]:
    """The requirements that apply here. One on a `local` project stands for that project's own requirements."""
    installed = venv.installed()
    found: dict[str, Requirement] = {}
    waiting = [(line, extra) for line in lines for extra in ("", *extras)]
    seen = set(waiting)
    while waiting:
        line, extra = waiting.pop()
        requirement = _parse(line)
        if requirement.marker and not requirement.marker.evaluate(venv.markers | {"extra": extra}):
            continue
        requirement.marker = None
        name = canonicalize_name(requirement.name)
        if name not in local:
            found[str(requirement)] = requirement
        elif name in installed:
            more = {(line, extra) for line in installed[name].requires or () for extra in ("", *requirement.extras)}
            waiting += more - seen
            seen |= more
    return [found[text] for text in sorted(found)]


def all_met(venv: Venv, requirements: Iterable["Requirement"]) -> bool:
    versions = {name: distribution.version for name, distribution in venv.installed().items()}
    return all(
        (name := canonicalize_name(one.name)) in versions and one.specifier.contains(versions[name], prereleases=True)
        for one in requirements
    )


def without(file: Path, local: Collection[str], seen: frozenset[Path] = frozenset()) -> Iterator[str]:
    """The lines of a requirements file and of those that it includes, less the ones that name a `local` project."""
    for line in re.sub(r"\\\r?\n", " ", read_text(file)).splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if (include := _INCLUDE.fullmatch(line)) and "://" not in line:
            other = (file.parent / include[2]).resolve()
            if include[1] in ("-c", "--constraint") or not other.is_file():
                yield f"{include[1]} {other}"
            elif other not in seen:
                yield from without(other, local, seen | {other})
        elif line and not re.fullmatch(r"(-e\s*)?(file:)?\./?(\[.*\])?", line) and name_in(line) not in local:
            yield line


def pins_in(file: Path, local: Collection[str]) -> dict[str, str]:
    """Those that hold on every machine."""
    pinned = (re.fullmatch(r"[^=;\s]+ *== *([\w.!+]+)(\s+--hash.*)?", line) for line in without(file, local))
    return {name_in(found[0]): found[1] for found in pinned if found}


def extras_in(file: Path) -> list[str]:
    """Those of the project itself that a requirements file asks for, as with `-e .[cli]`."""
    found = re.findall(r"(?m)^(?:-e\s*)?\./?\[(.*)\]", read_text(file))
    return re.findall(r"[\w.-]+", " ".join(found))


def poetry_requirements(project: PythonProject) -> list[str]:
    """Those of all its groups that are not optional."""
    from poetry.core.factory import Factory

    try:
        package = Factory().create_poetry(project.folder).package
    except (RuntimeError, ValueError) as error:
        raise PolyError(f"Poetry cannot read pyproject.toml: {error}", hint="Fix that file.") from error
    groups = (package.dependency_group(name) for name in sorted(package.dependency_group_names()))
    return [
        one.to_pep_508() for group in groups for one in group.dependencies if one.in_extras or not one.is_optional()
    ]


def _parse(line: str) -> "Requirement":
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return Requirement(line)
    except InvalidRequirement as error:
        raise PolyError(f"{line!r} is not a valid requirement.", hint="Fix it in the manifest.") from error
