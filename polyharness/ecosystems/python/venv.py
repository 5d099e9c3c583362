"""A project's virtual environment, filled by uv when there is one and by pip otherwise."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python.project import PythonProject
from polyharness.runner.running import Runner

if TYPE_CHECKING:  # It is slow to load, and a verdict that is remembered does not need it.
    from importlib.metadata import Distribution

_TEST_RUNNERS = ("pytest", "py.test", "coverage", "nose2")

# Installing pip takes seconds and many environments never need it, so it arrives when it is first run.
_PIP_ON_DEMAND = """\
import os, subprocess, sys
os.remove(__file__)
subprocess.run([sys.executable, "-m", "ensurepip", "--default-pip"], stdout=sys.stderr, check=True)
os.execv(sys.executable, [sys.executable, "-m", "pip", *sys.argv[1:]])
"""


@dataclass(frozen=True)
class Venv:
    path: Path

    @property
    def python(self) -> Path:
        return self.path / "bin/python"

    @property
    def site_packages(self) -> Path:
        if found := next(self.path.glob("lib/*/site-packages"), None):
            return found
        raise PolyError(f"{self.path} is not a virtual environment.", hint="Delete it and run `poly setup`.")

    @property
    def markers(self) -> dict[str, str]:
        found = re.search(r"^version(?:_info)? = ((\d+\.\d+)(\.\d+)?)", read_text(self.path / "pyvenv.cfg"), re.M)
        return {"python_full_version": found[1], "python_version": found[2]} if found else {}

    def create(self, runner: Runner, python: str) -> None:
        """`python` is a program, or a version for uv to get."""
        remove_tree(self.path)
        if runner.has("uv"):
            runner.run(["uv", "venv", "--quiet", "--no-project", "--python", python, self.path])
        else:
            runner.run([python, "-m", "venv", "--without-pip", self.path])
        (self.site_packages / "pip").mkdir()
        (self.site_packages / "pip/__main__.py").write_text(_PIP_ON_DEMAND)
        for name in ("pip", "pip3"):
            self._add_script(name, "-m", "pip")

    def fall_back_on(self, folders: Sequence[str]) -> None:
        """Let it import from `folders` what it does not hold itself."""
        (self.site_packages / "zz_poly_fallback.pth").write_text("\n".join(folders) + "\n")
        # pip takes these for installed, and the machine's own scripts would run outside the environment.
        for distribution in _distributions(folders):
            for entry in distribution.entry_points.select(group="console_scripts"):
                if entry.name in _TEST_RUNNERS and not (self.path / "bin" / entry.name).exists():
                    call = (
                        f"import sys; del sys.path[0]; import {entry.module}; sys.exit({entry.module}.{entry.attr}())"
                    )
                    self._add_script(entry.name, "-c", call)

    def install(self, runner: Runner, *arguments: str | Path) -> None:
        if runner.has("uv"):
            runner.run(["uv", "pip", "install", "--python", self.python, *arguments])
        else:
            runner.run([self.python, "-m", "pip", "install", *arguments])

    def installed(self) -> dict[str, "Distribution"]:
        found = _distributions([str(path) for path in self.path.glob("lib/*/site-packages")])
        return {canonicalize_name(one.name): one for one in found if one.read_text("METADATA")}

    def editable(self, folder: Path) -> "Distribution | None":
        """The distribution that is installed from `folder` in editable mode."""
        return next((one for one in self.installed().values() if editable_folder(one) == folder.resolve()), None)

    def is_stale(self, project: PythonProject) -> bool:
        """Whether its editable install may have fallen behind its sources."""
        version = project.dynamic_version
        installed = self.editable(project.folder) if project.is_built or version else None
        return installed is not None and (project.is_built or installed.version != version)

    def add_editable(self, runner: Runner, projects: Sequence[PythonProject]) -> None:
        """Without their dependencies, which may include each other at versions that were never released."""
        built = [project for project in projects if not project.is_plain]
        if built:
            self.add_alone(runner, *(word for project in built for word in ("--editable", project.folder)))
        for project in projects:
            if project not in built:
                self._add_by_path(project)

    def add_alone(self, runner: Runner, *arguments: str | Path) -> None:
        """In place of any copy, and without dependencies."""
        self.install(runner, "--no-deps", "--reinstall" if runner.has("uv") else "--force-reinstall", *arguments)

    def holds(self, wheel: Path) -> bool:
        """Whether that very file is installed. A wheel's folder is named for the sources that it was built from."""
        origins = (json.loads(one.read_text("direct_url.json") or "{}") for one in self.installed().values())
        return any(unquote(urlsplit(origin.get("url", "")).path) == str(wheel) for origin in origins)

    def released(self) -> dict[str, str]:
        """The version of each package that came from a registry."""
        return {name: one.version for name, one in self.installed().items() if not one.read_text("direct_url.json")}

    def remove(self, name: str) -> None:
        distribution = self.installed().get(canonicalize_name(name))
        paths = [Path(str(file.locate())).resolve() for file in (distribution.files if distribution else None) or ()]
        for path in (path for path in paths if path.is_relative_to(self.path.resolve())):
            path.unlink(missing_ok=True)
        # An empty folder would still be imported, as a namespace package.
        inside = {folder for path in paths for folder in path.parents if self.site_packages.resolve() in folder.parents}
        for folder in sorted(inside, reverse=True):
            remove_tree(folder / "__pycache__")
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def _add_script(self, name: str, *arguments: str) -> None:
        script = self.path / "bin" / name
        script.write_text(f'#!/bin/sh\nexec "$(dirname "$0")/python" {shlex.join(arguments)} "$@"\n')
        script.chmod(0o755)

    def _add_by_path(self, project: PythonProject) -> None:
        """What a build backend would do for a plain project, with no backend to download and no process to start."""
        name, version = str(project.metadata["name"]), str(project.metadata["version"])
        self.remove(name)
        stem = re.sub(r"\W", "_", canonicalize_name(name))
        info = f"{stem}-{re.sub(r'[^0-9A-Za-z.+!]', '_', version)}.dist-info"
        fields = [
            *("Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"),
            *(f"Provides-Extra: {extra}" for extra in project.metadata.get("optional-dependencies", ())),
            *(f"Requires-Dist: {line}" for line in project.static_requirements()),
        ]
        files = {
            f"{stem}.pth": str(project.source),
            f"{info}/METADATA": "\n".join(fields),
            f"{info}/INSTALLER": "poly",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: poly\nRoot-Is-Purelib: true\nTag: py3-none-any",
            f"{info}/direct_url.json": json.dumps({"url": project.folder.as_uri(), "dir_info": {"editable": True}}),
        }
        files[f"{info}/RECORD"] = "\n".join(f"{file},," for file in (*files, f"{info}/RECORD"))
        (self.site_packages / info).mkdir(exist_ok=True)
        for file, text in files.items():
            (self.site_packages / file).write_text(text + "\n")


def _distributions(folders: Sequence[str]) -> "Iterable[Distribution]":
    from importlib.metadata import distributions

    return distributions(path=list(folders))


def editable_folder(distribution: "Distribution") -> Path | None:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    return Path(unquote(urlsplit(origin["url"]).path)).resolve() if origin.get("dir_info", {}).get("editable") else None
