"""One piece of running work: a command, an agent's tool call, or a task in the app.

A job follows its work through the context, so that git, a lock or a repo's test run can be stopped, and can tell the
person something, without every caller in between handing it down.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, Self, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_BYTES = 32 << 20
_BYTES_PER_KEY = 1024
_LONGEST_SECONDS = 300


class Progress:
    """Ignores everything. The CLI and the TUI pass their own. Any thread may call it."""

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        """What is happening now. The next step replaces it."""

    def item(self, item: object, state: str) -> None:
        """One part of the current step, mostly a repo, is `queued`, `running`, `done` or `failed`. `str` names it."""

    def notice(self, text: str) -> None:
        """Something that the person should still see when the work has ended."""


SILENT = Progress()


class Answers:
    """What a job need not ask twice. Some jobs run for days, so all is forgotten once it is too much or too old."""

    def __init__(self) -> None:
        self._forget()
        self.occasions: dict[Hashable, object] = {}

    def get(self, question: Hashable) -> bytes | None:
        if time.time() > self._until:
            self._forget()
        return self._known.get(question)

    def put(self, question: Hashable, answer: bytes) -> bytes:
        if (size := len(answer) + _BYTES_PER_KEY) <= _MOST_BYTES:
            if self._size + size > _MOST_BYTES:
                self._forget()
            self._known[question] = answer
            self._size += size
        return answer

    def to(self, question: Hashable, ask: Callable[[], bytes]) -> bytes:
        """A failure is not remembered. Threads with the same question wait for the first one's answer."""
        with self._asking.setdefault(question, threading.Lock()):
            try:
                known = self.get(question)
                return self.put(question, ask()) if known is None else known
            finally:
                self._asking.pop(question, None)

    def _forget(self) -> None:
        self._known: dict[Hashable, bytes] = {}
        self._asking: dict[Hashable, threading.Lock] = {}
        self._size, self._until = 0, time.time() + _LONGEST_SECONDS


class Job:
    def __init__(
        self, progress: Progress = SILENT, answers: Answers | None = None, *, may_be_killed: bool = False
    ) -> None:
        self.progress = progress
        self.may_be_killed = may_be_killed
        """As on a worker. Then every command of a repo ends with this process, and not only its tests."""
        self.answers = answers or Answers()
        self._cancelled = threading.Event()
        self._stoppers: list[Callable[[], None]] = []

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    def is_first(self, occasion: Hashable) -> bool:
        """True once for each occasion, in all the job's threads and parts."""
        return self.answers.occasions.setdefault(occasion, mine := object()) is mine

    def cancel(self) -> None:
        """End the job's processes, in all of its threads. Its work then winds down as it does on Ctrl-C."""
        self._cancelled.set()
        for stop in self._stoppers.copy():
            stop()

    def pause(self, seconds: float = 0) -> None:
        """Sleep. Raises KeyboardInterrupt once the job is cancelled."""
        if self._cancelled.wait(seconds):
            raise KeyboardInterrupt

    @contextmanager
    def on_cancel(self, stop: Callable[[], None]) -> Iterator[None]:
        """Any thread may call `stop`, and more than once."""
        self._stoppers.append(stop)
        try:
            if self.is_cancelled:
                stop()
            yield
        finally:
            self._stoppers.remove(stop)

    @contextmanager
    def running(self) -> Iterator[Self]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def doing(self, work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """`work` as part of this job, for another thread to call."""

        @wraps(work)
        def within(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            with self.running():
                return work(*arguments, **options)

        return within

    @contextmanager
    def part(self) -> Iterator["Job"]:
        """A job that is cancelled with this one, and can also be cancelled alone."""
        part = Job(self.progress, self.answers, may_be_killed=self.may_be_killed)
        with self.on_cancel(part.cancel):
            yield part


_current: ContextVar[Job] = ContextVar("job")


def current_job() -> Job:
    """Outside any job, one that nobody watches or cancels, and that remembers nothing for the next caller."""
    return _current.get(None) or Job()
