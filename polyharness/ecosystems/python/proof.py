"""Proving a link from inside the test run. A command such as tox or `uv sync` can pass on another copy unnoticed."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import INCOMPLETE, ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.python.project import PythonProject, modules_in
from polyharness.ecosystems.python.venv import Venv
from polyharness.ecosystems.python.wheels import is_shipped, missing_entry_point, unpacked
from polyharness.workspace.keeping.made import tools_running

Report = dict[str, Any]

_ELSEWHERE = "ran in an environment that does not have it, or that poly cannot inspect"


def watch(site: ProjectSite) -> dict[str, str]:
    folder = site.scratch / "witness"
    remove_tree(folder)
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("witness.py"), folder / "sitecustomize.py")
    modules = [module for package in site.packages for module in _content(site, package)[1]]
    (folder / "modules").write_text("\n".join(modules))
    if (venv := Venv(site.folder / ".venv")).python.exists():
        # For a test command that sets PYTHONPATH for itself.
        line = f"import os, sys; os.environ.get('POLY_WITNESS') and sys.path.insert(0, {str(folder)!r})\n"
        with tools_running(site.files.checkout):  # Or it would pass for a person's patch to the environment.
            (venv.site_packages / "poly_witness.pth").write_text(line)
    inherited = site.runner.environment.get("PYTHONPATH")
    return {"POLY_WITNESS": "1", "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), inherited]))}


def prove(site: ProjectSite, *, tested: bool) -> list[Proof]:
    if not tested:
        site.runner.with_variables(watch(site)).run(["python3", "-c", "import unittest"])
    reports = []
    for path in (site.scratch / "witness").glob("*.json"):
        with suppress(ValueError):  # Its process was killed as it wrote.
            reports.append(json.loads(path.read_bytes()))
    reports = [report for report in reports if report["runner"]] or reports
    return [_proof(site, package, reports, "the tests" if tested else "Python") for package in site.packages]


def _content(site: ProjectSite, package: UpstreamPackage) -> tuple[Path, list[str]]:
    """The folder with the modules that the consumer is to get, and their names."""
    if is_shipped(site, package) and (wheel := unpacked(site, package)).exists():
        return wheel, modules_in(wheel)
    project = PythonProject(package.folder)
    return project.source, project.modules()


def _proof(site: ProjectSite, package: UpstreamPackage, reports: list[Report], who: str) -> Proof:
    source, modules = _content(site, package)
    is_wheel = source == unpacked(site, package)
    if is_wheel and (missing := missing_entry_point(source, lambda module: _is_provided(site, module))):
        return Proof.of(package, False, f"{INCOMPLETE} {missing}, which is one of its entry points")
    if not modules and PythonProject(package.folder).is_metapackage:
        return _proof_by_metadata(site, package, reports, who)
    for kind, verb in (("loaded", "imported"), ("found", "would import")):
        origins = [
            (module, report[kind][module]) for report in reports for module in modules if report[kind].get(module)
        ]
        for module, origin in origins:
            if not _is_from(source, module, Path(origin)):
                return Proof.of(package, False, f"{who} {verb} {module} from {origin}")
        if origins:
            place = "its wheel" if is_wheel else origins[0][1]
            return Proof.of(package, True, f"{who} {verb} {origins[0][0]} from {place}")
    if not modules and is_wheel:
        return Proof.of(package, False, f"{INCOMPLETE} any module")
    if not modules:
        return Proof.of(package, False, f"poly found no Python module in {package.folder}")
    return Proof.of(package, False, f"{who} {_ELSEWHERE}")


def _proof_by_metadata(site: ProjectSite, package: UpstreamPackage, reports: list[Report], who: str) -> Proof:
    """Nothing can be imported from a package that only brings others. Those have proofs of their own."""
    venv, name = Venv(site.folder / ".venv"), canonicalize_name(package.name)
    ran_there = any(Path(report["prefix"]).resolve() == venv.path.resolve() for report in reports)
    if ran_there and name in venv.installed() and name not in venv.released():
        return Proof.of(package, True, f"{who} ran with it installed, and it has no module of its own")
    return Proof.of(package, False, f"{who} {_ELSEWHERE}")


def _is_provided(site: ProjectSite, module: str) -> bool:
    """By any package of the environment."""
    installed = (site.folder / ".venv").glob(f"lib/*/site-packages/{module}*")
    linked = (name for package in site.packages for name in _content(site, package)[1])
    return any(path.name.partition(".")[0] == module for path in installed) or module in linked


def _is_from(source: Path, module: str, origin: Path) -> bool:
    """By its path or, for a copy, by its content."""
    own = source.joinpath(*module.split("."))
    if origin.name != "__init__.py":
        return _same_content(own.with_suffix(".py"), origin)
    if origin.parent.resolve() == own.resolve():
        return True
    files = [file for file in own.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    is_complete = all((own / file.relative_to(origin.parent)).exists() for file in origin.parent.rglob("*.py"))
    return is_complete and all(_same_content(file, origin.parent / file.relative_to(own)) for file in files)


def _same_content(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()
