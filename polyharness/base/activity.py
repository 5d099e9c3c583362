"""What poly asks of the world, with timings: git, HTTP, tools and agents. `poly -v` listens, and nobody else pays."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

_listeners: list[Callable[[str], None]] = []
_numbers = count(1)


@dataclass
class Action:
    outcome: str = "done"

    def exited(self, status: int) -> int:
        self.outcome = f"exit {status}"
        return status


@contextmanager
def logged_to(listener: Callable[[str], None]) -> Iterator[None]:
    """The lines are not redacted yet: that is the listener's job. Any thread may call it."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def muted() -> Iterator[None]:
    """In every thread, for work whose addresses and paths must stay out of the log."""
    listeners = _listeners.copy()
    _listeners.clear()
    try:
        yield
    finally:
        _listeners.extend(listeners)


def is_logged() -> bool:
    return bool(_listeners)


def log(line: str) -> None:
    for listener in _listeners:
        listener(line)


@contextmanager
def timed(*words: str | os.PathLike[str]) -> Iterator[Action]:
    """One line now, so that a hang shows, and one at the end. A number pairs them, since actions overlap."""
    action = Action()
    if not _listeners:
        yield action
        return
    number = next(_numbers)
    # Nothing is escaped, since a secret is recognised only as it is spelled.
    log(" ".join((f"#{number}", *(f"'{word}'" if " " in word else word for word in map(str, words)))))
    started = time.monotonic()
    try:
        yield action
    except BaseException as error:
        action.outcome = type(error).__name__
        raise
    finally:
        log(f"#{number} {action.outcome} after {time.monotonic() - started:.3f} s")
