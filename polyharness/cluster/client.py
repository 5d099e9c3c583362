"""Sending tasks to a scheduler, and taking their answers as they come."""

import hashlib
import json
import logging
import pkgutil
import queue
import re
import secrets
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from polyharness._version import __version__
from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.job import current_job
from polyharness.base.parallel import in_daemon_thread
from polyharness.base.text import listed, printable, shorten, without_credentials
from polyharness.cluster.worker import perform

Work = Callable[[Home, bytes, Mapping[str, bytes]], bytes]
"""A function at the top of one of poly's modules. It gets the worker's home, a task's content and its attachments."""

_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})/?")
# Enough for a cluster to see that it should grow, and few enough to keep this process small.
_TASKS_AHEAD, _BYTES_AHEAD = 256, 64_000_000
_SMALL_ATTACHMENT = 100_000
_COUNTING_SECONDS = 1.0
_PATIENCE = 4
"""How many of Dask's connect timeouts, of 30 seconds unless set, a cluster may be without a worker."""
_INSTALL = f"Install poly {__version__} with its `cluster` extra where each worker and the scheduler run."


class ClusterLostError(PolyError):
    """No fault of the task that it answers."""


@dataclass(frozen=True)
class Task:
    name: str
    content: bytes
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    """A large one crosses to the cluster once, however many tasks have it."""


class Answer(NamedTuple):
    name: str
    worker: str
    content: bytes | PolyError
    """Someone else's data, or why there is none."""


def check_address(url: str) -> None:
    """Also that Dask is installed, so that a command can fail before it has done any work."""
    if not (found := _ADDRESS.fullmatch(url)) or not 0 < int(found["port"]) < 2**16:
        hint = "Give it as `dask scheduler` prints it, such as tcp://scheduler.example:8786."
        raise UsageError(f"{without_credentials(url)!r} is not the address of a Dask scheduler.", hint=hint)
    try:
        import distributed  # noqa: F401
    except ImportError as error:
        hint = "Install poly again with its `cluster` extra."
        raise PolyError("This poly was installed without support for clusters.", hint=hint) from error


def run_on(url: str, work: Work, tasks: Iterable[Task]) -> Generator[Answer, None, None]:
    """One answer for each task, in the order in which they end. A task is taken from `tasks` only when it is due.

    It raises if the cluster cannot be used at all. Closing it, or cancelling the job, ends the tasks on the workers.
    """
    check_address(url)
    waiting = iter(tasks)
    if (first := next(waiting, None)) is None:
        return
    with _connected(url) as client:
        yield from _Run(client, url, f"{work.__module__}:{work.__qualname__}").answers(chain([first], waiting))


@contextmanager
def _connected(url: str) -> Iterator[Any]:
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    for name in ("distributed", "tornado"):  # What matters of theirs comes as an error or an answer.
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", category=VersionMismatchWarning)
    warnings.filterwarnings("ignore", "Sending large graph")
    progress.step(f"Connecting to {url}")
    try:
        client = _patiently(lambda: Client(url.rstrip("/"), set_as_default=False, name="poly"))
    except Exception as error:  # Dask has no error of its own for a refusal, a bad certificate or another protocol.
        hint = "Check the address, and that `dask scheduler` runs there. For tls://, see docs/reference/cluster.md."
        raise PolyError(f"Cannot reach the scheduler at {url}: {_said(error)}", hint=hint) from error
    try:
        _refuse_other_versions(client)
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=5)  # The scheduler then cancels whatever this client has asked for.


def _patiently(call: Callable[[], Any]) -> Any:
    """A call that may wait for the network, in a job that may be cancelled."""
    outcome = in_daemon_thread(call)
    while not outcome.done():
        current_job().pause(0.01)
    return outcome.result()


def _refuse_other_versions(client: Any) -> None:
    asking = (pkgutil.resolve_name, "polyharness._version:__version__")  # It needs nothing of poly's to be read.
    try:
        versions = _patiently(lambda: client.run(*asking, on_error="return"))
    except Exception as error:
        raise PolyError(f"The cluster does not answer: {_said(error)}", hint=_INSTALL) from error
    # One that has just been lost answers with an OSError.
    others = {one: its for one, its in versions.items() if its != __version__ and not isinstance(its, OSError)}
    if others:
        raise _refusal({one: its if isinstance(its, str) else None for one, its in others.items()})


def _refusal(versions: Mapping[str, str | None]) -> PolyError:
    workers = [f"{worker} has {f'poly {version}' if version else 'no poly'}" for worker, version in versions.items()]
    named = shorten(printable(listed(workers, 3)), 300)
    return PolyError(f"Every worker needs poly {__version__}, and {named}.", hint=_INSTALL)


