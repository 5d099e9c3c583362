"""What a Dask worker runs for each task. Every version of poly calls `perform` in the same way, to be refused."""

import json
import pkgutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from polyharness._version import __version__
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.job import Job

_WATCHING_SECONDS = 0.25


def perform(version: str, function: str, content: bytes, names: list[str], *attachments: bytes) -> bytes:
    """A line of JSON that says how it went, and then what `function` returned."""
    from distributed.worker import get_worker

    about: dict[str, str | None] = {"version": __version__, "worker": str(get_worker().name)}
    answer = b""
    try:
        if version == __version__:
            with Job(may_be_killed=True).running() as job, _cancelled_with_its_task(job):
                work = pkgutil.resolve_name(function)
                answer = work(Home.from_environment(), content, dict(zip(names, attachments, strict=True)))
    except PolyError as error:
        about |= {"error": error.message, "hint": error.hint}
    except KeyboardInterrupt:  # Dask would take it for its own Ctrl-C, and stop the worker.
        about |= {"error": "The worker was told to stop."}
    return json.dumps(about).encode() + b"\n" + answer


@contextmanager
def _cancelled_with_its_task(job: Job) -> Iterator[None]:
    """Dask cannot stop a thread. It only marks the task that nobody waits for any more."""
    from distributed.worker import get_worker

    worker, ended = get_worker(), threading.Event()
    task = worker.state.tasks.get(worker.get_current_task())

    def watch() -> None:
        while not ended.wait(_WATCHING_SECONDS):
            if (task and task.state == "cancelled") or worker.status.name in ("closing", "closed", "failed"):
                job.cancel()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
