"""A cold index against syft on the same checkouts: python -m benchmarks.graph_syft [FOLDER_OF_REPOS]"""

import subprocess
import sys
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
            build_organisation(folder, 40, checked_out=True)
        repos = list(repos_in(folder))

        def index() -> None:
            remove_tree(machine.home.data)
            assert machine.json("index", folder)["repos"] == len(repos)

        def scan(*places: Path) -> None:
            for place in places:
                command = [syft, "scan", f"dir:{place}", "--quiet", "--output", "syft-json"]
                subprocess.run(command, env=machine.env | OFFLINE, check=True, stdout=subprocess.DEVNULL)

        (ours,) = median_seconds(index)
        each, together = median_seconds(lambda: scan(*repos), lambda: scan(folder), runs=1)
    what = f"Cold index of {len(repos)} repos, times faster than syft"
    report(f"{what} run once on their folder", together / ours, "x", detail=f"{ours:.2f} s against {together:.1f} s")
    return report(f"{what} run on each", each / ours, "x", at_least=10, detail=f"{ours:.2f} s against {each:.1f} s")


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None))
