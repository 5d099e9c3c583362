"""How the CLI, the MCP server and a TUI reach a session's supervisor. Calls block, and any thread may make them."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from polyharness.agents.menus import Menus
from polyharness.agents.permissions import Approve, Policy
from polyharness.agents.processes import MARK, runs_under_agent, signal_and_wait
from polyharness.base import activity
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import appending
from polyharness.session.local import LocalSession
from polyharness.supervisor.address import (
    SupervisorAddress,
    log_file,
    recover,
    supervisor_command,
    supervisor_processes,
)
from polyharness.supervisor.protocol import (
    VERSION,
    OutsideCaller,
    Report,
    Status,
    TurnResult,
    Update,
    decode,
    decode_update,
    encode,
)
from polyharness.supervisor.states import lead_first, open_questions, resting_states

_START_SECONDS = 120
_GREETING_SECONDS = 30
_STOP_SECONDS = 60


class SupervisorGoneError(PolyError):
    def __init__(self) -> None:
        super().__init__(
            "The session's supervisor has stopped.", hint="The log is kept. Send another prompt to continue."
        )


@dataclass(frozen=True)
class Supervisor:
    """Calls that give an agent work start the supervisor if it is not running. A repo of None is the lead."""

    local: LocalSession
    agent: str | None = None
    """Who is calling, if that is an agent in its own UI."""
    approve: Approve | None = None
    """The policy for the work that such an agent hands out."""

    def prompt(self, job: str, prompts: Sequence[tuple[str | None, str]], policy: Policy) -> None:
        """Pairs of repo and text. Returns once they are logged. Agents that start get this process's environment."""
        self._call("prompt", id=job, prompts=prompts, policy=policy, environment=self._environment())

    def say(self, repo: str | None, text: str, policy: Policy) -> None:
        """It starts a turn, steers the one that is running, or waits in the queue."""
        self._call("say", repo=repo, text=text, policy=policy, environment=self._environment())

    def take_back(self, id: str) -> bool:
        """A queued message. False if the agent has it by now."""
        return bool(self._call("take_back", start=False, id=id))

    def interrupt(self, repo: str | None) -> bool:
        """End one agent's turn, and keep its process. False if it had none."""
        return bool(self._call("interrupt", start=False, repo=repo))

    def menus(self, repo: str | None) -> Menus:
        """This starts the agent if it is not running, and sends it no prompt."""
        menus: Menus = decode(Menus, self._call("menus", repo=repo, environment=self._environment()))
        return menus

    def choose(self, repo: str | None, setting: str, value: str) -> None:
        self._call("choose", repo=repo, id=setting, value=value)

    def ask_about_everything(self) -> None:
        self._call("ask_about_everything", start=False)

    def delegate(self, repo: str, task: str) -> None:
        self._call("delegate", repo=repo, task=task, caller=self._caller)

    def wait(self, timeout: float | None = None) -> Report:
        """For the lead. By default it blocks for as long as the lead's own timeout for tools allows."""
        report: Report = decode(Report, self._call("wait", timeout=timeout))
        return report

    def abandon_wait(self) -> None:
        """The lead will never see the answer to its `wait`, so that call must take no results."""
        self._call("abandon_wait", start=False)

    def send_message(self, to: str, text: str, sender: str | None = None) -> None:
        """To `lead`, a repo, or `person`, for whom it is a question."""
        self._call("send_message", to=to, text=text, sender=sender, caller=self._caller)

    def confirm(self, title: str, detail: str = "", repo: str | None = None, timeout: float | None = None) -> bool:
        """Whether the person agrees in time. No policy can answer for them."""
        return bool(self._call("confirm", title=title, detail=detail, repo=repo, timeout=timeout, caller=self._caller))

    def answer(self, request: str, text: str, policy: Policy | None = None) -> str | None:
        """Returns the job that goes on. `policy` is for a question whose own job has ended."""
        policy = policy or Policy(self.approve, attended=True)
        job: str | None = self._call("answer", id=request, text=text, policy=policy, environment=self._environment())
        return job

    def results(self, job: str) -> list[TurnResult]:
        """The turns of a job that is under way."""
        return list(decode(list[TurnResult], self._call("results", start=False, job=job) or []))

    def cancel(self, job: str) -> None:
        self._call("cancel", start=False, job=job)

    def stop_agent(self, repo: str | None) -> bool:
        """Cancel one agent's turns and end its process. False if it was not running."""
        return bool(self._call("stop_agent", start=False, repo=repo))

    def refresh(self) -> None:
        """Have a running supervisor read the session and config again."""
        self._call("refresh", start=False)

    def environment(self) -> dict[str, str]:
        return dict(self._call("environment", start=False) or {})

    def status(self) -> Status:
        with suppress(SupervisorGoneError):
            if live := self._call("status", start=False):
                status: Status = decode(Status, live)
                return status
        if SupervisorAddress.of(self.local):
            recover(self.local)
        session = self.local.state()
        states = resting_states(session, self.local.writer) if session.turns else {}
        return Status(lead_first(states), open_questions(session))

    @contextmanager
    def watch(self) -> Iterator[Iterator[Update]]:
        """All that happens from now on, beginning with a Status. If the supervisor ends, so does the iterator."""
        with self._start() as channel:
            _exchange(channel, "watch", {})
            yield _logging_states(map(decode_update, _lines(channel)))

    def stop(self) -> bool:
        """End the supervisor and every process of the session's agents. False if there was none."""
        processes = supervisor_processes(self.local)
        # A signal reaches a supervisor of any version, and the second one even a supervisor that is stuck.
        for number in (signal.SIGTERM, signal.SIGKILL):
            signal_and_wait(processes, number, _STOP_SECONDS)
        return bool(recover(self.local) or processes)

    @property
    def _caller(self) -> OutsideCaller:
        return OutsideCaller(self.agent, self.approve)

    def _environment(self) -> dict[str, str] | None:
        return None if runs_under_agent(self.local) else _without_mark()

    def _call(self, method: str, *, start: bool = True, **arguments: object) -> Any:
        channel = self._start() if start else self._connect()
        if channel is None:
            return None
        with channel, activity.timed("supervisor", method):
            return _exchange(channel, method, arguments)

    def _connect(self) -> BinaryIO | None:
        if (address := SupervisorAddress.of(self.local)) is None:
            return None
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_GREETING_SECONDS)
            try:
                connection.connect(address.socket)
                greeting = connection.recv(100)
            except TimeoutError as error:
                raise PolyError(
                    "The session's supervisor does not answer.", hint="Stop it with `poly stop`."
                ) from error
            except OSError:
                return None
            if not greeting:
                return None
            if greeting != b"%d\n" % VERSION:
                hint = (
                    "Stop them with `poly stop`, or `/stop` in the app. Their work is kept, and your next prompt "
                    "continues it."
                )
                raise PolyError("Another version of poly runs this session's agents.", hint=hint)
            connection.settimeout(None)
            return cast(BinaryIO, connection.makefile("rwb"))  # It keeps the socket open until it is closed too.

    def _start(self) -> BinaryIO:
        deadline = time.monotonic() + _START_SECONDS
        launcher = None
        while (channel := self._connect()) is None:
            if runs_under_agent(self.local):  # An agent that outlived its supervisor must not bring it back.
                raise SupervisorGoneError
            status = launcher.poll() if launcher else 0
            if status == -signal.SIGTERM:
                raise SupervisorGoneError
            if status or time.monotonic() > deadline:
                hint = f"Run `poly stop` and try again. {log_file(self.local)} may say why."
                raise PolyError("The session's supervisor did not start.", hint=hint)
            if status == 0:  # None was launched, or it found the lock held by one that has since ended.
                launcher = self._launch()
            time.sleep(0.02)
        if launcher:
            threading.Thread(target=launcher.wait, daemon=True).start()  # Or it would end as a zombie.
        return channel

    def _launch(self) -> subprocess.Popen[bytes]:
        log = log_file(self.local)
        self.local.require_workspace()
        activity.log(f"starting the supervisor, which logs to {log}")
        with appending(log) as output:
            return subprocess.Popen(
                supervisor_command(self.local),
                cwd="/",
                env=_without_mark(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )


def _logging_states(updates: Iterator[Update]) -> Iterator[Update]:
    """Agents run in the supervisor's process, so `-v` times them by the states that it reports."""
    latest: dict[str | None, tuple[str, float]] = {}
    for update in updates:
        for one in update.agents if isinstance(update, Status) else ():
            state, since = latest.get(one.repo, (None, 0))
            if one.state != state:
                latest[one.repo] = one.state, time.monotonic()
                before = f", after {time.monotonic() - since:.3f} s {state}" if state else ""
                activity.log(f"agent {one.agent} ({one.repo or 'lead'}): {one.state}{before}")
        yield update


def _without_mark() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != MARK}


def _exchange(channel: BinaryIO, method: str, arguments: dict[str, object]) -> Any:
    with suppress(ConnectionError):
        channel.write(encode({"method": method, "arguments": arguments}) + b"\n")
        channel.flush()
    if (line := next(_lines(channel), None)) is None:
        raise SupervisorGoneError
    reply = json.loads(line)
    if error := reply.get("error"):
        raise (UsageError if error["usage"] else PolyError)(error["message"], hint=error["hint"])
    return reply["result"]


def _lines(channel: BinaryIO) -> Iterator[bytes]:
    with suppress(ConnectionError):
        while (line := channel.readline()).endswith(b"\n"):
            yield line
