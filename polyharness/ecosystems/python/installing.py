"""Filling a project's environment: from its lockfile if it can, then with the links and whatever they need."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from packaging.utils import canonicalize_name

from polyharness.ecosystems.base import ProjectSite, UpstreamPackage
from polyharness.ecosystems.manifests import read_text, read_toml, strings, table
from polyharness.ecosystems.python.habits import Habits
from polyharness.ecosystems.python.managers import equipped, is_stale_lock
from polyharness.ecosystems.python.project import PythonProject, for_tests
from polyharness.ecosystems.python.requirements import (
    all_met,
    conflicts,
    extras_in,
    name_in,
    needed,
    pins_in,
    poetry_requirements,
    without,
)
from polyharness.ecosystems.python.resolving import Resolver
from polyharness.ecosystems.python.runtime import interpreters_for, missing_python
from polyharness.ecosystems.python.venv import Venv
from polyharness.ecosystems.python.wants import Wants
from polyharness.ecosystems.python.wheels import is_shipped, wheel_of
from polyharness.runner.excerpts import first_error
from polyharness.runner.running import CommandError

_EDITABLES_ARE_USUAL = datetime(2023, 1, 1, tzinfo=UTC)
_SITE_PACKAGES = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"


def install(site: ProjectSite) -> None:
    site = equipped(site)
    venv, project = Venv(site.folder / ".venv"), PythonProject(site.folder)
    habits = Habits(project, site.files.checkout)
    _hide_from_pytest(site.scratch)
    _start(site, venv)
    is_synced = site.own_setup or _sync(site, habits, venv)
    _link(site, venv, site.packages)
    adds_itself = project.is_package and not is_synced and (project.is_plain or _has_backend(project))
    if adds_itself:
        _add_itself(site, venv, project)
    if not is_synced:
        venv.add_editable(site.runner, [member for member in project.members() if member.is_package])
    _add_requirements(site, habits, venv, is_synced=is_synced)
    if adds_itself and not venv.editable(site.folder):  # One of its test tools has asked for its release.
        _add_itself(site, venv, project)
    for conflict in conflicts(venv, _link_names(site)) if site.packages else ():
        site.tell(conflict)
    (site.scratch / "wants").write_text(_all_wants(habits))


def refresh(site: ProjectSite) -> None:
    site = equipped(site)
    venv, project = Venv(site.folder / ".venv"), PythonProject(site.folder)
    if site.throwaway and read_text(site.scratch / "wants") != _all_wants(Habits(project, site.files.checkout)):
        install(site)  # No manifest has changed, but a recipe or a test file asks for more.
        return
    _link(site, venv, [one for one in site.packages if is_shipped(site, one) or _is_stale(site, venv, one)])
    if site.throwaway and venv.is_stale(project):
        _add_itself(site, venv, project)


def _all_wants(habits: Habits) -> str:
    return repr((habits.for_tests, habits.for_types, habits.runs_pytest or habits.project.needs_pytest()))


def _link_names(site: ProjectSite) -> list[str]:
    return [canonicalize_name(package.name) for package in site.packages]


def _add_requirements(site: ProjectSite, habits: Habits, venv: Venv, *, is_synced: bool) -> None:
    """Its own, its links', and those of its tests and its type check."""
    project, own, links = habits.project, venv.editable(site.folder), _link_names(site)
    # No registry has the versions of a workspace's members, which often pin each other.
    members = [canonicalize_name(one.name) for member in project.members() if (one := venv.editable(member.folder))]
    local = {*links, *members, *([canonicalize_name(own.name)] if own else ())}
    declared = [] if site.own_setup else (own.requires or []) if own else project.static_requirements()
    of_links = [str(one) for one in needed(venv, links, local)]
    locked = {} if is_synced else _locked_by_poetry(project, {*local, *map(name_in, of_links)})
    if site.approach.exact and not is_synced:
        locked |= pins_in(site.folder / "requirements.txt", local)
    resolver = Resolver.of(site, venv, locked, [*of_links, *map(str, needed(venv, declared, local))])

    def add(wants: Wants) -> None:
        files = [] if is_synced else list(dict.fromkeys(wants.files))  # They would undo the lockfile.
        if listed := [line for file in files for line in without(file, local)]:
            resolver.add_file(listed)
            _link_again(site, venv)
        lines = [
            *links,
            *([] if is_synced else members),
            *declared,
            *wants.lines,
            *project.group_requirements(wants.groups),
        ]
        wanted = needed(venv, lines, local, [*wants.extras, *(extra for file in files for extra in extras_in(file))])
        if not all_met(venv, wanted):
            resolver.add([str(one) for one in wanted])
            _link_again(site, venv)

    if site.own_setup:
        add(Wants())
        return
    # A recipe may be for another system, so what it adds is only tried. The checker's pins give way to the tests'.
    for what, wants in (("types", habits.for_types if site.throwaway else None), ("tests", habits.for_tests)):
        try:
            if wants:
                add(wants)
        except CommandError as error:
            site.tell(
                f"The packages that its own config installs for {what} could not be installed: "
                f"{first_error(error.said)}"
            )
    add(
        _usual(site, habits, own.metadata.get_all("Provides-Extra", []) if own else project.extras, is_synced=is_synced)
    )


