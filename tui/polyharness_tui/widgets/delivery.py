"""Where a repo stands on its way to being merged."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from polyharness.base.text import plural, shorten
from polyharness.delivery.ci.vector import RepoResult
from polyharness.delivery.pulls.api import Outgoing
from polyharness.reports.board import RepoLine
from polyharness.session.deployment import deploy_order
from polyharness.session.events.verification import MixedPair
from polyharness_tui.look import Piece, badge, failure, key_name, lines, mark, styled
from polyharness_tui.widgets.table import Column

if TYPE_CHECKING:
    from polyharness.delivery.landing.model import Landing

_KEYS = {"verify": "v", "pr": "p", "fix": "f", "land": "l", "ci": "r", "ci --watch": "r"}
_COMMAND = re.compile(r"`poly ([^`]*)`|--accept (\S*[^\s.,])")


@dataclass(frozen=True)
class DeliveryRow:
    line: RepoLine
    checks: RepoResult | None
    """None until a forge has been asked."""
    log: str | None
    """Of the failed tests. None until it has been looked for."""
    is_accepted: bool
    pairs: Sequence[MixedPair]
    """Of the whole session, as far as the verdicts are current."""


def columns(rows: Sequence[DeliveryRow]) -> list[Column[DeliveryRow]]:
    """Repos by checks. Checks that have failed somewhere come first, since a narrow table leaves out the last."""
    checks = [check for one in rows if one.checks for check in one.checks.checks]
    names = dict.fromkeys(check.name for check in sorted(checks, key=lambda check: check.state != "failed"))
    return [
        Column("repo", _name, least=20, name_in=lambda one: one.line.name),
        Column("verdict", lambda one: badge(one.line.tests) if one.line.tests else ("not verified", "dim")),
        Column("owner", _owners, least=8),
        Column("PR", _proposal),
        Column("CI", _ci),
        *([Column("review", _review)] if any(map(_review, rows)) else []),
        *(Column(name.rpartition(" / ")[2], partial(_check, name), least=6, is_spare=True) for name in names),
    ]


def with_keys(advice: str) -> Text:
    """An operation's advice, with this screen's key beside each command that has one."""
    pieces: list[Piece] = []
    end = 0
    for found in _COMMAND.finditer(advice):
        key = "a" if found[2] else _KEYS.get(found[1])
        pieces += [advice[end : found.start()], (found[0].strip("`"), "cyan")]
        pieces += [" (", key_name(key), ")"] if key else []
        end = found.end()
    return styled(*pieces, advice[end:])


def draw_details(row: DeliveryRow) -> Text:
    error = [failure(row.line.error)] if row.line.error else []
    logs = [(f"Log of {name}", log) for name, log in _logs(row) if log]
    ending = (piece for title, log in logs for piece in ("", (title, "bold"), (log, "dim")))
    return lines([*error, *_tests(row), "", *_checks(row), *ending])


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


def draw_landing(landing: "Landing") -> Group:
    """A plan, or how far it got."""
    by_name, is_plan = {one.repo: one for one in landing.repos}, landing.state == "ready"
    rows: list[tuple[int, Piece]] = []
    for number, wave in enumerate(landing.waves, start=1):
        rows.append((0, (f"Wave {number}", "dim")))
        for one in map(by_name.__getitem__, wave):
            state = badge(one.state if one.merge_sha or one.reason else "idle", one.state.replace("_", " "))
            accepted = ("accepted even if checks fail" * one.accepted, "yellow")
            about = (
                accepted if is_plan and not one.reason else styled(state, "  ", one.reason or ", ".join(one.releases))
            )
            rows.append((2, styled((one.repo, "bold"), "  ", about)))
            rows += [(4, (rules, "dim"))] if one.rules and (rules := one.rules.describe()) else []
            rows += [(4, step) for step in one.steps if is_plan]
            rows += [(4, with_keys(one.next_step))] if one.next_step else []
    rows += [(0, (f"{' and '.join(cycle)} depend on each other.", "yellow")) for cycle in landing.cycles]
    return Group(*(Padding(lines([row]), (0, 0, 0, indent)) for indent, row in rows))


def _name(row: DeliveryRow) -> Piece:
    return styled((row.line.name, "bold"), (" accepted" * row.is_accepted, "yellow"))


def _owners(row: DeliveryRow) -> Piece:
    verdict = None if row.line.is_verdict_stale else row.line.verdict
    return ", ".join(owner.rpartition("/")[2] for owner in verdict.owners) if verdict else ""


def _proposal(row: DeliveryRow) -> Piece:
    pull = row.line.pull
    return (f"#{pull.number}" if pull.number else "pushed") if pull else ""


def _ci(row: DeliveryRow) -> Piece:
    state = row.checks.state if row.checks and row.line.ci != "merged" else row.line.ci
    return badge(state, "upstream" if state == "waiting_on_upstream" else None) if state else ""


def _review(row: DeliveryRow) -> Piece:
    if not (rules := row.checks.rules if row.checks else None):
        return ""
    if rules.changes_requested_by:
        return badge("failed", "changes")
    return badge("pending", "blocked") if rules.lacks else badge("passed", "approved") if rules.approved_by else ""


def _check(name: str, row: DeliveryRow) -> Piece:
    checks = row.checks.checks if row.checks else ()
    return next((mark(check.state) for check in checks if check.name == name), "")


def _tests(row: DeliveryRow) -> Iterator[Piece]:
    if not (verdict := row.line.verdict):
        yield styled("Not verified yet. ", key_name("v"), " tests each repo against the others' changes.")
        yield from _deployment(row)
        return
    yield styled(badge(verdict.verdict), f"  {verdict.reason}")
    if row.line.is_verdict_stale:
        yield styled(("The code has changed since this result. ", "yellow"), key_name("v"), " tests it again.")
    if verdict.breaks_base and set(verdict.owners) - {row.line.name}:
        yield (
            "The upstream's change breaks this repo as it was before the session. Fix the upstream, or mark its "
            "change as breaking.",
            "yellow",
        )
    yield from (styled("  ", (str(step), "" if step.passed else "yellow")) for step in verdict.steps)
    yield from _deployment(row)
    yield from (styled("  ", (name, "red")) for name in verdict.new_failures[:20])
    yield from (styled("  ", (str(use), "red")) for use in verdict.broken_uses[:20])
    yield from (styled(("  known ", "yellow"), name) for name in verdict.known_failures[:20])
    yield from (styled(("  not run ", "yellow"), f"{one.path}: {one.reason}") for one in verdict.unchecked[:20])
    if verdict.owners and not row.line.is_verdict_stale:
        yield styled(key_name("f"), f" sends it to the agent in {', '.join(verdict.owners)}.")
    if verdict.new_failures and row.log == "":
        yield styled("The log is not on this machine. ", key_name("v"), " runs the tests here.")


def _deployment(row: DeliveryRow) -> Iterator[Piece]:
    if not (own := [pair for pair in row.pairs if row.line.name in (pair.provider, pair.consumer)]):
        return
    if waves := deploy_order((), row.pairs):
        yield styled(("Order of deployment: ", "cyan"), ", then ".join(" and ".join(wave) for wave in waves))
    else:
        yield "No order of deployment is safe, so a landing will stop.", "yellow"
    yield from (f"  {pair}" for pair in own)


def _checks(row: DeliveryRow) -> Iterator[Piece]:
    pull, result = row.line.pull, row.checks
    if pull:
        yield pull.url or f"Pushed to {pull.branch}", "cyan"
    elif row.line.files:
        yield styled("No pull request yet. ", key_name("p"), " opens one.")
    else:
        yield "It has no change of its own, so no pull request.", "dim"
    if not result:
        yield from [pull.rules] if pull and pull.rules else []
        return
    yield from ((text, "yellow" if stops else "") for text, stops in (result.rules.lines() if result.rules else ()))
    yield styled(badge(result.state), f"  {result.reason or ''}")
    if result.next_step:
        yield styled("  ", with_keys(result.next_step))
    if result.error:
        yield failure(result.error)
    for check in result.checks:
        yield styled("  ", badge(check.state, check.name), (f"  {check.summary or ''}", "dim"))


def _logs(row: DeliveryRow) -> Iterator[tuple[str, str | None]]:
    if row.line.verdict and row.line.verdict.verdict != "pass":
        yield "the tests", row.log
    yield from ((check.name, check.log) for check in (row.checks.checks if row.checks else ()))
