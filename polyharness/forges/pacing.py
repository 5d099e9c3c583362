"""Staying inside a forge's rate limits, across all the threads that talk to it."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from polyharness.base import progress
from polyharness.base.job import current_job

_HOUR = 3600
_UNSTATED_WAIT = 60


class Clock:
    """Tests and benchmarks put a simulated one in its place."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        current_job().pause(seconds)


@dataclass(frozen=True)
class Limits:
    at_once: int
    write_gap: float = 0
    """Seconds between two requests that change something."""
    polling_per_hour: int | None = None
    """How many charged requests a watcher may make in any hour."""
    usual_per_hour: int | None = None
    """The limit of which that is a share. A token with a lower one gets the same share of its own."""
    writes_per_hour: int | None = None


class Pacer:
    def __init__(self, limits: Limits, clock: Clock) -> None:
        self._limits = limits
        self._clock = clock
        self._slots = threading.Semaphore(limits.at_once)
        self._writing = threading.Lock()
        self._counting = threading.Lock()
        self._next_write = self._held_until = self._paid_off_at = self._used_up_until = 0.0
        self._share = 1.0
        self._writes = deque[float](maxlen=limits.writes_per_hour or 0)

    @contextmanager
    def turn(self, *, writes: bool) -> Iterator[None]:
        self._sleep_until(self._held_until)
        if not (writes and self._limits.write_gap):
            with self._slots:
                yield
            return
        with self._writing:
            self._await_room_to_write()
            self._sleep_until(max(self._next_write, self._held_until))
            try:
                yield
            finally:
                self._next_write = self._clock.now() + self._limits.write_gap
                self._writes.append(self._clock.now())

    def hold(self, seconds: float) -> None:
        """The forge said to stop. That goes for every thread."""
        with self._counting:
            self._held_until = max(self._held_until, self._clock.now() + seconds)

    def charge(self, headers: Mapping[str, str] | None = None) -> None:
        """Each request is paid off by time passing. A third of the hour's allowance may be owed at once."""
        stated, usual = (headers or {}).get("x-ratelimit-limit", ""), self._limits.usual_per_hour
        if usual and stated.isdecimal() and int(stated):
            self._share = min(1.0, int(stated) / usual)
        if allowance := self._limits.polling_per_hour:
            with self._counting:
                cost = _HOUR / (allowance * self._share * 2 / 3)
                self._paid_off_at = max(self._paid_off_at, self._clock.now()) + cost

    def note_used_up(self, seconds: float) -> None:
        """For longer than any request waits. A watcher asks nothing until then."""
        self._used_up_until = self._clock.now() + seconds

    def polling_pause(self) -> float:
        return max(0.0, max(self._paid_off_at - _HOUR / 2, self._used_up_until) - self._clock.now())

    def _await_room_to_write(self) -> None:
        if self._writes and len(self._writes) == self._writes.maxlen:
            if (seconds := self._writes[0] + _HOUR - self._clock.now()) > _UNSTATED_WAIT:
                progress.notice(f"Waiting {seconds / 60:.0f} min: the forge limits the number of writes per hour.")
            self._sleep_until(self._writes[0] + _HOUR)

    def _sleep_until(self, moment: float) -> None:
        if (seconds := moment - self._clock.now()) > 0:
            self._clock.sleep(seconds)


def rate_limit_wait(status: int, headers: Mapping[str, str], text: str, *, now: float, attempt: int) -> float | None:
    """Seconds to wait, or None if this refusal is not a rate limit. GitHub's can be a 403."""
    if status not in (403, 429):
        return None
    if (seconds := _retry_after(headers.get("retry-after", ""), now)) is not None:
        return max(seconds, 1)
    for prefix in ("x-ratelimit", "ratelimit"):
        if headers.get(f"{prefix}-remaining") == "0" and (reset := headers.get(f"{prefix}-reset", "")).isdecimal():
            return max(int(reset) - now, 0) + 1
    return _UNSTATED_WAIT * 2.0**attempt if status == 429 or "rate limit" in text.lower() else None


def _retry_after(value: str, now: float) -> float | None:
    try:
        return int(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - now
    except ValueError:
        return None
