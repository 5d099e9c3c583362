"""Which of a session's services are running on this machine, and where."""

import json
import os
import signal
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError, locked, write_atomically
from polyharness.base.home import Cached
from polyharness.session.local import LocalSession

_STOPPING_SECONDS = 120


@dataclass(frozen=True)
class RunningService:
    name: str
    repo: str | None
    address: str
    variables: dict[str, str]
    """For whatever needs it."""
    log: Path
    exposed: bool = False
    """It listens on more than loopback."""

    def describe(self) -> str:
        variables = "".join(f" {name}={value}" for name, value in self.variables.items())
        return f"{self.name} at {self.address}{',' * bool(variables)}{variables} (log: {self.log})"


@dataclass(frozen=True)
class Running:
    services: list[RunningService]
    """Empty while they are starting."""
    pid: int
    """Of the process that holds them."""
    detached: bool

    @classmethod
    def of(cls, local: LocalSession) -> Self | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(_file(local).read_bytes())
            services = [RunningService(**one | {"log": Path(one["log"])}) for one in saved["services"]]
            return cls(services, saved["pid"], saved["detached"]) if _is_held(local) else None
        return None

    def save(self, local: LocalSession) -> None:
        write_atomically(_file(local), json.dumps(asdict(self), default=os.fspath))


def variables_for(local: LocalSession, needs: Iterable[str]) -> dict[str, str]:
    """Of those that are running."""
    wanted = set(needs)
    services = running.services if wanted and (running := Running.of(local)) else []
    return {name: value for one in services if one.name in wanted for name, value in one.variables.items()}


def holding(local: LocalSession, *, seconds: float) -> AbstractContextManager[None]:
    """The lock shows that the record is true, since the system frees it when its holder dies."""
    return locked(_lock(local), seconds=seconds, quiet=True)


def stop_services(local: LocalSession) -> bool:
    """Returns once they have ended, and whether any were running."""
    if not (running := Running.of(local)):
        return False
    with suppress(ProcessLookupError):
        os.kill(running.pid, signal.SIGTERM)
    try:
        with holding(local, seconds=_STOPPING_SECONDS):
            return True
    except BusyError as error:
        raise PolyError("The session's services did not stop.", hint=f"Kill the process {running.pid}.") from error


def forget(local: LocalSession) -> None:
    _file(local).unlink(missing_ok=True)


def logs_folder(local: LocalSession) -> Path:
    return local.home.logs_of("services", local.id)


def _is_held(local: LocalSession) -> bool:
    try:
        # Shared, or two who ask at once would take each other for the holder.
        with locked(_lock(local), shared=True, seconds=0):
            return False
    except BusyError:
        return True


def _file(local: LocalSession) -> Path:
    return _lock(local).with_suffix(".json")


def _lock(local: LocalSession) -> Path:
    return local.home.cached(Cached.LOCKS) / f"services-{local.id}.lock"
