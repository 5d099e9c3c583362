"""What `poly verify` costs beyond the tests themselves: python -m benchmarks.verify"""

import os
import subprocess
import sys
from itertools import count

from benchmarks.measure import median_seconds, report, throwaway_machine
from tests.support.ecosystems import ecosystem
from tests.support.org import Org
from tests.verify.scenes import Scene

SUITE_SECONDS = 3
TESTS = {"uv": "python -m unittest", "npm": "npm test"}


def chain(kit) -> Scene:
    scene = Scene(kit, Org(kit.machine.root / "org"))
    scene.add("lib")
    scene.add("mid", needs={"lib": "1.0.0"})
    scene.add("app", needs={"mid": "1.0.0"}, tests={"total": 3})
    scene.open()
    return scene


def measure(tool: str) -> bool:
    """A chain of three repos, in the sandbox. `lib` and `app` have changed, so a green run is four suites."""
    with throwaway_machine() as machine, ecosystem(machine, tool) as kit:
        scene, counter, edits = chain(kit), machine.root / "runs", count()
        test = f"echo >> {counter}; sleep {SUITE_SECONDS}; {TESTS[tool]}"
        scene.configure("*", test=test, sandbox_write=[str(counter)])
        machine.poly("setup", "-s", "work")

        def runs_of_verify() -> int:
            counter.write_text("")
            machine.poly("verify", "-s", "work", "--jobs", "1")
            return len(counter.read_text())

        def edit_and_verify() -> int:
            for name in ("lib", "app"):
                scene.edit(name, {"NOTES.md": f"Edit {next(edits)}\n"})
            return runs_of_verify()

        def test_by_hand() -> None:
            for name in ("lib", "mid", "app", "app"):
                path = f"{scene.path(name)}/.venv/bin{os.pathsep}{os.environ['PATH']}"
                place = {"cwd": scene.path(name), "env": os.environ | {"PATH": path}}
                subprocess.run(test, shell=True, check=True, capture_output=True, **place)

        reached = report(f"{tool}: test runs for 3 repos and one changed pair", edit_and_verify(), "", at_most=4)
        reached &= report(f"{tool}: test runs with nothing changed since", runs_of_verify(), "", at_most=0)
        verify, tests = median_seconds(edit_and_verify, test_by_hand, runs=1)
        detail = f"({verify:.1f} s against {tests:.1f} s, one repo at a time)"
        reached &= report(f"{tool}: verify / its test runs", verify / tests, "x", at_most=1.2, detail=detail)
        idle, listing = median_seconds(runs_of_verify, lambda: machine.poly("list"))
        detail = f"({idle:.2f} s against {listing:.2f} s)"
        return (
            report(f"{tool}: with nothing changed / poly list", idle / listing, "x", at_most=3, detail=detail)
            and reached
        )


if __name__ == "__main__":
    reached = [measure(tool) for tool in sys.argv[1:] or TESTS]
    sys.exit(not all(reached))