def _is_stale(site: ProjectSite, venv: Venv, package: UpstreamPackage) -> bool:
    was_shipped = site.throwaway and not venv.editable(package.folder)
    return was_shipped or venv.is_stale(PythonProject(package.folder))


def _link(site: ProjectSite, venv: Venv, packages: Sequence[UpstreamPackage]) -> None:
    built = {package: wheel_of(site, package, venv) for package in packages if is_shipped(site, package)}
    if wheels := [wheel for package, wheel in built.items() if not (package.cache and venv.holds(wheel))]:
        venv.add_alone(site.runner, *wheels)
    venv.add_editable(site.runner, [PythonProject(one.folder) for one in packages if not is_shipped(site, one)])


def _link_again(site: ProjectSite, venv: Venv) -> None:
    """A released package whose range excludes a link has just had the release put back."""
    released = venv.released()
    _link(site, venv, [package for package in site.packages if canonicalize_name(package.name) in released])


def _add_itself(site: ProjectSite, venv: Venv, project: PythonProject) -> None:
    """With today's build tools, since old ones cannot install in place. An old setup.py may need an older one."""
    try:
        venv.add_editable(site.runner, [project])
    except CommandError:
        if not (site.approach.as_of and site.runner.has("uv")):
            raise
        day = max(site.approach.as_of, _EDITABLES_ARE_USUAL)
        venv.add_alone(site.runner, f"--exclude-newer={day.isoformat()}", "--editable", site.folder)


def _hide_from_pytest(scratch: Path) -> None:
    """With a project's own `norecursedirs`, pytest collects from `.git` too. It still passes over a virtualenv."""
    for mark in (scratch / "pyvenv.cfg", scratch / "bin/Activate.ps1"):  # The second is for pytest before 8.3.
        mark.parent.mkdir(exist_ok=True)
        mark.touch()


def _start(site: ProjectSite, venv: Venv) -> None:
    """Make the environment if there is none, and take out the links that are no longer wanted."""
    record = site.scratch / "linked"
    before = set(record.read_text().split()) if record.exists() else set()
    if not venv.python.exists() and site.own_setup:
        ambient = site.runner.read(["python3", "-c", _SITE_PACKAGES]).splitlines()
        venv.create(site.runner, "python3")
        venv.fall_back_on(ambient)  # Config's commands may count on what is installed on this machine.
    elif not venv.python.exists():
        _create(site, venv)
    for name in before - {package.name for package in site.packages}:
        venv.remove(name)
    record.write_text("\n".join(package.name for package in site.packages))


def _create(site: ProjectSite, venv: Venv) -> None:
    for interpreter in interpreters_for(site):
        with suppress(CommandError):
            venv.create(site.runner, interpreter.program)
            return site.tell(f"It ran on {interpreter}: {interpreter.why}.") if interpreter.is_a_stand_in else None
    raise missing_python(site)


def _has_backend(project: PythonProject) -> bool:
    """A [project] table alone often describes an application, which setuptools would refuse to package."""
    return "build-system" in project.pyproject or (project.folder / "setup.py").exists() or not project.metadata


