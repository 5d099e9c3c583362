"""One service: its start, its readiness, and the proof that it is the one that answers on its port."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address
from pathlib import Path
from string import Template

import psutil

from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.config.services import ServiceSettings
from polyharness.runner.background import Background, in_background
from polyharness.runner.logs import log_tail
from polyharness.runner.running import NO_LOG, Runner, TimeLimitError
from polyharness.services.errors import ServiceError
from polyharness.services.ports import HOST, Port, answering_host

# A container's port is published by the engine, which is no child of the command.
_IN_A_CONTAINER = re.compile(r"(?<![\w.=-])(docker|podman|nerdctl)(-compose)? ([^;&|]* )?(run|up|start)\b")
_PROBE_SECONDS = 10
_LINES_SHOWN = 10
_LINES_READ = 1000


@dataclass
class Service:
    name: str
    settings: ServiceSettings
    repo: str | None
    runner: Runner
    """In its folder, with its own log."""
    port: Port
    state: Path
    host: str = HOST
    _process: Background = field(init=False)
    _started_by: Runner = field(init=False)

    @property
    def address(self) -> str:
        return f"{self.host if self.host == HOST else f'[{self.host}]'}:{self.port.number}"

    def variables(self, port: int) -> dict[str, str]:
        """For whatever needs it, and is to reach it at `port`."""
        values = {"PORT": port, "POLY_STATE": self.state}
        return {name: Template(text).safe_substitute(values) for name, text in self.settings.env.items()}

    @contextmanager
    def running(self, given: Mapping[str, str], folders: Sequence[Path]) -> Iterator[None]:
        """Ready inside. `given` and `folders` are those of the services that it needs."""
        own = {"PORT": str(self.port.number), "POLY_STATE": str(self.state)}
        runner = replace(self.runner, variables={"HOST": HOST, **self.runner.variables, **given, **own})
        runner = runner.writing(self.state, *folders).told_to(self.settings.start, str(self.settings.ready))
        is_own = runner.confinement is None or self.settings.start in runner.confinement.commands
        if is_own and _IN_A_CONTAINER.search(self.settings.start):  # Whoever can reach the engine can reach everything.
            runner = runner.unconfined()
        if not runner.folder.is_dir():
            raise PolyError(f"The service {self.name} has no folder {self.settings.folder}.", hint=self._mend("folder"))
        self._started_by = runner
        with in_background(runner, self.settings.start) as self._process:
            if self.settings.ready is not False:
                self._await_ready(replace(runner, log=NO_LOG, seconds=_PROBE_SECONDS))
            yield

    @property
    def is_exposed(self) -> bool:
        """Whether other machines can reach its port."""
        return any(port == self.port.number and not ip_address(host).is_loopback for host, port in self._listening())

    def check_alive(self, when: str) -> None:
        if (status := self._process.status) is not None:
            how = f"on signal {-status}" if status < 0 else f"with exit status {status}"
            raise self._failure(f"exited {when}, {how}", self._mend("start"), has_ended=True)

    def _await_ready(self, prober: Runner) -> None:
        started = time.monotonic()
        while True:
            self.check_alive("before it was ready")
            if host := answering_host(self.port.number):
                self.host = host
                self._check_port_is_its_own()
                if not (lack := self._not_ready(prober)):
                    return
            else:
                lack = self._not_listening()
            if (waited := time.monotonic() - started) > self.settings.timeout:
                hint = self._mend("ready" if host else "start") + " If it is only slow, raise `timeout` there."
                raise self._failure(f"was not ready within {self.settings.timeout:g} seconds: {lack}", hint)
            current_job().pause(min(0.03 + waited / 20, 0.5))

    def _check_port_is_its_own(self) -> None:
        """Or the tests could pass against a server that was left over from other code."""
        if self.port.number in self._ports() or _IN_A_CONTAINER.search(self.settings.start):
            return
        current_job().pause(0.2)  # One process may be handing the port over to another.
        self.check_alive("before it was ready")
        if self.port.number not in self._ports() and answering_host(self.port.number):
            hint = (
                "Run the command again. If `start` asks another process to launch the service, make it launch the "
                "service directly."
            )
            raise self._failure(f"found its port, {self.port.number}, taken by another program", hint)

    def _not_listening(self) -> str:
        others = ", ".join(map(str, sorted(self._ports())))
        return f"it listens on {others}, not on $PORT" if others else "nothing listens on $PORT"

    def _not_ready(self, prober: Runner) -> str | None:
        if path := self.settings.ready_path:
            return _not_answering(HTTPConnection(self.host, self.port.number, timeout=_PROBE_SECONDS), path)
        try:
            status = prober.status(self.settings.ready) if self.settings.ready else 0
        except TimeLimitError:
            return "its `ready` command hangs"
        return f"its `ready` command exits with {status}" if status else None

    def _ports(self) -> set[int]:
        return {port for _, port in self._listening()}

    def _listening(self) -> set[tuple[str, int]]:
        found = set()
        with suppress(psutil.Error):
            for process in psutil.Process(self._process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    listening = (one for one in process.net_connections("tcp") if one.status == psutil.CONN_LISTEN)
                    found |= {(one.laddr.ip.removeprefix("::ffff:"), one.laddr.port) for one in listening}
        return found

    def _failure(self, what: str, hint: str, *, has_ended: bool = False) -> ServiceError:
        self._process.stop()  # Only then does the log hold its last words.
        said = _without_repeats(log_tail(self.runner.log, lines=_LINES_READ))
        hint = " ".join(filter(None, [hint, self._started_by.about_sandbox(said), f"Its log is {self.runner.log}."]))
        return ServiceError(f"The service {self.name} {what}.", hint=hint, said=said, has_ended=has_ended)

    def _mend(self, key: str) -> str:
        return f"Fix what its log shows, or `{key}` under `[services.{self.name}]` in config.toml."


def _not_answering(connection: HTTPConnection, path: str) -> str | None:
    try:
        connection.request("GET", path)
        status = connection.getresponse().status
    except (OSError, HTTPException):
        return f"{path} does not answer"
    finally:
        connection.close()
    return f"{path} answers with {status}" if status >= 400 else None


def _without_repeats(log: str) -> str:
    """A server logs each probe of its health, which would push the cause out of sight."""
    lines = log.splitlines()
    latest = {re.sub(r"\d+", "", line): place for place, line in enumerate(lines)}
    return "\n".join(lines[place] for place in sorted(latest.values())[-_LINES_SHOWN:])
