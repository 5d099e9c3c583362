"""Runs a command, and ends all that it has started when it ends.

A daemon leaves its parent and its Unix session, and one such as Redis also overwrites its environment. On Linux this
process adopts such orphans, so none can hide. It is run as a script, with the standard library alone.
"""

import _thread
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

AGENT, TESTS, SERVICE = "agent", "tests", "service"
"""Tests and services also end when stdin closes, as it does when poly is killed. A service may leave a daemon."""

STATE_PREFIX = "poly-state-"
"""Of the throwaway folder that a service is given as POLY_STATE."""

_GRACE_SECONDS = {AGENT: 2, TESTS: 2, SERVICE: 10}
_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_RUN = 127
_ADOPTS = sys.platform == "linux"


class _LetGoError(Exception):
    pass


def reaped(kind: str, command: Sequence[str]) -> list[str]:
    """What runs `command` under this script. It must be started in a Unix session of its own."""
    return [sys.executable, "-I", "-S", __file__, kind, *command]


def _keep(kind: str, command: list[str]) -> None:
    if _ADOPTS:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: None)  # The command gets it too, and must not be left before it has ended.
    child = _start(kind, command)
    try:
        if kind == AGENT:
            os.closerange(0, 2)  # Or the pipes would stay open after the agent has closed them.
        else:
            _watch_stdin()
        code = _wait(child, for_daemons=kind == SERVICE)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    except _LetGoError:
        os.killpg(0, signal.SIGTERM)
        code = -signal.SIGKILL
    _end_orphans(_GRACE_SECONDS[kind])
    if kind == SERVICE:
        _delete_state()
    _exit_with(code)


def _start(kind: str, command: list[str]) -> int:
    no_input = [] if kind == AGENT else [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    usual = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        return os.posix_spawnp(command[0], command, _first_environment(), file_actions=no_input, setsigdef=usual)
    except OSError as error:
        sys.stderr.write(f"Cannot run {command[0]}: {error.strerror}. See `poly doctor`.\n")
        sys.exit(_CANNOT_RUN)


def _first_environment() -> dict[bytes, bytes]:
    """Python adds a locale to its own."""
    if not _ADOPTS:
        return dict(os.environb)
    with open("/proc/self/environ", "rb") as file:  # noqa: PTH123  pathlib would double the time to start.
        entries = (entry.partition(b"=") for entry in file.read().split(b"\0"))
    return {name: value for name, _, value in entries if name}


def _watch_stdin() -> None:
    def let_go(*_: object) -> None:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        raise _LetGoError

    def watch(main_thread: int) -> None:
        os.read(0, 1)
        while True:  # A signal that comes just before the main thread blocks does not wake it.
            signal.pthread_kill(main_thread, signal.SIGUSR1)
            time.sleep(0.5)

    signal.signal(signal.SIGUSR1, let_go)
    _thread.start_new_thread(watch, (_thread.get_ident(),))


def _wait(child: int, *, for_daemons: bool) -> int:
    while (ended := os.wait())[0] != child:
        pass
    with suppress(ChildProcessError):
        while for_daemons and ended[1] == 0:
            os.wait()
    return os.waitstatus_to_exitcode(ended[1])


def _end_orphans(grace_seconds: float) -> None:
    """It gives up in the end, since one that was started with sudo cannot be ended."""
    started, asked = time.monotonic(), set[int]()
    while _has_children() and (waited := time.monotonic() - started) < 3 * grace_seconds:
        is_late = waited > grace_seconds
        if is_late and not _ADOPTS:
            os.killpg(0, signal.SIGKILL)
        for child in _children() - (set() if is_late else asked):
            asked.add(child)
            with suppress(OSError):
                os.kill(child, signal.SIGKILL if is_late else signal.SIGTERM)
        time.sleep(0.02)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _children() -> set[int]:
    from pathlib import Path

    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(stat.parent.name))
    return found


def _delete_state() -> None:
    """A poly that was killed cannot, and a database leaves much there."""
    import shutil

    if f"{os.sep}{STATE_PREFIX}" in (state := os.environ.get("POLY_STATE", "")):
        shutil.rmtree(state, ignore_errors=True)


def _exit_with(code: int) -> None:
    """As the command did: a negative code is a signal."""
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


if __name__ == "__main__":
    _keep(sys.argv[1], sys.argv[2:])
