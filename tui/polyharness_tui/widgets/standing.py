"""Where a repo stands on its way to being merged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.text import Text

from polyharness.delivery.ci.vector import RepoResult
from polyharness.operations.delivery.pull_requests import Outgoing
from polyharness.operations.sessions.board import RepoLine
from polyharness.text import plural, shorten
from polyharness_tui.look import Piece, badge, cell, failure, lines, styled, tally

if TYPE_CHECKING:
    from polyharness.delivery.landing.model import Landing

_SHARES = {"repo": 0.22, "verdict": 0.24, "owner": 0.16, "PR": 0.11, "checks": 0.27}


@dataclass(frozen=True)
class Standing:
    line: RepoLine
    checks: RepoResult | None
    """None until a forge has been asked."""
    log: str | None


def column_names(width: int) -> Text:
    return styled("  ", _columns([(name, "dim") for name in _SHARES], width))


def draw_standing(standing: Standing, width: int) -> Text:
    line, result = standing.line, standing.checks
    verdict, pull = line.verdict, line.pull
    judged = badge("stale" if line.is_verdict_stale else verdict.verdict) if verdict else ("not verified", "dim")
    owners = ", ".join(verdict.owners) if verdict and not line.is_verdict_stale else ""
    proposal = ("merged" if pull.merge_sha else f"#{pull.number}" if pull.number else "pushed") if pull else ""
    state = result.state if result else pull.ci if pull else None
    counts = tally(check.state for check in result.checks) if result else ""
    checks = styled(badge(state, "waiting" if state == "waiting_on_upstream" else None), " ", counts) if state else ""
    return _columns([(line.name, "bold"), judged, owners, proposal, checks], width)


def draw_details(standing: Standing) -> Text:
    error = [failure(standing.line.error)] if standing.line.error else []
    return lines([*error, *_tests(standing), "", *_checks(standing)])


def draw_outgoing(outgoing: Sequence[Outgoing]) -> Text:
    rows: list[Piece] = []
    for one in outgoing:
        rows.append(
            styled((one.repo, "bold"), (f"  to {one.branch}, {'updating' if one.url else 'as a draft'}", "dim"))
        )
        rows += [f"  {shorten(commit, 100)}" for commit in one.commits]
        if one.uncommitted:
            rows.append(f"  a new commit of {plural(len(one.uncommitted), 'file')}: {', '.join(one.uncommitted)}")
    return lines(rows)


def draw_landing(landing: "Landing") -> Text:
    """A plan, or how far it got."""
    by_name, is_plan = {one.repo: one for one in landing.repos}, landing.state == "ready"
    rows: list[Piece] = []
    for number, wave in enumerate(landing.waves, start=1):
        rows.append((f"Wave {number}", "dim"))
        for one in map(by_name.__getitem__, wave):
            state = "" if is_plan else badge(one.state if one.merge_sha or one.reason else "idle", one.state)
            rows.append(styled("  ", (one.repo, "bold"), "  ", state, " ", ", ".join(one.releases)))
            rows += [f"    {step}" for step in one.steps if is_plan]
            rows += [(f"    {text}", style) for text, style in ((one.reason, ""), (one.next_step, "cyan")) if text]
    return lines(rows)


def _columns(cells: Sequence[Piece], width: int) -> Text:
    widths = (int(share * min(width, 120)) - 1 for share in _SHARES.values())
    return Text(" ").join(cell(piece, room) for piece, room in zip(cells, widths, strict=True))


def _tests(standing: Standing) -> Iterator[Piece]:
    if not (verdict := standing.line.verdict):
        yield "Not verified yet. `v` tests each repo against the others' changes.", "dim"
        return
    yield styled(badge(verdict.verdict), f"  {verdict.reason}")
    if standing.line.is_verdict_stale:
        yield "The code has changed since. `v` tests it again.", "yellow"
    if verdict.breaks_base:
        yield "Its released version breaks with the upstream's change: mend that, or declare it breaking.", "yellow"
    yield from (styled("  ", (name, "red")) for name in verdict.new_failures[:20])
    if standing.log:
        yield f"\n{standing.log}", "dim"
    elif verdict.new_failures:
        yield "`v` shows the log. What has not changed is not run again.", "dim"


def _checks(standing: Standing) -> Iterator[Piece]:
    pull, result = standing.line.pull, standing.checks
    if pull:
        yield pull.url or f"Pushed to {pull.branch}", "cyan"
    else:
        yield "No pull request yet. `p` opens one." if standing.line.files else "Nothing has changed here.", "dim"
    if not result:
        return
    yield styled(badge(result.state), f"  {result.reason or ''} {result.next_step or ''}")
    if result.error:
        yield failure(result.error)
    for check in result.checks:
        yield styled("  ", badge(check.state, check.name), (f"  {check.summary or ''}", "dim"))
        if check.log:
            yield check.log, "dim"
