"""Python, with uv, pip or Poetry. Each project gets a `.venv`, and a link is an editable install in it."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from polyharness.ecosystems.base import Ecosystem, ProjectSite, Proof
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python import proof
from polyharness.ecosystems.python.installing import install
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.releases import PythonReleases
from polyharness.ecosystems.python.results import read_pytest, read_unittest
from polyharness.ecosystems.python.venv import Venv
from polyharness.ecosystems.python.version import version_in_sources
from polyharness.ecosystems.tally import Tally, find_all

# One module that cannot be imported must not hide the other results, and the summary must name every failure.
_PYTEST_OPTIONS = "--continue-on-collection-errors -rfE"


class Python(Ecosystem):
    name = "pypi"
    releases = PythonReleases()
    manifests = ("pyproject.toml", "setup.py", "requirements.txt")
    inputs = ("setup.cfg", "uv.toml", ".python-version", "*requirements*.txt")
    lockfiles = ("uv.lock", "poetry.lock")
    scripts = ("requirements*", "Pipfile", "tox.ini", "noxfile.py", "conftest.py", "*.pth")
    programs = (".venv", ".venv/bin", ".venv/bin/*")
    environment = (".venv/",)
    leftovers = ("*.egg-info/", "__pycache__/", ".pytest_cache/")
    patchable = ".venv"
    bytecode = "__pycache__"
    no_tests_status = 5
    version_command = ("python3", "--version")

    def has_members(self, folder: Path) -> bool:
        return "[tool.uv.workspace]" in read_text(folder / "pyproject.toml")

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        venv = Venv(folder / ".venv")
        if not venv.python.exists():
            return {}
        path = os.pathsep.join([str(venv.python.parent), os.environ.get("PATH", os.defpath)])
        # `uv run` would put the locked release back.
        keep_links = {"UV_NO_SYNC": "1"} if read_text(scratch / "linked") else {}
        return {"VIRTUAL_ENV": str(venv.path), "PATH": path, **keep_links}

    def install(self, site: ProjectSite) -> None:
        install(site)

    def refresh(self, site: ProjectSite) -> None:
        venv = Venv(site.folder / ".venv")
        folders = [*(package.folder for package in site.packages), *([site.folder] if site.throwaway else ())]
        venv.add_editable(site.runner, [project for project in map(PythonProject, folders) if venv.is_stale(project)])
        if not site.own_setup and "pytest" not in venv.installed() and PythonProject(site.folder).needs_pytest():
            venv.install(site.runner, "pytest")

    def installed(self, site: ProjectSite) -> set[str]:
        return set(Venv(site.folder / ".venv").installed())

    def test_command(self, folder: Path, inner: Sequence[Path]) -> str | None:
        project = PythonProject(folder)
        files = [file for file in project.test_files() if not any(map(file.is_relative_to, inner))]
        if not files:
            return None
        if project.needs_pytest() or "pytest" in Venv(folder / ".venv").installed():
            return shlex.join(["python", "-m", "pytest", *(f"--ignore={one.relative_to(folder)}" for one in inner)])
        # Discovery does not enter a folder that is not a package.
        start = Path(os.path.commonpath([file.parent for file in files]))
        if start == folder or (start / "__init__.py").exists():
            return "python -m unittest discover -v"
        return f"python -m unittest discover -v -s {shlex.quote(str(start.relative_to(folder)))}"

    def watch(self, site: ProjectSite) -> dict[str, str]:
        options = f"{_PYTEST_OPTIONS} {site.runner.environment.get('PYTEST_ADDOPTS', '')}"
        return {"PYTEST_ADDOPTS": options} | (proof.watch(site) if site.packages else {})

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return read_pytest(output), read_unittest(output)

    def stopped_early(self, output: str) -> bool:
        return bool(find_all(r"^!+ (stopping after|Interrupted)", output))

    def version_in_sources(self, package: str, read: Callable[[str], str]) -> str | None:
        return version_in_sources(package, read)

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return proof.prove(site, tested=tested)
