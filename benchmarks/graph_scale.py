"""The graph on a large organisation: python -m benchmarks.graph_scale [REPOS]"""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import IMPORT_NETWORKX, median_seconds, peak_megabytes, report, throwaway_machine
from benchmarks.organisation import build_organisation
from polyharness.base.files import remove_tree
from polyharness.repos.workers import reader_count
from tests.support.machine import POLY, Machine

_TEAM = 24


def main(size: int) -> bool:
    with throwaway_machine() as machine:
        small, large = machine.root / "small", machine.root / "large"
        build_organisation(small, size // 10)
        build_organisation(large, size)
        reached = [*_cold(machine, small, large, size), _unchanged(machine, large), *_questions(machine, size, 1.2)]
        remove_tree(machine.home.data)
        build_organisation(machine.root / "team", _TEAM)
        machine.poly("index", machine.root / "team")
        return all([*reached, *_questions(machine, _TEAM, 0.8)])


def _cold(machine: Machine, small: Path, large: Path, size: int) -> list[bool]:
    peaks = {}

    def index(folder: Path) -> None:
        remove_tree(machine.home.data)
        peaks[folder] = peak_megabytes([POLY, "index", folder], machine.env)

    tenth, whole = median_seconds(lambda: index(small), lambda: index(large), runs=1)
    assert machine.json("index")["repos"] == size
    detail = f"{whole:.1f} s for {size} repos, {tenth:.1f} s for {size // 10}"
    readers = reader_count(size)
    at_worst = f"at worst: {readers} processes, each taken to be as large as the largest"
    return [
        report("Cold index of ten times the repos", whole / tenth, "x", at_most=12, detail=detail),
        report(f"Peak memory for {size} repos", peaks[large] * readers, " MB", at_most=500, detail=at_worst),
    ]


def _unchanged(machine: Machine, folder: Path) -> bool:
    loop = ["sh", "-c", 'for repo in */; do git -C "$repo" rev-parse HEAD; done']
    ours, theirs = median_seconds(
        lambda: machine.poly("index"), lambda: subprocess.run(loop, cwd=folder, check=True, capture_output=True)
    )
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    return report("Index with nothing changed, against a rev-parse loop", ours / theirs, "x", at_most=1, detail=detail)


def _questions(machine: Machine, size: int, target: float) -> list[bool]:
    reached = []
    machine.configure(graph={"add": [{"consumer": "acme-2", "producer": "acme-1"}]})  # Most people have a config file.
    for query in ("acme-0@2.0.0", "acme-1==2.0", "lib7@<1.5", "GET /v1/things7/{id}"):
        answer = machine.json("affected", query)
        ours, theirs = median_seconds(
            lambda query=query: machine.poly("affected", query),
            lambda: subprocess.run(IMPORT_NETWORKX, check=True),
            runs=7,
        )
        repos = {user["repo"] for kind in ("direct", "indirect", "transitive") for user in answer[kind]}
        detail = f"{ours:.2f} s against {theirs:.2f} s; {len(repos)} of {size} repos affected"
        reached.append(
            report(f"affected {query}, against importing networkx", ours / theirs, "x", at_most=target, detail=detail)
        )
    return reached


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1000))
