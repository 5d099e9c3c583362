"""What the sandbox adds to `poly verify` with its environments cached: python -m benchmarks.sandbox"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count

from benchmarks.measure import median_seconds, report, throwaway_machine
from benchmarks.verify import SUITE_SECONDS, TESTS, chain
from tests.support.ecosystems import ecosystem


def verifier(held: ExitStack, tool: str, sandbox: str) -> Callable[..., None]:
    machine = held.enter_context(throwaway_machine())
    scene, edits = chain(held.enter_context(ecosystem(machine, tool))), count()
    machine.env["POLY_SANDBOX"] = sandbox
    scene.configure("*", test=f'sleep "$(cat WAIT.md)"; {TESTS[tool]}')

    def verify(*, suite_seconds: int | None) -> None:
        """With no `suite_seconds`, nothing has changed."""
        for name in () if suite_seconds is None else ("lib", "mid", "app"):
            scene.edit(name, {"WAIT.md": str(suite_seconds), "NOTES.md": f"Edit {next(edits)}\n"})
        machine.poly("verify", "-s", "work", "--jobs", "1")

    verify(suite_seconds=0)
    return verify


def measure(tool: str) -> bool:
    cases = {
        f"suites of {SUITE_SECONDS} s": (SUITE_SECONDS, 3, 1.05),
        "suites that take no time": (0, 5, None),
        "nothing changed": (None, 9, 1.05),
    }
    with ExitStack() as held:
        both, reached = [verifier(held, tool, sandbox) for sandbox in ("required", "off")], True
        for case, (seconds, runs, target) in cases.items():
            inside, outside = median_seconds(*(partial(one, suite_seconds=seconds) for one in both), runs=runs)
            detail = f"({inside:.2f} s against {outside:.2f} s)"
            reached &= report(f"{tool}: confined / not, {case}", inside / outside, "x", at_most=target, detail=detail)
        return reached


if __name__ == "__main__":
    reached = [measure(tool) for tool in sys.argv[1:] or TESTS]
    sys.exit(not all(reached))
