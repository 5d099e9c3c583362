"""Filling a project's environment: from its lockfile if it can, then with the links and whatever they need."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from polyharness.base.errors import PolyError
from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.manifests import read_text, read_toml
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.venv import Venv
from polyharness.runner.running import CommandError

_SITE_PACKAGES = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"
_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(\S+)")
_NAME = re.compile(r"(?:.*[#&]egg=)?([A-Za-z0-9][\w.-]*)")


def install(site: ProjectSite) -> None:
    venv, project = Venv(site.folder / ".venv"), PythonProject(site.folder)
    _start(site, venv)
    is_synced = site.own_setup or _sync(site, project, venv)
    local = [PythonProject(package.folder) for package in site.packages]
    if project.is_package and not is_synced and (project.is_plain or _has_backend(project)):
        local.append(project)
    venv.add_editable(site.runner, local)
    names: set[str] = {canonicalize_name(package.name) for package in site.packages}
    own = venv.editable(site.folder)
    names |= {canonicalize_name(own.name)} if own else set()
    if not is_synced:
        _install_files(site, project, venv, names)
    lines = [package.name for package in site.packages]
    if not site.own_setup:
        lines += (own.requires or []) if own else project.static_requirements()
        lines += _test_requirements(project, is_synced=is_synced)
    requirements = needed(venv, lines, names, project.test_extras() or ("test", "tests"))
    if not all_met(venv, requirements):
        venv.install(site.runner, *_pins(site, names, is_synced=is_synced), *map(str, requirements))
    # A released package whose range excludes a link has just had the release put back.
    venv.add_editable(site.runner, [one for one in local if not venv.editable(one.folder)])


def _start(site: ProjectSite, venv: Venv) -> None:
    """Make the environment if there is none, and take out the links that are no longer wanted."""
    record = site.scratch / "linked"
    before = set(record.read_text().split()) if record.exists() else set()
    if not venv.python.exists():
        ambient = site.runner.read(["python3", "-c", _SITE_PACKAGES]).splitlines() if site.own_setup else []
        venv.create(site.runner)
        if ambient:  # Config's commands may count on what is installed on this machine.
            venv.fall_back_on(ambient)
    for name in before - {package.name for package in site.packages}:
        venv.remove(name)
    record.write_text("\n".join(package.name for package in site.packages))


def _has_backend(project: PythonProject) -> bool:
    """A [project] table alone often describes an application, which setuptools would refuse to package."""
    return "build-system" in project.pyproject or (project.folder / "setup.py").exists() or not project.metadata


def _sync(site: ProjectSite, project: PythonProject, venv: Venv) -> bool:
    """Install with the project's own tool. False if it has none, or if only the links can satisfy it."""
    runner = site.runner.with_variables({"VIRTUAL_ENV": str(venv.path)})
    has_lock = (site.folder / "uv.lock").exists()
    if has_lock or ({"workspace", "sources"} & project.tool("uv").keys() and runner.has("uv")):
        groups = [f"--group={name}" for name in project.test_groups()]
        command = ["uv", "sync", "--inexact", "--all-packages", *(["--frozen"] if has_lock else ())]
        command += [*(["--no-default-groups"] if groups else ()), *groups]
        command += [f"--extra={name}" for name in project.test_extras()]
        command += [f"--no-install-package={package.name}" for package in site.packages]
    elif (site.folder / "poetry.lock").exists() or (project.tool("poetry") and runner.has("poetry")):
        command = ["poetry", "install", "--no-interaction"]
    else:
        return False
    try:
        with site.sparing(site.folder / f"{command[0]}.lock"):
            runner.run(command)
    except CommandError:
        if not site.packages:
            raise
        return False
    return True


def _install_files(site: ProjectSite, project: PythonProject, venv: Venv, local: set[str]) -> None:
    if lines := [line for file in project.requirement_files() for line in without(file, local)]:
        (site.scratch / "requirements.txt").write_text("\n".join(lines) + "\n")
        venv.install(site.runner, "--requirement", site.scratch / "requirements.txt")


def _test_requirements(project: PythonProject, *, is_synced: bool) -> list[str]:
    lines = project.group_requirements() + (["pytest"] if project.needs_pytest() else [])
    return lines + (poetry_requirements(project) if project.tool("poetry") and not is_synced else [])


def _pins(site: ProjectSite, local: set[str], *, is_synced: bool) -> list[str]:
    """When Poetry refuses a lockfile because a range has moved to a link, the other versions in it still hold."""
    locked = [] if is_synced else read_toml(site.folder / "poetry.lock").get("package", [])
    names = [canonicalize_name(entry["name"]) for entry in locked]
    pins = [
        f"{name}=={entry['version']}"
        for name, entry in zip(names, locked, strict=True)
        if name not in local and names.count(name) == 1 and "source" not in entry
    ]
    (site.scratch / "pins.txt").write_text("\n".join(pins))
    return ["--constraint", str(site.scratch / "pins.txt")] if pins else []


def needed(venv: Venv, lines: Iterable[str], local: Collection[str], extras: Iterable[str] = ()) -> list[Requirement]:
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


def all_met(venv: Venv, requirements: Iterable[Requirement]) -> bool:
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
        elif line and not re.fullmatch(r"(-e\s*)?\.", line):
            name = _NAME.match(line)
            if not name or canonicalize_name(name[1]) not in local:
                yield line


def poetry_requirements(project: PythonProject) -> list[str]:
    """Those of all its groups that are not optional."""
    from poetry.core.factory import Factory

    try:
        package = Factory().create_poetry(project.folder).package
    except (RuntimeError, ValueError) as error:
        raise PolyError(f"Poetry cannot read pyproject.toml: {error}", hint="Mend that file.") from error
    groups = (package.dependency_group(name) for name in sorted(package.dependency_group_names()))
    return [
        one.to_pep_508() for group in groups for one in group.dependencies if one.in_extras or not one.is_optional()
    ]


def _parse(line: str) -> Requirement:
    try:
        return Requirement(line)
    except InvalidRequirement as error:
        raise PolyError(f"{line!r} is not a valid requirement.", hint="Mend it in the manifest.") from error