def _sync(site: ProjectSite, habits: Habits, venv: Venv) -> bool:
    """Install with the project's own tool. False if it has none, or if only the links can satisfy it."""
    project, runner = habits.project, site.runner.with_variables({"VIRTUAL_ENV": str(venv.path)})
    recipes = (habits.for_tests, habits.for_types if site.throwaway else Wants())
    extras = {*for_tests(project.extras), *(extra for wants in recipes for extra in wants.extras)} & {*project.extras}
    extras.update(_serving_extras(project))
    has_lock = (site.folder / "uv.lock").exists()
    if has_lock or ({"workspace", "sources"} & project.tool("uv").keys() and runner.has("uv")):
        groups = sorted({*project.test_groups(), *(group for wants in recipes for group in wants.groups)})
        command = ["uv", "sync", "--inexact", "--all-packages", f"--python={venv.python}"]
        command += ["--locked" if site.approach.exact else "--frozen"] if has_lock else []
        command += [*(["--no-default-groups"] if project.test_groups() else ()), *(f"--group={one}" for one in groups)]
        command += [f"--no-install-package={package.name}" for package in site.packages]
        command += [f"--extra={name}" for name in sorted(extras)]
    elif (site.folder / "poetry.lock").exists() or (_is_for_poetry(site, project) and runner.has("poetry")):
        command = ["poetry", "install", "--no-interaction", *(f"--extras={name}" for name in sorted(extras))]
    else:
        return False
    try:
        with site.sparing(site.folder / f"{command[0]}.lock"):
            runner.run(command)
    except CommandError as error:
        is_stale = is_stale_lock(error.said) and site.throwaway and not site.approach.exact
        is_locked = (site.folder / f"{command[0]}.lock").exists()
        if not (is_stale or (site.packages and (is_stale_lock(error.said) or not is_locked))):
            error.hint = f"Run `{command[0]} lock` there." if is_stale_lock(error.said) else None
            raise
        if not site.packages:
            site.tell("Poetry refused poetry.lock, so the versions in it were installed without Poetry.")
        return False
    return True


def _is_for_poetry(site: ProjectSite, project: PythonProject) -> bool:
    """Poetry cannot resolve as of a date, but only it knows the project's own sources."""
    return bool(project.tool("poetry") and (not site.approach.as_of or project.tool("poetry").get("source")))


def _usual(site: ProjectSite, habits: Habits, extras: list[str], *, is_synced: bool) -> Wants:
    """What goes by its name. `dev` is left out where a recipe has said what the tests need."""
    project, told = habits.project, habits.for_tests
    is_told = habits.source is not None and bool(told.files or told.extras or told.groups)
    files = [*site.folder.glob("requirements.txt"), *([] if is_told and told.files else project.requirement_files())]
    lines = ["pytest"] if habits.runs_pytest or project.needs_pytest() else []
    lines += poetry_requirements(project) if project.tool("poetry") and not is_synced else []
    lines += strings(project.tool("uv").get("dev-dependencies"))
    lines += ["setuptools"] if site.approach.as_of else []  # Every environment used to have it.
    extras, groups = (
        [one for one in for_tests(among) if one != "dev" or not is_told] for among in (extras, project.groups)
    )
    if not (is_told or is_synced or extras or {*groups} - {"dev"} or project.requirement_files()):
        groups = project.everyday_groups()
    return Wants(lines, files, extras + _serving_extras(project), groups)


def _serving_extras(project: PythonProject) -> list[str]:
    """The one that brings the server which its Procfile starts."""
    programs = re.findall(r"(?m)^web:\s*([\w-]+)", read_text(project.folder / "Procfile"))
    groups = table(project.metadata, "optional-dependencies")
    return [extra for extra in groups if any(name_in(line) in programs for line in strings(groups[extra]))][:1]


def _locked_by_poetry(project: PythonProject, free: Collection[str]) -> dict[str, str]:
    """When Poetry refuses a lockfile because a range has moved to a link, the other versions in it still hold."""
    locked = read_toml(project.folder / "poetry.lock").get("package", [])
    names = [str(canonicalize_name(entry["name"])) for entry in locked]
    return {
        name: entry["version"]
        for name, entry in zip(names, locked, strict=True)
        if name not in free and names.count(name) == 1 and "source" not in entry
    }
