"""One piece of running work: a command, an agent's tool call, or a task in the app.

A job follows its work through the context, so that git, a lock or a repo's test run can be stopped, and can tell the
person something, without every caller in between handing it down.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, Self, TypeVar

from polyharness.base.progress import SILENT, Progress

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Job:
    def __init__(self, progress: Progress = SILENT) -> None:
        self.progress = progress
        self._cancelled = threading.Event()
        self._stoppers: list[Callable[[], None]] = []

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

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
        part = Job(self.progress)
        with self.on_cancel(part.cancel):
            yield part


_current: ContextVar[Job] = ContextVar("job")


def current_job() -> Job:
    """Outside any job, one that nobody watches or cancels."""
    return _current.get(None) or Job()
