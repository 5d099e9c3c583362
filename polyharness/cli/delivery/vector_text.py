"""The vector as text."""

from collections import Counter

from polyharness.cli.output import ExitCode, Piece, say, table
from polyharness.delivery.ci.vector import RepoResult, State, Vector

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
    table(["repo", "state", "checks", "pull request"], map(_row, vector.repos))
    for result in vector.repos:
        if result.state == "failed":
            _show_failures(result)
        elif result.gate and result.gate.state == "failed":
            say()
            say((f"{result.repo} may not merge. ", "bold red"), f"{result.gate.summary}. `poly verify` shows which.")
    _show_reasons(vector)
    say()
    say(("Result: ", "bold"), (vector.state, f"bold {_STYLES[vector.state]}"))


def tally(vector: Vector) -> str:
    counts = Counter(result.state for result in vector.repos)
    return ", ".join(f"{count} {state}" for state, count in counts.items())


def _row(result: RepoResult) -> list[Piece]:
    counted = [check for check in result.checks if check.state != "skipped"]
    passed = sum(check.state == "passed" for check in counted)
    pull = result.pr
    place = (pull.url or f"branch {pull.branch}") + (" (draft)" if pull.draft else "") if pull else "-"
    return [result.repo, (result.state, _STYLES[result.state]), f"{passed}/{len(counted)}" if counted else "-", place]


def _show_reasons(vector: Vector) -> None:
    """Under the table, where they have room, and once for all the repos that share one."""
    alike: dict[tuple[State, str, str | None], list[str]] = {}
    for result in vector.repos:
        if result.reason:
            alike.setdefault((result.state, result.reason, result.next_step), []).append(result.repo)
    if alike:
        say()
    for (state, reason, next_step), repos in alike.items():
        say((f"{', '.join(repos)}: ", _STYLES[state]), reason)
        if next_step:
            say(f"  {next_step}")


def _show_failures(result: RepoResult) -> None:
    for check in (check for check in result.checks if check.state == "failed"):
        say()
        say((f"{result.repo}: {check.name}", "bold red"), "  ", (check.url or "", "dim"))
        for line in (check.log or check.summary or "").splitlines():
            say(("  | ", "dim"), line)
