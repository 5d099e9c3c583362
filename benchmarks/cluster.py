"""`poly verify --downstream --on URL`, with a real Dask scheduler and workers on loopback, each with its own home.

    python -m benchmarks.cluster speed [CONSUMERS [SECONDS]]    one worker, eight, and eight of which two are killed
    python -m benchmarks.cluster coordinator [FEW [MANY]]       its memory, and its CPU time for each unit
    python -m benchmarks.cluster session [FEW [MANY]]           the same, with every consumer in the session

Each consumer is a repo whose manifest needs `lib`, which has an uncommitted change. Its tests wait for SECONDS, and
that change breaks one consumer in twenty, which takes four runs to show. Config's own commands link and test it, so no
package tool competes with eight workers for this machine's cores. Every run starts with no mirror on any worker, and
with nothing cached of the session. The times are those of the whole command.

Where only the coordinator is measured, a worker tests one consumer of each kind, and gives the others that answer under
their own names. The coordinator's work is the same, and thousands of units take minutes.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

import psutil

from benchmarks.measure import report, throwaway_machine
from polyharness.base.files import remove_tree
from polyharness.base.home import Cached
from tests.support.cluster import Cluster, running_cluster, wait_until
from tests.support.machine import POLY, Machine
from tests.support.org import Org, pyproject, write
from tests.support.sessions import open_session

WORKERS, KILLED, ONE_IN = 8, 2, 20
CHECK = 'echo 1..1; if grep -q {word} upstream/words; then echo "ok 1 - word"; else echo "not ok 1 - word"; exit 1; fi'
# A child's peak size starts at its parent's, so a small Python does the launching.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""
REPEATING = f"""
import json
from polyharness.verify.units import running
really, firsts = running.answer, dict()
def answer(home, content, packs):
    unit = json.loads(content)
    repo = unit["repo"]
    kind = repo if repo == "lib" else int(repo[3:]) % {ONE_IN} == {ONE_IN // 2}
    if kind not in firsts:
        firsts[kind] = repo, really(home, content, packs).decode()
    result = json.loads(firsts[kind][1].replace(firsts[kind][0], repo))
    result["trees"] = dict((one["name"], one["trees"]) for one in unit["repos"])
    return json.dumps(result).encode()
running.answer = answer
"""


@dataclass(frozen=True)
class Run:
    verdicts: dict[str, object]
    seconds: float
    cpu_seconds: float
    """Of the coordinator and its git processes."""
    megabytes: float


class Organisation:
    def __init__(self, machine: Machine, consumers: int, *, all_in_session: bool = False) -> None:
        self.machine, self._numbers, org = machine, count(), Org(machine.root / "org")
        org.add("lib", {"pyproject.toml": pyproject("lib"), "words": "kept dropped\n", "check.sh": "true"})
        self.expected = {"lib": "pass"}
        for number in range(consumers):
            name, breaks = f"app{number:04}", number % ONE_IN == ONE_IN // 2
            check = CHECK.format(word="dropped" if breaks else "kept")
            _add(org, name, {"pyproject.toml": pyproject(name, needs=["lib"]), "check.sh": check})
            self.expected[name] = "upstream_break" if breaks else "pass"
        self.wait(0)
        machine.poly("index", org.remotes)
        local = open_session(machine, *(self.expected if all_in_session else ["lib"]))
        write(local.workspace / "lib", {"words": "kept\n"})

    def wait(self, seconds: float) -> None:
        link = {"link": 'ln -sfn "$POLY_UPSTREAM" upstream', "link_proof": 'test upstream -ef "$POLY_UPSTREAM"'}
        self.machine.configure(repos={"*": {"setup": "true", "test": f"sleep {seconds}; sh check.sh", **link}})

    @contextmanager
    def cluster(self, workers: int, before: str = "") -> Iterator[Cluster]:
        machines = []

        def new_machine(name: str) -> Machine:
            programs = self.machine.env["PATH"].rpartition(os.pathsep)[2]
            machines.append(Machine(self.machine.root.with_name(f"{name}-{next(self._numbers)}"), programs, name))
            return machines[-1]

        try:
            with running_cluster(new_machine) as cluster:
                for number in range(workers):
                    cluster.add_worker(f"worker{number}", before=before)
                cluster.wait_for_workers()
                yield cluster
        finally:
            for machine in machines:
                machine.switch_off()
                remove_tree(machine.root)

    def verify(self, *options: str) -> Run:
        remove_tree(self.machine.home.cached(Cached.EXPERIMENTS))
        command = [sys.executable, "-S", "-c", LAUNCHER, POLY, "verify", "-s", "work", "--downstream", "--json"]
        started = time.perf_counter()
        done = subprocess.run([*command, *options], env=self.machine.env, capture_output=True, text=True)
        seconds, (cpu, peak) = time.perf_counter() - started, map(float, done.stderr.split()[-2:])
        repos = json.loads(done.stdout)["repos"]
        wrong = [one for one in repos if one["verdict"] != self.expected[one["repo"]]]
        assert not wrong, f"{len(wrong)} verdicts are wrong, such as {wrong[0]}"
        evidence = ("verdict", "reason", "owners", "new_failures", "upstreams", "steps")
        verdicts: dict[str, object] = {one["repo"]: [one[field] for field in evidence] for one in repos}
        assert verdicts.keys() == self.expected.keys()
        return Run(verdicts, seconds, cpu, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def _add(org: Org, name: str, files: dict[str, str]) -> None:
    """With two processes, since there are thousands."""
    subprocess.run(["git", "init", "-q", "--bare", "--template=", "-b", "main", org.url(name)], check=True)
    commit = f"commit refs/heads/main\ncommitter dev <dev@git.example> {time.time():.0f} +0000\ndata 5\nStart\n"
    commit += "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    subprocess.run(["git", "-C", org.url(name), "fast-import", "--quiet"], input=commit, text=True, check=True)


def _kill_two(cluster: Cluster, share: int, killed: list[Machine]) -> None:
    """Each in the middle of a test, when it has done some of its `share`."""
    for name, part in zip(list(cluster.workers), range(1, KILLED + 1), strict=False):
        machine = cluster.workers[name][0]
        units = machine.home.cached(Cached.UNITS)
        wait_until(lambda: len(list(units.glob("*/app*"))) > share * part // 4, "it did its part", 3600)  # noqa: B023
        wait_until(lambda: _is_testing(machine), "it began a test")  # noqa: B023
        killed.append(cluster.kill(name))


def _is_testing(machine: Machine) -> bool:
    with suppress(psutil.Error):
        return any(one.name() == "sleep" for one in machine.processes())
    return False


def _on_workers(org: Organisation, workers: int) -> Run:
    with org.cluster(workers) as cluster:
        run = org.verify("--on", cluster.url)
    report(f"time with {workers} of {WORKERS} workers", run.seconds, " s", detail=f"(load {os.getloadavg()[1]:.1f})")
    return run


def speed(consumers: int = 200, seconds: int = 10) -> bool:
    with throwaway_machine() as first, throwaway_machine() as second, ThreadPoolExecutor() as pool:
        twin = Organisation(first, consumers)
        first.poly("verify", "-s", "work", "--downstream", "--dry-run")  # For its mirrors.
        twin.wait(seconds)
        alone = pool.submit(_on_workers, twin, 1)  # It only waits, for longer than all the rest takes.
        org = Organisation(second, consumers)
        local = org.verify()  # With no waiting. It also makes this machine's mirrors, which all later runs have.
        org.wait(seconds)
        runs = {WORKERS: _on_workers(org, WORKERS)}
        killed: list[Machine] = []
        with org.cluster(WORKERS) as cluster:
            killer = threading.Thread(target=_kill_two, args=(cluster, consumers // WORKERS, killed), daemon=True)
            killer.start()
            shaken = org.verify("--on", cluster.url)
            left = sum(len(one.processes()) for one in killed)
        runs[1] = alone.result()
    differing = sum(
        run.verdicts[name] != local.verdicts[name] for run in (*runs.values(), shaken) for name in org.expected
    )
    one, many = runs[1].seconds, runs[WORKERS].seconds
    return all(
        [
            report(
                f"{WORKERS} workers against one", one / many, "x", at_least=6, detail=f"({many:.0f} s, {one:.0f} s)"
            ),
            report("workers that were killed", len(killed), "", at_least=KILLED, detail=f"({shaken.seconds:.0f} s)"),
            report("their processes that were left", left, "", at_most=0),
            report("verdicts that differ from this machine's", differing, "", at_most=0),
        ]
    )


def coordinator(few: int = 100, many: int = 2000, *, all_in_session: bool = False) -> bool:
    runs = {}
    for consumers in (few, many):
        with throwaway_machine() as machine:
            org = Organisation(machine, consumers, all_in_session=all_in_session)
            with org.cluster(2, REPEATING) as cluster:
                runs[consumers] = run = org.verify("--on", cluster.url)
        detail = f"({run.cpu_seconds:.1f} s in all, and {run.megabytes:.0f} MB)"
        report(f"CPU time for each of {consumers} units", 1000 * run.cpu_seconds / consumers, " ms", detail=detail)
    growth = (runs[many].cpu_seconds / many) / (runs[few].cpu_seconds / few)
    is_flat = report(f"for each of {many} against each of {few}", growth, "x", at_most=1.2)
    return report("its memory", runs[many].megabytes, " MB", at_most=300) and is_flat


def session(few: int = 100, many: int = 2000) -> bool:
    return coordinator(few, many, all_in_session=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, coordinator, session)}
    chosen = [parts[sys.argv[1]]] if sys.argv[1:] else [speed, coordinator]
    reached = [part(*map(int, sys.argv[2:])) for part in chosen]
    sys.exit(not all(reached))
