"""A cold index against one run of syft on the same folder: python -m benchmarks.graph_syft [FOLDER_OF_CHECKOUTS]

The target is for about 25 real repos. Without a folder, 25 are generated, which hold little source.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import median_seconds, report, throwaway_machine
from benchmarks.organisation import build_organisation
from polyharness.base.files import remove_tree
from polyharness.repos.sources import repos_in
from tests.support.tools import conda_tool

# Nothing is looked up on the network, and Go's own loader, which would download modules, is off.
OFFLINE = {"SYFT_CHECK_FOR_APP_UPDATE": "false", "SYFT_GOLANG_USE_PACKAGES_LIB": "false"}


def main(folder: Path | None) -> bool:
    syft = conda_tool("syft=1.44.0") / "syft"
    with throwaway_machine() as machine:
        if folder is None:
            folder = machine.root / "repos"
            build_organisation(folder, 25, checked_out=True)
        repos = list(repos_in(folder))

        def index() -> None:
            remove_tree(machine.home.data)
            assert machine.json("index", folder)["repos"] == len(repos)

        def scan() -> None:
            command = [syft, "scan", f"dir:{folder}", "--quiet", "--output", "syft-json"]
            subprocess.run(command, env=machine.env | OFFLINE, check=True, stdout=subprocess.DEVNULL)

        cpu: tuple[list[float], list[float]] = [], []
        ours, theirs = median_seconds(_noting_cpu(index, cpu[0]), _noting_cpu(scan, cpu[1]), runs=7)
    our_cpu, their_cpu = map(statistics.median, cpu)
    what = f"Cold index of {len(repos)} repos, times faster than syft"
    report(f"{what} in CPU time", their_cpu / our_cpu, "x", detail=f"{our_cpu:.2f} s against {their_cpu:.2f} s")
    return report(what, theirs / ours, "x", at_least=5, detail=f"{ours:.2f} s against {theirs:.2f} s")


def _noting_cpu(work: Callable[[], None], samples: list[float]) -> Callable[[], None]:
    """That of the processes which it starts. A busy machine changes it less than it does the time on the clock."""

    def run() -> None:
        before = os.times()
        work()
        after = os.times()
        samples.append(after.children_user + after.children_system - before.children_user - before.children_system)

    return run


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None))
