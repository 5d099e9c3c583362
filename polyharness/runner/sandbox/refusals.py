"""Telling when the sandbox may be why a command failed, and which setting would allow what it lacked."""

import os
import re
from pathlib import Path

from polyharness.runner.sandbox.confinement import allowing
from polyharness.runner.sandbox.confining import Confined
from polyharness.runner.sandbox.machine import paths_in

_NOT_WRITABLE = re.compile(r"(?i)read-?only file ?system|EROFS|operation not permitted|EPERM|directory nonexistent")
_FAULT = re.compile(
    r"(?i)no such|not (be )?found|not exist|not appear|not a git|ENOENT"
    r"|cannot|can't|could not|unable|denied|missing|fail"
)
_NO_LOGIN = re.compile(
    r"(?i)\bE?40[13]\b(?![.:]\d)|unauthori[sz]ed|\(publickey|could not read username|no credentials|locate credentials"
    r"|no password supplied|using password: no"
)
_NO_MODULE = re.compile(r"(?i)no module named|cannot find (module|package)|cannot load such file")
_NOT_STARTED = re.compile(r"\A(?:bwrap|sandbox-exec): .+")
_PROGRAM = re.compile(r"^/\S*bin/[\w.-]+: ")
_MOST_LINES = 200


def explain(confined: Confined, output: str) -> str | None:
    repo = confined.confinement.repo
    if said := _NOT_STARTED.match(output):
        return f"The sandbox could not start ({said[0].rstrip('.')}). To run without it, set POLY_SANDBOX=off."
    lines = [
        line for line in output.splitlines() if "/" in line and (_NOT_WRITABLE.search(line) or _FAULT.search(line))
    ]
    for line in list(dict.fromkeys(lines))[-_MOST_LINES:]:
        complaint = _PROGRAM.sub("", line).replace(str(confined.home.folder), str(Path.home()))
        for path in reversed(paths_in(f" {complaint}")):
            refusal = _kept_from_writing(confined, path) if _NOT_WRITABLE.search(line) else None
            if refusal := refusal or _kept_from_reading(confined, path):
                return refusal
    if _NO_MODULE.search(output) and (refusal := _kept_from_neighbours(confined)):
        return refusal
    if _NO_LOGIN.search(output):
        whose = (
            "Only your package managers' credentials are available there"
            if confined.access.installs
            else "No credentials are available there"
        )
        return (
            f"It ran in the sandbox. {whose}. If it needs a file with credentials, "
            f"{allowing(repo, 'sandbox_read', 'PATH')}."
        )
    return None


def _kept_from_writing(confined: Confined, path: Path) -> str | None:
    nearest = next(one for one in (path, *path.parents) if os.path.exists(one))
    if confined.view.mode_at(nearest) not in ("read", "hidden") or path.is_relative_to("/proc"):
        return None
    if ".git" in path.parts:
        return f"The sandbox keeps it from changing git's own files, such as {_shown(path)}."
    wanted = path if nearest in (Path.home(), Path("/")) else nearest
    setting = allowing(confined.confinement.repo, "sandbox_write", _shown(wanted))
    first = "" if os.path.exists(wanted) else "create it, and "  # Only what exists can be mounted.
    return f"The sandbox kept it from writing to {_shown(path)}. To allow that, {first}{setting}."


def _kept_from_reading(confined: Confined, path: Path) -> str | None:
    machine, view = confined.home.machine, confined.view
    if not os.path.exists(path) or view.mode_at(path) in ("read", "write") or machine.is_wide(path):
        return None
    if any(rule.path.is_relative_to(path.resolve()) for rule in view.rules() if rule.mode != "hidden"):
        return None
    is_risky = machine.is_private(path) or path.is_socket()
    advice = "If you trust the repo with all that this gives access to" if is_risky else "To allow that"
    setting = allowing(confined.confinement.repo, "sandbox_read", _shown(path))
    return f"The sandbox kept it from reading {_shown(path)}. {advice}, {setting}."


def _kept_from_neighbours(confined: Confined) -> str | None:
    """A script that a command names is shown without the modules beside it."""
    for script in filter(os.path.isfile, confined.home.machine.named_in(confined.confinement.commands)):
        if confined.view.mode_at(script.parent) not in ("read", "write"):
            setting = allowing(confined.confinement.repo, "sandbox_read", _shown(script.parent))
            return (
                f"The sandbox let it read {_shown(script)}, but no other file in that folder. If it needs more, "
                f"{setting}."
            )
    return None


def _shown(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)
