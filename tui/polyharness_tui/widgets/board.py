"""A session's agents, plan and totals, as the session screen shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from polyharness.agents.cost import session_cost
from polyharness.reports.board import RepoLine
from polyharness.session.events.work import PlanSet
from polyharness.session.landed import has_landed
from polyharness.session.state import Session, Turn
from polyharness.supervisor.protocol import AgentStatus, Status
from polyharness_tui.lanes import drawing_order
from polyharness_tui.look import Piece, badge, lines, person, styled, tally
from polyharness_tui.names import told_apart, without_owners

_LATEST_NOTES = 3
_LONGEST_NAME = 22


@dataclass(frozen=True)
class BoardRow:
    line: RepoLine | None
    """None for the lead."""
    agent: AgentStatus | None
    is_asking: bool
    foreign_turn: Turn | None
    """The latest turn, if another machine took it."""

    @property
    def repo(self) -> str | None:
        return self.line.name if self.line else None

    @property
    def state(self) -> str:
        if self.is_asking:
            return "asking"
        if self.foreign_turn and not self.foreign_turn.ended and (not self.agent or self.agent.state == "idle"):
            return "elsewhere"
        return self.agent.state if self.agent else "idle"

    @property
    def who(self) -> str:
        if self.foreign_turn and (not self.agent or self.agent.state == "idle"):
            started = self.foreign_turn.started
            return f"last run by {person(started.author.person)}, elsewhere"
        return self.agent.agent if self.agent else ""


def rows(board: Sequence[RepoLine], status: Status, elsewhere: Mapping[str | None, Turn]) -> list[BoardRow]:
    agents, asking = {agent.repo: agent for agent in status.agents}, {request.repo for request in status.requests}
    by_name = {line.name: line for line in board}
    drawn = drawing_order({line.name: line.upstreams for line in board})
    by_repo: dict[str | None, RepoLine | None] = {None: None, **{name: by_name[name] for name in drawn}}
    return [BoardRow(line, agents.get(repo), repo in asking, elsewhere.get(repo)) for repo, line in by_repo.items()]


def draw_plan(plan: PlanSet) -> RenderableType:
    if not plan.steps:
        return styled(("None yet. The lead writes it, or you can with ^o.", "dim"))
    table = Table.grid(padding=(0, 1))
    names = without_owners(step.repo for step in plan.steps if step.repo)
    short = told_apart(names.values(), _LONGEST_NAME, bare=True)
    for step in plan.steps:
        words = styled((f"{short[names[step.repo]]}: " if step.repo else "", "bold"), step.text)
        words.stylize("dim" if step.done else "")
        table.add_row(styled(("✓", "green") if step.done else ("○", "dim")), words)
    if plan.breaking:
        table.add_row(styled(("!", "yellow")), styled((f"Breaking: {', '.join(plan.breaking)}", "yellow")))
    if plan.features:
        table.add_row(styled(("+", "green")), styled(f"Feature: {', '.join(plan.features)}"))
    return table


def nothing_said(session: Session, repo: str | None) -> Text:
    """In place of a conversation. Whoever joins a session that is under way is told where it stands."""
    if repo:
        return styled(
            (f"No work for {repo} yet. The lead will assign its part, or you can ask its agent yourself.", "dim")
        )
    rows: list[Piece] = []
    if session.turns or session.notes or session.summary:
        rows += [(session.intent or session.name, "bold"), "", *([session.summary, ""] if session.summary else [])]
        rows += [styled((f"{note.note_kind} ", "cyan"), note.text, "\n") for note in session.notes[-_LATEST_NOTES:]]
    how = "Say what you want done. The lead reads every repo, plans, and hands each part to that repo's agent."
    return lines([*rows, (how, "dim")])


def totals(session: Session, board: Sequence[RepoLine]) -> Text:
    """The vector and the cost."""
    tests = [line.tests for line in board if line.tests]
    checks = [line.ci for line in board if line.ci]
    spent = session_cost(session).total
    cost = (
        spent.describe_usd() if spent.usd is not None else f"{spent.describe_tokens()} tokens" if spent.tokens else ""
    )
    progress = [
        styled(("tests ", "dim"), tally(tests)) if tests else styled(("not verified", "dim")),
        styled(("CI ", "dim"), tally(checks)) if checks else None,
    ]
    parts = [
        *([styled(badge("landed"))] if has_landed(session) else progress),
        styled(cost or ("cost unknown", "dim")) if spent.turns else None,
    ]
    return styled((" · ", "dim")).join(filter(None, parts))
