"""API edges against the published architecture of GoogleCloudPlatform/microservices-demo.

Usage: python -m benchmarks.api_edges PATH_TO_A_CHECKOUT
"""

import shutil
import sys
from pathlib import Path

from benchmarks.measure import report, throwaway_machine
from tests.support.machine import Machine
from tests.support.org import commit, git

# The arrows of its docs/img/architecture-diagram.png, less the one to Redis, which is no service of that repo.
CALLS = {
    "loadgenerator": "frontend",
    "frontend": "ad recommendation productcatalog cart shipping currency checkout",
    "recommendation": "productcatalog",
    "checkout": "productcatalog cart shipping currency payment email",
}
PUBLISHED = {(caller, callee) for caller, callees in CALLS.items() for callee in callees.split()}


def found_edges(folders: list[Path], machine: Machine) -> set[tuple[str, str]]:
    for folder in folders:
        repo = machine.root / "repos" / folder.name
        shutil.copytree(folder, repo, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        git(repo, "init", "--quiet")
        commit(repo, {})
    machine.poly("index", machine.root / "repos")
    edges = machine.json("graph", "--kind", "api")["edges"]
    return {(service(edge, "consumer"), service(edge, "producer")) for edge in edges}


def service(edge: dict[str, str], end: str) -> str:
    return (Path(edge[f"{end}_project"]).name or edge[end]).removesuffix("service")


def main(checkout: Path) -> bool:
    services = [folder for folder in sorted((checkout / "src").iterdir()) if folder.is_dir()]
    reached = []
    for layout, folders in {"one repo": [checkout], "a repo per service": services}.items():
        with throwaway_machine() as machine:
            found = found_edges(folders, machine)
        right = len(found & PUBLISHED)
        for figure, whole in (("precision", found), ("recall", PUBLISHED)):
            detail = f"{right} of {len(whole)}" + "".join(f"; not {a} -> {b}" for a, b in whole - (found & PUBLISHED))
            percent = 100 * right / max(len(whole), 1)
            reached.append(report(f"API edges, {layout}: {figure}", percent, "%", at_least=90, detail=detail))
    return all(reached)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
