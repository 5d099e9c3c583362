"""How slow work tells whoever watches its job what it is doing, without printing. Any of the job's threads may."""

from collections.abc import Iterator
from contextlib import contextmanager

from polyharness.base.job import Progress, current_job


def step(text: str, *, done: int | None = None, total: int | None = None) -> None:
    current_job().progress.step(text, done=done, total=total)


def item(item: object, state: str) -> None:
    current_job().progress.item(item, state)


def notice(text: str) -> None:
    current_job().progress.notice(text)


@contextmanager
def sent_to(watcher: Progress) -> Iterator[None]:
    with current_job().part() as part, part.running():
        part.progress = watcher
        yield


class Notices(Progress):
    """Keeps the notices, for whoever shows them once the work has ended."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def notice(self, text: str) -> None:
        self.lines.append(text)
