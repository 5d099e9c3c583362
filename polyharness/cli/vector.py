"""The vector as text."""

from collections import Counter

from polyharness.cli.output import ExitCode, Piece, say, table
from polyharness.delivery.ci.vector import RepoResult, State, Vector
from polyharness.text import shorten

_STYLES: dict[State, str] = {
    "passed": "green",
    "failed": "red",
    "pending": "yellow",
    "waiting_on_upstream": "cyan",
    "no_checks": "yellow",
}


def exit_code(vector: Vector) -> ExitCode:
    return {"passed": ExitCode.DONE, "failed": ExitCode.FAILED}.get(vector.state, ExitCode.PENDING)


def show_vector(vector: Vector) -> None:
    if not vector.repos:
        say("No repo has changed, so there is nothing to check.")
        return
    table(["repo", "state", "checks", "pull request", "why"], map(_row, vector.repos))
    for result in vector.repos:
        if result.error:
            say()
            say((f"{result.repo}: ", "bold red"), result.error.message)
        elif result.state == "failed":
            _show_failures(result)
        elif result.gate and result.gate.state == "failed":
            say()
            say((f"{result.repo} may not merge. ", "bold red"), f"{result.gate.summary}. `poly verify` shows which.")
    say()
    say(("Result: ", "bold"), (vector.state, f"bold {_STYLES[vector.state]}"))
    steps: dict[str, list[str]] = {}
    for result in vector.repos:
        if result.next_step:
            steps.setdefault(result.next_step, []).append(result.repo)
    for step, repos in steps.items():
        say((f"{', '.join(repos)}: ", "cyan"), step)


def tally(vector: Vector) -> str:
    counts = Counter(result.state for result in vector.repos)
    return ", ".join(f"{count} {state}" for state, count in counts.items())


def _row(result: RepoResult) -> list[Piece]:
    counted = [check for check in result.checks if check.state != "skipped"]
    passed = sum(check.state == "passed" for check in counted)
    pull = result.pr
    place = (pull.url or f"branch {pull.branch}") + (" (draft)" if pull.draft else "") if pull else "-"
    why = "see below" if result.error else shorten(result.reason or "", 80)
    return [
        result.repo,
        (result.state, _STYLES[result.state]),
        f"{passed}/{len(counted)}" if counted else "-",
        place,
        why,
    ]


def _show_failures(result: RepoResult) -> None:
    for check in (check for check in result.checks if check.state == "failed"):
        say()
        say((f"{result.repo}: {check.name}", "bold red"), "  ", (check.url or "", "dim"))
        for line in (check.log or check.summary or "").splitlines():
            say(("  | ", "dim"), line)
