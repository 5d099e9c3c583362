"""Python, with uv, pip or Poetry. Each project gets a `.venv`.

A live link is an editable install in it. An experiment gets the upstream's wheel.
"""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from polyharness.base.arguments import Syntax
from polyharness.ecosystems.base import NATIVE, Choice, Ecosystem, ProjectSite, Proof, Step, UpstreamPackage
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python import installing, proof
from polyharness.ecosystems.python.habits import Habits
from polyharness.ecosystems.python.managers import fetched_programs, manager_of
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.releases import PythonReleases
from polyharness.ecosystems.python.results import read_pytest, read_unittest
from polyharness.ecosystems.python.runtime import interpreters_for, other_pythons
from polyharness.ecosystems.python.serving import start_in
from polyharness.ecosystems.python.venv import Venv
from polyharness.ecosystems.python.version import release_tool, version_in_sources, versions_by_tag
from polyharness.ecosystems.python.wheels import build_command
from polyharness.ecosystems.release_tools import ReleaseTool
from polyharness.ecosystems.tally import Tally, find_all
from polyharness.ecosystems.usual_tests import UsualTests

# One module that cannot be imported must not hide the other results, and the summary must name every failure.
_PYTEST_OPTIONS = "--continue-on-collection-errors -rfE"

_PYTHONS = ("python", "python3", ".venv/bin/python")


class Python(Ecosystem):
    name = "pypi"
    releases = PythonReleases()
    manifests = ("pyproject.toml", "setup.py", "requirements.txt")
    inputs = ("setup.cfg", "uv.toml", ".python-version", "*requirements*.txt", "tox.ini", "tox.toml", "noxfile.py")
    lockfiles = ("uv.lock", "poetry.lock")
    scripts = ("requirements*", "Pipfile", "conftest.py", "*.pth")
    programs = (".venv", ".venv/bin", ".venv/bin/*")
    environment = (".venv/",)
    leftovers = ("*.egg-info/", "__pycache__/", ".pytest_cache/", ".pdm-build/")
    patchable = ".venv"
    tools = ("uv", "poetry")
    languages = (".py", ".pyi")
    usual_tests = (
        UsualTests(
            (
                "pytest",
                ".venv/bin/pytest",
                "uv run pytest",
                "poetry run pytest",
                *(f"{one} -m pytest" for one in _PYTHONS),
            ),
            Syntax("-v -q -x -s -l -ra -rA --verbose --quiet --lf --ff --no-header --no-cov", "-k -m --tb --maxfail"),
        ),
        UsualTests(
            [f"{one} -m unittest{how}" for one in _PYTHONS for how in ("", " discover")],
            Syntax("-v -q -f -b --verbose --failfast", "-k"),
        ),
    )
    no_tests_status = 5
    version_command = ("python3", "--version")

    def has_members(self, folder: Path) -> bool:
        return PythonProject(folder).is_workspace

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        venv = Venv(folder / ".venv")
        if not venv.python.exists():
            return {}
        # `uv run` would put the locked release back.
        keep_links = {"UV_NO_SYNC": "1"} if read_text(scratch / "linked") else {}
        return {"VIRTUAL_ENV": str(venv.path), **keep_links}

    def path(self, folder: Path, scratch: Path) -> list[Path]:
        return [*(python.parent for python in folder.glob(".venv/bin/python")), *fetched_programs(scratch)]

    def install(self, site: ProjectSite) -> None:
        installing.install(site)

    def refresh(self, site: ProjectSite) -> None:
        installing.refresh(site)

    def installed(self, site: ProjectSite) -> set[str]:
        return set(Venv(site.folder / ".venv").installed())

    def versions(self, site: ProjectSite) -> dict[str, str]:
        return Venv(site.folder / ".venv").released()

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        linked = Venv(site.folder / ".venv").installed().get(canonicalize_name(package.name))
        files = (linked.files if linked else None) or ()
        return [Path(str(file.locate())) for file in files if file.name == "direct_url.json"]

    def choices(self, site: ProjectSite) -> list[Choice]:
        if site.own_setup:
            return []
        python, (program, why) = interpreters_for(site)[0], manager_of(site) or ("", "it has no lockfile")
        name = program or ("uv" if site.runner.has("uv") else "pip")
        choices = [
            Choice(str(python), python.why),
            Choice(f"install with {name}{'' if not program or site.runner.has(program) else ', fetched by poly'}", why),
        ]
        if site.approach.as_of and not any((site.folder / name).exists() for name in self.lockfiles):
            choices.append(Choice(f"dependencies as of {site.approach.as_of:%Y-%m-%d}", "it has no lockfile"))
        habits = Habits(PythonProject(site.folder), site.files.checkout)
        if wants := habits.for_tests:
            choices.append(Choice(f"add {wants.describe(site.folder)}", habits.source or "its CI or pytest's options"))
        return choices

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        return start_in(folder)

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        project = PythonProject(site.folder)
        habits = Habits(project, site.files.checkout)
        steps = habits.test_step(inner, has_pytest="pytest" in self.installed(site)) + habits.types_step()
        if project.is_package and (source := habits.where_it_builds):  # Last, since it leaves copies of the sources.
            command = shlex.join(build_command(site.runner, "python", "OUT")).replace("OUT", '"${TMPDIR:-/tmp}/dist"')
            steps.append(Step("build", [command], source, installs=True))
        return steps

    def runtimes(self) -> list[Path]:
        return other_pythons()

    def runs(self, folder: Path) -> Collection[str]:
        return (*self.languages, *((*NATIVE, ".pyx", ".pxd", ".rs") if PythonProject(folder).compiles else ()))

    def likely_names(self, repo: str, paths: Sequence[str]) -> dict[str, str]:
        modules = (re.fullmatch(r"(?:src/|lib/)?(\w+)(?:/__init__)?\.py", path) for path in paths)
        names = map(canonicalize_name, [repo, *(found[1] for found in modules if found)])
        return dict.fromkeys(names, "setup.py") if "setup.py" in paths else {}

    def watch(self, site: ProjectSite) -> dict[str, str]:
        options = f"{_PYTEST_OPTIONS} {site.runner.environment.get('PYTEST_ADDOPTS', '')}"
        return {"PYTEST_ADDOPTS": options} | (proof.watch(site) if site.packages else {})

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return read_pytest(output), read_unittest(output)

    def stopped_early(self, output: str) -> bool:
        return bool(find_all(r"^!+ (stopping after|Interrupted)", output))

    def release_tool(self, root: Path, folder: Path) -> ReleaseTool | None:
        return release_tool(folder)

    def versions_by_tag(self, read: Callable[[str], str]) -> bool:
        return versions_by_tag(read)

    def version_in_sources(self, package: str, read: Callable[[str], str]) -> str | None:
        return version_in_sources(package, read)

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return proof.prove(site, tested=tested)
