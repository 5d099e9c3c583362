"""`poly affected -s SESSION`."""

from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.graph.affected_text import show_problems
from polyharness.cli.options import named_session
from polyharness.cli.output import Piece, emit, say, table
from polyharness.contracts.api import affected_by
from polyharness.contracts.wording import LIMITS, not_served, place, what_was_compared, what_was_searched
from polyharness_graph.contracts.model import ContractChange, Impact, Unserved, Use

_SHOWN = 10


def affected_by_session(reference: str | None, as_json: bool) -> None:
    local = meant_session(named_session(None, reference))
    with terminal.progress():
        impact = affected_by(local)
    emit(impact, as_json, _show_impact)


def _show_impact(impact: Impact) -> None:
    for change in impact.repos:
        _show_change(change, [call for call in impact.unserved if call.repo == change.repo])
        say()
    if impact.unsearched:
        show_problems(" limited the search", impact.unsearched)
    if impact.repos:
        say((what_was_searched(impact), "dim"))
        say((LIMITS, "dim"))
    else:
        say("No repo has changed, so nothing was compared.")


def _show_change(change: ContractChange, unserved: list[Unserved]) -> None:
    say((change.repo, "bold"))
    used = [loss for loss in change.losses if loss.uses]
    for loss in used:
        style = "yellow" if loss.uses[0].doubt else "red"
        say("  ", (str(loss), style), (f"  {place(loss.file, loss.line)}", "dim"))
        _show_some([_row(use) for use in loss.uses])
    for call in unserved:
        say("  ", (not_served(call), "yellow" if call.doubt else "red"))
        _show_some([_row(call)])
    if unused := [loss for loss in change.losses if not loss.uses]:
        say("  Removed or broken, but no use was found:")
        _show_some([[str(loss), (place(loss.file, loss.line), "dim")] for loss in unused])
    if concerned := [call for call in change.calls if call.concern and not call.is_doubtful]:
        say("  ", ("Calls that may be affected, and need a test:", "yellow"))
        _show_some([[one.repo, place(one.file, one.line), f"{one.name}: {one.concern}"] for one in concerned])
    if change.unknown:
        say("  ", ("Not compared:", "yellow"))
        _show_some([[place(one.path, one.line), one.reason] for one in change.unknown])
    nothing_lost = " Nothing there was removed or broken." if change.compared and not change.losses else ""
    say("  ", what_was_compared(change), nothing_lost)


def _row(use: Use | Unserved) -> list[Piece]:
    return [use.repo, place(use.file, use.line), (f"not sure: {use.doubt}" if use.doubt else "", "dim")]


def _show_some(rows: list[list[Piece]]) -> None:
    table((), rows[:_SHOWN], indent="    ")
    if len(rows) > _SHOWN:
        say((f"    and {len(rows) - _SHOWN:,} more, which --json lists", "dim"))
