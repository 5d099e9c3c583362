"""Runs an agent on Linux, and adopts its orphans so that none of them can hide from `poly stop`.

A daemon leaves its parent and its Unix session, and one such as Redis also overwrites its environment. This is run
as a script, with the standard library alone, and ends as the agent does.
"""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 2
_CANNOT_RUN = 127


def keep(command: list[str]) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: None)  # The agent gets it too, and must not be left before it has ended.
    try:
        agent = os.posix_spawnp(command[0], command, _first_environment(), setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        sys.stderr.write(f"Cannot run {command[0]}: {error.strerror}. See `poly doctor`.\n")
        sys.exit(_CANNOT_RUN)
    os.closerange(0, 2)  # Or the pipes would stay open after the agent has closed them.
    while (ended := os.wait())[0] != agent:
        pass
    _end_orphans()
    if (code := os.waitstatus_to_exitcode(ended[1])) < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _first_environment() -> dict[bytes, bytes]:
    """Python adds a locale to its own."""
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, _, value in entries if name}


def _end_orphans() -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    asked: set[int] = set()
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            is_late = time.monotonic() > deadline
            for child in _children() - (set() if is_late else asked):
                asked.add(child)
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL if is_late else signal.SIGTERM)
            time.sleep(0.05)


def _children() -> set[int]:
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(stat.parent.name))
    return found


if __name__ == "__main__":
    keep(sys.argv[1:])
