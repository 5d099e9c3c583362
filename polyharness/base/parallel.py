"""Work across repos: side by side, with a result for each."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import TypeVar

from polyharness.base.errors import PolyError
from polyharness.base.job import SILENT, current_job

Item = TypeVar("Item", bound=Hashable)
Result = TypeVar("Result")


def for_each(
    items: Iterable[Item], work: Callable[[Item], Result], *, doing: str = "", workers: int = 8
) -> dict[Item, Result | PolyError]:
    """Each item's result or failure, in the items' order. One failure does not stop the rest.

    Their progress is shown if `doing` names the work.
    """
    progress = current_job().progress if doing else SILENT

    def attempt(item: Item) -> Result | PolyError:
        progress.item(item, "running")
        try:
            result = work(item)
        except PolyError as error:
            progress.item(item, "failed")
            return error
        progress.item(item, "done")
        return result

    items = list(items)
    for item in items:
        progress.item(item, "queued")
    with current_job().part() as part, ThreadPoolExecutor(workers) as pool:
        try:
            futures = {item: pool.submit(part.doing(attempt), item) for item in items}
            progress.step(doing, done=0, total=len(futures))
            for done, future in enumerate(as_completed(futures.values()), start=1):
                future.result()
                progress.step(doing, done=done, total=len(futures))
        except BaseException:
            part.cancel()
            pool.shutdown(cancel_futures=True)
            raise
    return {item: future.result() for item, future in futures.items()}


def successes(results: Mapping[Item, Result | PolyError]) -> list[Result]:
    """For a caller that needs them all. Raises the first failure."""
    for result in results.values():
        if isinstance(result, PolyError):
            raise result
    return [result for result in results.values() if not isinstance(result, PolyError)]


def in_daemon_thread(work: Callable[[], Result]) -> Future[Result]:
    """Unlike a pool's thread, it cannot keep the process alive."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - whoever waits for it gets it
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
