"""Noticing a test runner that has reported its failures and will never exit, as when a test leaves a server open."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from polyharness.ecosystems.results import ends_in_failures
from polyharness.runner.logs import CommandOutput

_QUIET_SECONDS = 5.0
_IDLE_CPU_SECONDS = 0.05
_LONGEST_REPORT = 64 * 2**20


@dataclass
class Lingering:
    seen: bool = False
    _looked_at: float = field(default_factory=time.monotonic)
    _size: int = -1
    _cpu: float | None = None

    def __call__(self, pid: int, output: CommandOutput) -> bool:
        """Silence is not enough: the command may have gone on to a step that prints nothing."""
        if time.monotonic() - self._looked_at >= _QUIET_SECONDS:
            size, cpu = output.size, _cpu_if_asleep(pid)
            is_idle = cpu is not None and self._cpu is not None and abs(cpu - self._cpu) < _IDLE_CPU_SECONDS
            self.seen = is_idle and size == self._size and ends_in_failures(output.text(_LONGEST_REPORT))
            self._looked_at, self._size, self._cpu = time.monotonic(), size, cpu
        return self.seen


def _cpu_if_asleep(pid: int) -> float | None:
    """What the process and its descendants have used. None if one is at work, or waits its turn on a busy machine."""
    import psutil

    with suppress(psutil.Error):
        family = [first := psutil.Process(pid), *first.children(recursive=True)]
        if not any(one.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for one in family):
            return sum(sum(one.cpu_times()[:4]) for one in family)
    return None
