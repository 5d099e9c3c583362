"""With a library of 10,000 lessons: how long a brief takes, and whether the lessons that it gets are the right ones.

The tasks, and the 60 lessons that they are labelled with, are in lesson_tasks.txt. The other lessons are sentences
from Python's standard library, and count as wrong whenever they are offered. The 60 are also tried alone, which is
few enough to be matched by meaning.
"""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

from benchmarks.measure import report, throwaway_machine
from benchmarks.prose import sentences
from polyharness.brief.compose import build_brief
from polyharness.config import load_config
from polyharness.memory.lessons.advice import Adviser
from tests.support.libraries import Library, lesson_file
from tests.support.machine import Machine
from tests.support.memory import install_model
from tests.support.org import Org
from tests.support.sessions import open_session

LESSONS = 10_000
LINES = Path(__file__).with_name("lesson_tasks.txt").read_text("utf-8").splitlines()
ROWS = [line.split(" | ") for line in LINES if not line.startswith("#")]


def cpu_seconds(work: Callable[[], object]) -> float:
    """With the processes that it starts. Unlike the clock, this hardly changes on a busy machine."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    work()
    return used() - before


def score(machine: Machine, ids: dict[str, str], what: str, numbers: range) -> list[bool]:
    adviser = Adviser(machine.home, load_config(machine.home))
    related, unrelated = ({n: adviser.on_task(ROWS[n][column], 480).lessons for n in numbers} for column in (2, 3))
    right = [one.lesson == ids[f"labelled-{n}"] for n in numbers for one in related[n]]
    offered, silent = len(right) + sum(map(len, unrelated.values())), mean(not some for some in unrelated.values())
    return [
        report(f"{what}, tasks that get their lesson", 100 * sum(right) / len(numbers), "%"),
        report(
            f"{what}, offers that are relevant", 100 * sum(right) / offered, "%", at_least=80, detail=f"of {offered}"
        ),
        report(f"{what}, unrelated tasks that get none", 100 * silent, "%", at_least=95, detail=f"of {len(numbers)}"),
    ]


def measure(count: int) -> bool:
    print(f"With {count:,} lessons")
    with throwaway_machine() as machine:
        org = Org(machine.root / "org")
        install_model(machine)
        others = sentences(count - len(ROWS)) if count > len(ROWS) else []
        files = {f"other-{n}": lesson_file(text) for n, text in enumerate(others)}
        files |= {f"labelled-{n}": lesson_file(text, when=when) for n, (text, when, *_) in enumerate(ROWS)}
        # The slowest kind: a lesson that names a version has the checkouts' manifests read.
        files["labelled-0"] = lesson_file(ROWS[0][0], when=ROWS[0][1], package="stripe@7")
        library, ids = Library(org, **files), {}
        seconds = cpu_seconds(lambda: ids.update(library.follow(machine.home)))
        report(f"Subscribing to {len(ids):,} lessons and accepting them", seconds, " s")
        reached = score(machine, ids, "All tasks", range(len(ROWS)))
        if others:  # The thresholds of meaning were chosen on all the tasks.
            score(machine, ids, "The half that chose no threshold", range(1, len(ROWS), 2))

        bare = Machine(machine.root.with_name("bare"), machine.root.with_name("programs"))
        try:
            urls = [org.add("ui"), org.add("api", needs=["ui", "stripe>=7"]), org.add("web", needs=["api"])]
            sessions = [open_session(one, *urls, intent=ROWS[0][2]) for one in (machine, bare)]
            install_model(bare)
            for one in (machine, bare):
                assert (ROWS[0][0] in one.poly("brief", "-s", "work").stdout) == (one is machine)
            commands = [lambda one=one: one.poly("brief", "-s", "work") for one in (machine, bare)]
            calls = [lambda local=local: build_brief(local, task="") for local in sessions]
            for what, contenders, runs in (("`poly brief`", commands, 5), ("In a running process", calls, 21)):
                many, none = map(median, zip(*(map(cpu_seconds, contenders) for _ in range(runs)), strict=True))
                detail = f"{many:.3f} s and {none:.3f} s"
                most = 1.3 if count == LESSONS else None
                reached.append(report(f"{what}, against no lessons", many / none, "x", at_most=most, detail=detail))
        finally:
            bare.switch_off()
    return all(reached)


def main() -> bool:
    return all([measure(len(ROWS)), measure(LESSONS)])


if __name__ == "__main__":
    sys.exit(not main())
