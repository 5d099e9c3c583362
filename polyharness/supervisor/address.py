"""Where a session's supervisor listens, the lock that keeps it the only one, and clearing up after a killed one."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import psutil

from polyharness.agents.processes import end_processes, is_alive, session_mark
from polyharness.agents.records import agents_folder
from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError, locked, write_atomically
from polyharness.session.events import Author
from polyharness.session.events.turns import TurnEnded
from polyharness.session.local import LocalSession

_LONGEST_PARENT = 70  # A socket's whole path is limited to about 100 bytes.
_FOLDER_PREFIX = "poly-supervisor-"
_CLOCK_SLACK_SECONDS = 5
_CAUSE = "The supervisor died during this turn. What the agent had done is kept; send another prompt to continue."


@dataclass(frozen=True)
class SupervisorAddress:
    """It is written beside the session, since two terminals can disagree about the temporary folder."""

    socket: str
    pid: int
    started: float

    @classmethod
    def of(cls, local: LocalSession) -> Self | None:
        """The supervisor may have died since."""
        try:
            kept = json.loads(_file(local).read_bytes())
            # A copy of the home folder must not reach the original's supervisor.
            is_ours = kept["folder"] == str(local.folder)
            return cls(kept["socket"], kept["pid"], kept["started"]) if is_ours else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    @classmethod
    def claim(cls, local: LocalSession) -> Self:
        """A socket path for this process, in a new folder that only its user can enter."""
        for parent in (os.environ.get("XDG_RUNTIME_DIR"), tempfile.gettempdir(), "/tmp"):
            if parent and len(os.fsencode(parent)) <= _LONGEST_PARENT and os.access(parent, os.W_OK):
                folder = tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=parent)
                address = cls(f"{folder}/s", os.getpid(), psutil.Process().create_time())
                write_atomically(_file(local), json.dumps({"format": 1, "folder": str(local.folder)} | asdict(address)))
                return address
        raise PolyError("There is no folder for the supervisor's socket.", hint="Set TMPDIR to a short, writable path.")

    def release(self, local: LocalSession) -> None:
        _file(local).unlink(missing_ok=True)
        if (folder := Path(self.socket).parent).name.startswith(_FOLDER_PREFIX):
            shutil.rmtree(folder, ignore_errors=True)

    def process(self) -> psutil.Process | None:
        """None if it has ended, even if its id has gone to another process."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(process.create_time() - self.started) < _CLOCK_SLACK_SECONDS and is_alive(process):
                return process
        return None


def supervisor_command(local: LocalSession) -> list[str]:
    home = local.home
    place = (home.config_file, home.data, home.cache, local.id)
    return [sys.executable, "-P", "-m", "polyharness.supervisor", *map(str, place)]


def supervisor_processes(local: LocalSession) -> set[psutil.Process]:
    """The one that listens, and any that is still starting and so has no address yet."""
    arguments, address = supervisor_command(local)[1:], SupervisorAddress.of(local)
    found = {
        process for process in psutil.process_iter(["cmdline"]) if (process.info["cmdline"] or [])[1:] == arguments
    }
    listening = address.process() if address else None
    return found | {listening} if listening else found


def supervisor_lock(local: LocalSession, *, seconds: float) -> AbstractContextManager[None]:
    """Held by the supervisor for its whole life, and by whoever clears up after one that was killed."""
    agents_folder(local).mkdir(exist_ok=True)  # Fails for a deleted session, whose folder `locked` would bring back.
    return locked(agents_folder(local) / "supervisor.lock", seconds=seconds)


def recover(local: LocalSession) -> int:
    """Does nothing while a supervisor runs. Counts the processes that were left behind."""
    try:
        with supervisor_lock(local, seconds=0):
            return clear_up(local)
    except BusyError:
        return 0


def clear_up(local: LocalSession) -> int:
    """For the holder of the supervisor's lock."""
    left_behind = end_processes(session_mark(local))
    for turn in local.state().turns.values():
        started = turn.started
        if turn.ended is None and started.supervised and started.writer == local.writer:
            ended = TurnEnded(
                turn=started.turn,
                repo=started.repo,
                agent=started.agent,
                status="failed",
                failure="interrupted",
                cause=_CAUSE,
            )
            local.record(ended, author=Author(person=started.author.person, agent=started.agent, repo=started.repo))
    if stale := SupervisorAddress.of(local):
        stale.release(local)
    return left_behind


def log_file(local: LocalSession) -> Path:
    return agents_folder(local) / "supervisor.log"


def _file(local: LocalSession) -> Path:
    return agents_folder(local) / "supervisor.json"
