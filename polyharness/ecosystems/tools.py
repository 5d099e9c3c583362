"""Programs that a repo asks for: runtimes somewhere on this machine, and package managers that poly fetches."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree
from polyharness.runner.excerpts import first_error
from polyharness.runner.running import CommandError, Runner


def fetched(tools: Path, wanted: str, runner: Runner, fetch: Callable[[Runner], None]) -> Path:
    """The folder in which `fetch` has run. Repos share it, so only the person's settings say where it comes from."""
    folder = tools / re.sub(r"[^\w.]+", "-", wanted).strip("-.")
    with locked(Path(f"{folder}.lock"), quiet=True):
        if not (folder / ".complete").exists():
            progress.step(f"Fetching {wanted}")
            remove_tree(folder)
            folder.mkdir()
            access = replace(runner.access, allowed=()).for_install()
            try:
                fetch(Runner(folder, runner.log, access=access))
            except CommandError as error:
                message = f"The repo needs {wanted}, which could not be fetched: {first_error(error.said)}"
                raise PolyError(message, hint="Install it, and run the command again.") from error
        (folder / ".complete").touch()
    return folder


def in_version_managers(places: Mapping[str, Iterable[tuple[str, str]]], program: str) -> list[Path]:
    """`places` gives a glob below each manager's root, the variable that moves that root, and its usual place."""
    return [
        found
        for glob, roots in places.items()
        for variable, usual in roots
        for found in sorted(Path(os.environ.get(variable) or Path.home() / usual).glob(f"{glob}/bin/{program}"))
    ]


def with_path(runner: Runner, folders: Iterable[Path]) -> Runner:
    first = list(map(str, folders))
    rest = runner.variables.get("PATH") or os.environ.get("PATH", os.defpath)
    return runner.with_variables({"PATH": os.pathsep.join([*first, rest])}) if first else runner
