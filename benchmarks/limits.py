"""What the limits on files save, and cost: `python -m benchmarks.limits [PYTHON]`.

PYTHON is the interpreter of another installation of poly, whose warm checkpoint is compared with this one's.
"""

import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.handoff import large_session
from benchmarks.measure import peak_megabytes, report, throwaway_machine
from tests.support.machine import POLY, Machine
from tests.support.org import Org, git, write
from tests.support.sessions import open_session

# Takes a checkpoint for each line that it reads, and answers with the seconds and the CPU seconds, git's included.
CHECKPOINTER = """
import json, resource, sys, time
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.session.lookup import Home, local_session  # Releases keep Home in different places.
local = local_session(Home.from_environment(), sys.argv[1])
cpu = lambda: sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
for _ in sys.stdin:
    start = time.perf_counter(), cpu()
    assert not take_checkpoint(local).failures
    print(json.dumps([time.perf_counter() - start[0], cpu() - start[1]]), flush=True)
"""

Cost = tuple[float, float]


def cost_of(command: Callable[[], object]) -> Cost:
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command()
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def compare(what: str, ours: Callable[[], Cost], theirs: Callable[[], Cost], *, runs: int, at_most: float) -> bool:
    """The two take turns, so that a busy moment falls on both."""
    samples = [(ours(), theirs()) for _ in range(runs)]
    reached = []
    for column, clock in enumerate(("wall", "CPU")):
        first, second = (statistics.median(pair[side][column] for pair in samples) for side in (0, 1))
        detail = f"({first * 1000:.0f} ms against {second * 1000:.0f} ms)"
        reached.append(report(f"{what}, {clock} time", first / second, "x", at_most=at_most, detail=detail))
    return all(reached)


def large_file(machine: Machine, org: Org) -> bool:
    """Each share is the first to meet the file as it is, so nothing that an earlier one learned can help."""
    machine.configure(store=org.add_empty("store"))
    heavy, light = (open_session(machine, org.add(name), name=name) for name in ("heavy", "light"))
    dump = heavy.require_workspace() / "heavy/dump.bin"
    with dump.open("wb") as file:
        file.writelines(os.urandom(1_000_000) for _ in range(1000))
    edits = itertools.count()

    def share(name: str) -> Cost:
        local = heavy if name == "heavy" else light
        write(local.require_workspace() / name, {"new.py": f"value = {next(edits)}\n"})
        with dump.open("ab") as file:
            file.write(b"more")
        return cost_of(lambda: machine.poly("share", "-s", name))

    peak = peak_megabytes([POLY, "share", "-s", "heavy"], machine.env)
    share("light")
    what = "share with a 1 GB untracked file, against one without"
    is_quick = compare(what, partial(share, "heavy"), partial(share, "light"), runs=5, at_most=1.5)
    on_disk = sum(path.stat().st_size for path in machine.root.rglob("*") if path.is_file() and path != dump)
    report("all else on disk afterwards", on_disk / 1e6, " MB")
    return report("memory for that share", peak, " MB", at_most=200) and is_quick


def many_files(machine: Machine, org: Org) -> bool:
    machine.configure(store=org.add_empty("store"))
    checkout = open_session(machine, org.add("ui")).require_workspace() / "ui"
    for folder in range(200):
        (checkout / f"data/{folder}").mkdir(parents=True)
        for number in range(1000):
            (checkout / f"data/{folder}/{number}").touch()
    wall, cpu = cost_of(lambda: machine.poly("share", "-s", "work", code=1))
    return report("CPU time to refuse 200,000 untracked files", cpu, " s", at_most=10, detail=f"({wall:.1f} s of wall)")


def start_checkpointer(python: str, session: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen([python, "-P", "-c", CHECKPOINTER, session], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def warm_checkpoint(machine: Machine, org: Org, other_python: str) -> bool:
    local, checkout = large_session(machine, org, 20_000)
    twin = open_session(machine, org.url("large"), name="twin")
    time.sleep(2.1)  # Files that are newer than this count as just written.
    git(twin.require_workspace() / "large", "status")
    edits = itertools.count()
    with start_checkpointer(sys.executable, local.id) as ours, start_checkpointer(other_python, twin.id) as theirs:

        def checkpoint(process: subprocess.Popen[bytes]) -> Cost:
            folder = checkout if process is ours else twin.require_workspace() / "large"
            write(folder, {f"pkg{n}/module{n * 50}.py": f"value = {next(edits)}\n" for n in range(5)})
            assert process.stdin
            assert process.stdout
            process.stdin.write(b"\n")
            process.stdin.flush()
            wall, cpu = json.loads(process.stdout.readline())
            return wall, cpu

        checkpoint(ours)
        checkpoint(theirs)
        what = "warm checkpoint of 20,000 files with 5 changes, against the other poly's"
        return compare(what, partial(checkpoint, ours), partial(checkpoint, theirs), runs=41, at_most=1)


def main() -> int:
    parts: list[Callable[[Machine, Org], bool]] = [partial(warm_checkpoint, other_python=one) for one in sys.argv[1:]]
    reached = []
    for part in (*parts, large_file, many_files):
        with throwaway_machine() as machine:
            reached.append(part(machine, Org(machine.root / "org")))
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
