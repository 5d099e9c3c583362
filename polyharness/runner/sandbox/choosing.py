"""Which sandbox this machine has, found by trying it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.job import current_job
from polyharness.base.text import shorten
from polyharness.config.sandbox import MachineSettings
from polyharness.runner.sandbox.bubblewrap import Bubblewrap
from polyharness.runner.sandbox.machine import own_path
from polyharness.runner.sandbox.seatbelt import Seatbelt

Sandbox = Bubblewrap | Seatbelt

_PROBE_SECONDS = 20


class NoSandboxError(PolyError):
    pass


@dataclass(frozen=True)
class Lack:
    reason: str
    remedy: str


def find_sandbox(home: Home, changeable: Sequence[Path] = ()) -> Sandbox | Lack:
    kind = Seatbelt if sys.platform == "darwin" else Bubblewrap
    if program := shutil.which(kind.command, path=os.pathsep.join(map(str, own_path(home, changeable)))):
        return _tried(kind, program, os.stat(program).st_mtime_ns)
    return Lack(f"{kind.name} is not installed", kind.how_to_get)


def choose_sandbox(machine: MachineSettings, *, tell: bool, changeable: Sequence[Path] = ()) -> Sandbox | None:
    """None to run unconfined. With `tell`, the person hears of a missing one, once in each job."""
    if machine.sandbox == "off":
        return None
    if not isinstance(found := find_sandbox(machine.home, changeable), Lack):
        return found
    if machine.sandbox == "required":
        raise NoSandboxError(f"A sandbox is required, and {found.reason}.", hint=found.remedy)
    if tell and current_job().is_first("no sandbox"):
        progress.notice(
            f"The repos' code runs without a sandbox, so it can access all your files: {found.reason}. "
            f'{found.remedy} To run without one and hide this warning, set `sandbox = "off"` in config.toml.'
        )
    return None


@lru_cache
def _tried(kind: type[Sandbox], program: str, changed_at: int) -> Sandbox | Lack:
    said = ""
    for variant in kind.variants(program):
        try:
            done = subprocess.run(
                variant.probe(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=_PROBE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            said = getattr(error, "strerror", "it hangs")
            continue
        if done.stdout.strip() == "confined":
            return variant
        said = done.stderr.strip().partition("\n")[0] or "it does not restrict anything"
    return Lack(f"{kind.name} does not work here ({shorten(said.rstrip('.'), 150)})", kind.how_to_mend())
