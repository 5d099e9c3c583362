"""A rollout's table as text."""

import re
from typing import TYPE_CHECKING

from polyharness.base.text import plural, shorten
from polyharness.cli.output import Piece, say, table
from polyharness.delivery.rollout.table import RolloutRow, RolloutTable
from polyharness.session.local import short_id

if TYPE_CHECKING:
    from polyharness.delivery.rollout.starting import Plan

_STYLES = {"ready": "green", "open": "green", "merged": "green", "failed": "red", "broken": "red", "closed": "yellow"}
_STYLES |= {"held": "yellow"}
_ERRORS_IN_FULL = 10
_SESSION_COMMAND = re.compile(r"`poly (?:rollout|add|attach|ci|diff|fix|land|pr|remove|run|update|verify)\b(?! -s )")


def show_plan(plan: "Plan") -> None:
    for repo in plan.repos:
        say(repo)
    rest = f" {plural(len(plan.left_out), 'repo needs', 'repos need')} no change." if plan.left_out else ""
    if plan.repos:
        say((f"{plural(len(plan.repos), 'repo')} to change, in this order.", "bold"), rest)
    else:
        say(
            f"No repo can be moved to {plan.bump}.{rest}"
            if plan.out_of_reach
            else f"No repo is behind {plan.bump}.{rest}"
            if plan.bump
            else "No repo is selected."
        )


def show_rollout(rollout: RolloutTable, *, next_step: bool = True) -> None:
    """Repos that have not been started are only counted."""
    id = short_id(rollout.id)
    say((rollout.name, "bold"), (f"  {id}  ", "cyan"), shorten(rollout.change, 100))
    if started := [row for row in rollout.repos if row.state != "queued"]:
        say()
        table(["repo", "state", "diff", "pull request", "note"], map(_cells, started))
    if rollout.groups:
        say(("\nSame diff", "bold"))
        rows: list[list[Piece]] = [
            [
                group.name,
                plural(len(group.repos), "repo"),
                shorten(", ".join(group.files), 60),
                (f"poly diff -s {id} --repo {group.repos[0]}", "dim"),
            ]
            for group in rollout.groups
        ]
        table((), rows, indent="  ")
    _show_failures(rollout, id)
    say(f"\n{summary(rollout)}")
    if next_step:
        _show_next_step(rollout, id)


def summary(rollout: RolloutTable) -> str:
    counts = ", ".join(f"{count:,} {state}" for state, count in rollout.counts.items())
    return f"{plural(len(rollout.repos), 'repo')}: {counts}."


def _cells(row: RolloutRow) -> list[Piece]:
    problem = row.error and row.error.message.partition("\n")[0]
    fixed = row.fixed_by and f"fixed by {row.fixed_by}"
    older = f"still locks {', '.join(row.still_locked)}" if row.still_locked else None
    notes = [
        "canary" if row.canary else None,
        fixed,
        older,
        row.ci and f"CI {row.ci.replace('no_checks', 'has not reported')}",
        problem or row.note,
    ]
    state = (row.state, _STYLES.get(row.state, ""))
    return [row.repo, state, row.group or "-", row.pr or "-", shorten("; ".join(filter(None, notes)), 80)]


def in_session(hint: str, id: str) -> str:
    """A rollout is run from anywhere, and seldom from its workspace."""
    return _SESSION_COMMAND.sub(rf"\g<0> -s {id}", hint)


def _show_failures(rollout: RolloutTable, id: str) -> None:
    in_order = (row for state in ("held", "failed", "closed", "open") for row in rollout.repos if row.state == state)
    failed = [(row, row.error) for row in in_order if row.error]
    for row, error in failed[:_ERRORS_IN_FULL]:
        message = "\n".join(["Its fix is held for your review.", *row.concerns]) if row.concerns else error.message
        say((f"\n{row.repo}: ", "bold"), message.replace("\n", "\n  "))
        if error.hint:
            say((f"  {in_session(error.hint, id)}", "cyan"))
    if len(failed) > _ERRORS_IN_FULL:
        say(f"\n--json has the other {len(failed) - _ERRORS_IN_FULL:,} in full.")


def _show_next_step(rollout: RolloutTable, id: str) -> None:
    if waiting := rollout.waiting:
        say((waiting.reason, "bold yellow"), " ", in_session(waiting.hint or "", id))
    if rollout.counts.get("failed"):
        say(f"Retry with `poly rollout -s {id} --retry REPO` or --retry-failed.")
    if not waiting and rollout.counts.get("open"):
        say(("Next: ", "dim"), f"poly ci -s {id}, poly land -s {id}, or poly rollout -s {id} --watch")
