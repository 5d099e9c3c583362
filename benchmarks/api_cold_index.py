"""What finding the edges between services costs: a cold index of real systems, against an earlier commit of poly.

Usage: python -m benchmarks.api_cold_index SYSTEMS [COMMIT]

SYSTEMS holds a folder for each system, and that a folder for each service, which is made into a repo. Each system is
indexed alone. The times are CPU times of `poly index` and all that it starts, with the two versions taking turns.
"""

import resource
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import report, throwaway_machine
from tests.support.machine import POLY, Machine
from tests.support.org import commit, git

ROOT = Path(__file__).parents[1]
BEFORE = "43c8f28"
"""It reads HTTP in Python, JavaScript and Go, and no queue, gateway or setting."""
RUNS = 3


def cpu_seconds(machine: Machine, code: Path, system: Path) -> float:
    shutil.rmtree(machine.home.data, ignore_errors=True)
    env = machine.env | {"PYTHONPATH": f"{code}:{code / 'graph'}", "PYTHONPYCACHEPREFIX": str(machine.root / "pyc")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([POLY, "index", system, "--json"], env=env, cwd=machine.root, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(systems: Path, earlier: str = BEFORE) -> bool:
    archive = subprocess.check_output(["git", "archive", earlier, "polyharness", "graph"], cwd=ROOT)
    times = {}
    with throwaway_machine() as machine:
        (old := machine.root / "earlier").mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
        for source in sorted(path for path in systems.iterdir() if path.is_dir()):
            system = shutil.copytree(source, machine.root / "systems" / source.name, symlinks=True)
            for repo in system.iterdir():
                git(repo, "init", "--quiet")
                commit(repo, {})
            # The median leaves out the first run, which compiles the code.
            runs = [[cpu_seconds(machine, code, system) for code in (old, ROOT)] for _ in range(RUNS)]
            times[source.name] = [statistics.median(column) for column in zip(*runs, strict=True)]
    for name, (then, now) in times.items():
        report(f"Cold index of {name}", now / then, "x", detail=f"{now:.2f} s, {then:.2f} s")
    then, now = (sum(column) for column in zip(*times.values(), strict=True))
    return report("Cold index of all systems", now / then, "x", at_most=2, detail=f"{now:.2f} s, {then:.2f} s")


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve(), *sys.argv[2:]) if len(sys.argv) in (2, 3) else __doc__)
