"""Finding and ending everything that an agent started, even after the agent or its supervisor has died."""

import hashlib
import os
import signal
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

import psutil

from polyharness.base import reaper
from polyharness.session.local import LocalSession

MARK = "POLY_AGENT_MARK"
"""The variable that an agent's descendants inherit, wherever they move in the process tree."""

_GRACE_SECONDS = 3
_SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL)


def session_mark(local: LocalSession) -> str:
    """The marks of all the session's agents start with this. A copy of the session in another home has its own."""
    return hashlib.sha256(os.fsencode(local.folder)).hexdigest()[:16]


def runs_under_agent(local: LocalSession) -> bool:
    return os.environ.get(MARK, "").startswith(session_mark(local))


def kept(command: Sequence[str]) -> list[str]:
    return reaper.reaped(reaper.AGENT, command) if sys.platform == "linux" else list(command)


def end_processes(mark: str, *, leaders: Collection[int] = ()) -> int:
    """End the processes whose mark starts with `mark`, and those in the Unix sessions of `leaders`. Counts them."""
    found: set[psutil.Process] = set()
    for number in _SIGNALS:  # Each round looks again, for what was started in the meantime.
        found.update(_family(mark, leaders))
        signal_and_wait(found, number, _GRACE_SECONDS)
    return len(found)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def signal_and_wait(processes: Collection[psutil.Process], number: int, seconds: float) -> None:
    """Until they have ended, or for `seconds`."""
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _family(mark: str, leaders: Collection[int]) -> set[psutil.Process]:
    """A process that cleared its environment is still known by its Unix session, or by its parent."""
    sessions: dict[psutil.Process, int] = {}
    wanted = set(leaders)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            sessions[process] = os.getsid(pid)
            if process.environ().get(MARK, "").startswith(mark):
                wanted.add(sessions[process])
    family = {process for process, session in sessions.items() if session in wanted}
    for process in list(family):
        with suppress(psutil.Error):
            family.update(process.children(recursive=True))
    return {process for process in family if process.pid != os.getpid() and is_alive(process)}