class _Sent(NamedTuple):
    name: str
    size: int
    futures: list[Any]
    """Its own, and those of its large attachments. Dask forgets each when nothing refers to it."""


class _Run:
    def __init__(self, client: Any, url: str, function: str) -> None:
        import dask.config
        from dask.utils import parse_timedelta

        self._client, self._url, self._function = client, url, function
        self._sent: dict[str, _Sent] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._large: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._bytes = self._threads = self._answered = 0
        self._counted_at, self._staffed_at = float("-inf"), time.monotonic()
        self._patience = _PATIENCE * float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))

    def answers(self, tasks: Iterator[Task]) -> Iterator[Answer]:
        task = next(tasks, None)
        while task or self._sent:
            current_job().pause()
            if self._ended.empty() and (loss := self._loss()):
                if not self._answered:
                    raise loss
                names = chain(
                    [one.name for one in self._sent.values()], (one.name for one in chain([task], tasks) if one)
                )
                yield from (Answer(name, "", loss) for name in names)
                return
            if task and self._has_room and self._ended.empty():
                self._submit(task)
                task = next(tasks, None)
            elif future := self._next_ended():
                sent = self._sent.pop(future.key)
                self._bytes, self._answered = self._bytes - sent.size, self._answered + 1
                yield self._answer(sent.name, future)

    @property
    def _has_room(self) -> bool:
        is_short = len(self._sent) < self._threads + _TASKS_AHEAD and self._bytes < _BYTES_AHEAD
        return is_short and self._client.status == "running"

    def _next_ended(self) -> Any:
        with suppress(queue.Empty):
            return self._ended.get(timeout=0.1)
        return None

    def _submit(self, task: Task) -> None:
        key, size, values = f"poly-{secrets.token_hex(16)}", len(task.content), []
        for content in task.attachments.values():
            if len(content) <= _SMALL_ATTACHMENT:
                values.append(content)
                size += len(content)
                continue
            # As a task, and not as scattered data, it outlives the worker that holds it.
            if (future := self._large.get(name := f"attachment-{hashlib.sha256(content).hexdigest()}")) is None:
                future = self._large[name] = self._client.submit(bytes, content, key=name)
                size += len(content)
            values.append(future)
        arguments = (__version__, self._function, task.content, list(task.attachments), *values)
        future = self._client.submit(perform, *arguments, key=key)
        future.add_done_callback(self._ended.put)
        self._sent[key] = _Sent(task.name, size, [future, *(one for one in values if not isinstance(one, bytes))])
        self._bytes += size

    def _loss(self) -> PolyError | None:
        """Why no more answers will come."""
        if (now := time.monotonic()) - self._counted_at < _COUNTING_SECONDS:
            return None
        try:
            if self._client.status != "running":
                return self._lost_scheduler()
            self._threads = sum(self._client.nthreads().values())
        except Exception:  # noqa: BLE001 - whatever it is, the scheduler did not answer
            return self._lost_scheduler()
        self._counted_at = now
        if self._threads:
            self._staffed_at = now
        elif now - self._staffed_at > self._patience:
            reason = f"The scheduler at {self._url} has had no worker for {self._patience:g} seconds."
            return ClusterLostError(reason, hint=f"Start one with `dask worker {self._url}`, and run this again.")
        else:
            progress.step(f"Waiting for a worker to join {self._url}")
        return None

    def _lost_scheduler(self) -> PolyError:
        hint = "Run this again: the results so far are kept."
        return ClusterLostError(f"The connection to the scheduler at {self._url} was lost.", hint=hint)

    def _answer(self, name: str, future: Any) -> Answer:
        from distributed import KilledWorker

        try:
            line, _, content = future.result().partition(b"\n")
            about = json.loads(line)
            worker, version = shorten(printable(about["worker"]), 100), str(about["version"])
        except KilledWorker:
            hint = "It may need more memory than they have. See their logs."
            return Answer(name, "", PolyError("Every worker that ran it was lost.", hint=hint))
        except Exception as error:  # noqa: BLE001 - a task's error can be of any kind
            if self._client.status != "running" or "scheduler-connection-lost" in str(error):
                return Answer(name, "", self._lost_scheduler())
            hint = _INSTALL if "polyharness" in str(error) or "deserializ" in str(error) else "See the worker's log."
            return Answer(name, "", PolyError(f"The cluster returned no result: {_said(error)}", hint=hint))
        if version != __version__:  # It has joined since all were asked.
            raise _refusal({worker: version})
        if "error" in about:
            hint = about.get("hint")
            return Answer(name, worker, PolyError(f"On {worker}: {about['error']}", hint=hint and str(hint)))
        return Answer(name, worker, content)


def _said(error: BaseException) -> str:
    return shorten(printable(without_credentials(str(error) or type(error).__name__)), 200)
