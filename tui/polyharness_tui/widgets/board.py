"""A session's agents, plan and totals, as the session screen shows them."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from polyharness.agents.cost import session_cost
from polyharness.operations.sessions.board import RepoLine
from polyharness.session.events.work import PlanSet
from polyharness.session.state import Session
from polyharness.supervisor.protocol import LEAD, AgentStatus, Status
from polyharness_tui.look import Piece, badge, change_size, lines, spread, styled, tally


@dataclass(frozen=True)
class Seat:
    line: RepoLine | None
    """None for the lead."""
    agent: AgentStatus | None
    is_asking: bool

    @property
    def repo(self) -> str | None:
        return self.line.name if self.line else None

    @property
    def state(self) -> str:
        return "asking" if self.is_asking else self.agent.state if self.agent else "idle"


def seats(board: Sequence[RepoLine], status: Status) -> list[Seat]:
    agents, asking = {agent.repo: agent for agent in status.agents}, {request.repo for request in status.requests}
    by_repo: dict[str | None, RepoLine | None] = {None: None, **{line.name: line for line in board}}
    return [Seat(line, agents.get(repo), repo in asking) for repo, line in by_repo.items()]


def draw_seat(seat: Seat, width: int) -> Text:
    name = seat.repo or LEAD
    name = name.rpartition("/")[2] if len(name) > width - 11 else name
    below = _progress(seat.line, width) if seat.line else (seat.agent.agent if seat.agent else "sees all repos", "dim")
    return lines([spread((name, "bold"), badge(seat.state), width), below])


def draw_plan(plan: PlanSet) -> RenderableType:
    if not plan.steps:
        return styled(("None yet. The lead writes it, or you do with ^o.", "dim"))
    table = Table.grid(padding=(0, 1))
    for step in plan.steps:
        words = styled((f"{step.repo}: " if step.repo else "", "bold"), step.text)
        words.stylize("dim" if step.done else "")
        table.add_row(styled(("✓", "green") if step.done else ("○", "dim")), words)
    if plan.breaking:
        table.add_row(styled(("!", "yellow")), styled((f"Breaking: {', '.join(plan.breaking)}", "yellow")))
    return table


def totals(session: Session, board: Sequence[RepoLine]) -> Text:
    """The vector and the cost."""
    tests = ["stale" if line.is_verdict_stale else line.verdict.verdict for line in board if line.verdict]
    checks = [line.pull.ci or "pending" for line in board if line.pull]
    spent = session_cost(session).total
    cost = (
        spent.describe_usd() if spent.usd is not None else f"{spent.describe_tokens()} tokens" if spent.tokens else ""
    )
    parts = [
        styled(("tests ", "dim"), tally(tests)) if tests else styled(("not verified", "dim")),
        styled(("CI ", "dim"), tally(checks)) if checks else None,
        styled(cost or ("cost unknown", "dim")) if spent.turns else None,
    ]
    return styled((" · ", "dim")).join(filter(None, parts))


def _progress(line: RepoLine, width: int) -> Piece:
    if line.error or line.read_only:
        return ("cannot be read", "red") if line.error else ("read-only", "dim")
    size = change_size(line.added, line.removed) if line.files else styled(("no changes", "dim"))
    if not (pull := line.pull):
        return size
    state = "merged" if pull.merge_sha else pull.ci or "pending"
    number = (f"#{pull.number} " if pull.number else "pushed ", "dim")
    return spread(size, styled(number, badge(state, "merged" if pull.merge_sha else "CI")), width)
