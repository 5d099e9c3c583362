"""Slow work, with its progress for each repo."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, ClassVar, TypeVar

from textual.app import App
from textual.binding import Binding, BindingType

from polyharness.base.errors import PolyError
from polyharness.base.job import Job, current_job
from polyharness.base.progress import Notices
from polyharness_tui.base_app import BaseApp
from polyharness_tui.look import Piece, badge, cell, lines, styled
from polyharness_tui.screens.dialogs import Dialog
from polyharness_tui.work import StoppedError, in_thread

Result = TypeVar("Result")

_MOST_ITEMS = 12
_URGENCY = ("failed", "running", "queued", "done")


class _Report(Notices):
    """Written by the work's threads, and read by the screen."""

    def __init__(self) -> None:
        super().__init__()
        self.text = "Starting"
        self.items: dict[str, str] = {}

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        current_job().pause()
        self.text = f"{text}, {done or 0} of {total}" if total else text

    def item(self, item: object, state: str) -> None:
        self.items[str(item)] = state


class JobDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "stop", priority=True)]

    def __init__(self, title: str, can_hide: bool) -> None:
        super().__init__(title)
        self.report, self.ended, self._can_hide, self._began = _Report(), asyncio.Event(), can_hide, time.monotonic()
        self.job = Job(self.report)

    def keys(self) -> list[tuple[str, str, str]]:
        return [
            *([("esc", "Continue in the background", "screen.close")] * self._can_hide),
            ("^c", "Stop", "screen.stop"),
        ]

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(0.1, self._draw)

    def on_screen_resume(self) -> None:
        if self.ended.is_set():  # It ended under another dialog.
            self.dismiss(None)

    def action_close(self) -> None:
        if self._can_hide:
            self.dismiss(None)

    def action_stop(self) -> None:
        self.app.run_worker(self.wind_down())

    async def wind_down(self) -> None:
        self.job.cancel()
        await self.ended.wait()

    def _draw(self) -> None:
        report, items = self.report, list(self.report.items.copy().items())
        if len(items) > _MOST_ITEMS:
            items = sorted(items, key=lambda item: _URGENCY.index(item[1]))[:_MOST_ITEMS]
        seconds = f"  {time.monotonic() - self._began:.0f}s"
        rows: list[Piece] = [styled("Stopping" if self.job.is_cancelled else report.text, (seconds, "dim"))]
        rows += [styled(cell(badge(state), 11), name) for name, state in items]
        self.body.update(lines([*rows, *((notice, "yellow") for notice in report.lines[-3:])]))


async def perform(app: BaseApp, title: str, work: Callable[[], Result], *, can_hide: bool = False) -> Result:
    if title in app.running_jobs:
        raise PolyError(f"{title} is still running.", hint="You will be told when it ends.")
    dialog = JobDialog(title, can_hide)
    app.running_jobs[title] = dialog.wind_down
    try:
        await app.push_screen(dialog)
        result = await in_thread(dialog.job.doing(work))
    except Exception as error:
        if dialog.job.is_cancelled:
            raise StoppedError from error
        raise
    finally:
        del app.running_jobs[title]
        dialog.ended.set()
        if can_hide:
            app.alert(f"{title} has finished.")
        if app.is_running and app.screen_stack and app.screen is dialog:
            app.pop_screen()
        for notice in dialog.report.lines[-3:]:
            app.tell(notice)
    return result


def ask_from_thread(app: App[Any], dialog: Callable[[], Dialog[Result]]) -> Result | None:
    """For an operation that needs an answer in the middle of its work. Stopping its job ends the wait."""
    answer: Future[Result | None] = Future()

    def show() -> None:
        app.push_screen(dialog(), answer.set_result)

    app.call_from_thread(show)
    while not wait([answer], timeout=0.1).done:
        current_job().pause()
    return answer.result()
