"""Timing, peak memory and reporting for all benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.support.machine import Machine, link_system_programs

IMPORT_NETWORKX = [sys.executable, "-c", "import networkx"]


@contextmanager
def throwaway_machine() -> Iterator[Machine]:
    """As in the tests: this process and its children see a made-up environment and no other."""
    with tempfile.TemporaryDirectory(prefix="poly-benchmark-") as root:
        machine = Machine(Path(root, "dev"), link_system_programs(Path(root, "programs")))
        try:
            with mock.patch.dict(os.environ, machine.env, clear=True):
                yield machine
        finally:
            machine.switch_off()


def median_seconds(*contenders: Callable[[], object], runs: int = 5) -> list[float]:
    """The contenders take turns, so that a busy moment falls on all of them."""
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(runs):
        for contender, times in zip(contenders, samples, strict=True):
            start = time.perf_counter()
            contender()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def peak_megabytes(command: Sequence[object], env: Mapping[str, str] | None = None) -> float:
    """The largest resident size of the command or of any process that it waited for."""
    # A child's peak starts at its parent's size, so a fresh, small Python does the launching.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-S", "-c", launcher, *map(str, command)], env=env)
    return int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def report(
    what: str,
    figure: float,
    unit: str,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
    detail: str = "",
) -> bool:
    """Print a figure beside its target, and say whether it reaches it."""
    reached = (at_most is None or figure <= at_most) and (at_least is None or figure >= at_least)
    target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}" if at_least is not None else ""
    verdict = f" (target: {target}{unit}; {'reached' if reached else 'MISSED'})" if target else ""
    print(f"{what}: {figure:.2f}{unit}{verdict} {detail}".rstrip(), flush=True)
    return reached
