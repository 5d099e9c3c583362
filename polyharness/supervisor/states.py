"""What the log alone says about a session's agents."""

from polyharness.agents.records import AgentRecords
from polyharness.session.events.turns import QuestionAnswered, QuestionAsked, TurnEnded
from polyharness.session.state import Session
from polyharness.supervisor.protocol import AgentStatus, Request, TurnResult, Vitals


def resting_states(session: Session, writer: str | None = None) -> dict[str | None, AgentStatus]:
    """Each agent that has worked, as its last turn left it. With a `writer`, only those of that machine."""
    states: dict[str | None, AgentStatus] = {}
    for turn in session.turns.values():
        started, ended = turn.started, turn.ended
        if ended and writer in (None, started.writer) and (started.repo is None or started.repo in session.repos):
            states[started.repo] = state_after(ended, started.model)
    return states


def resting_vitals(records: AgentRecords) -> list[Vitals]:
    return [Vitals(repo or None, one.model, one.mode, one.context) for repo, one in records.conversations.items()]


def state_after(ended: TurnEnded, model: str | None) -> AgentStatus:
    state = {"failed": ended.failure or "error", "paused": "paused"}.get(ended.status, "idle")
    return AgentStatus(ended.repo, ended.agent, model, state, None if state == "idle" else ended.cause)


def last_results(session: Session) -> list[TurnResult]:
    """One for each repo agent that has worked."""
    last = {turn.ended.repo: turn.ended for turn in session.turns.values() if turn.ended}
    return [
        TurnResult(ended.turn, repo, ended.agent, ended.status, ended.answer or "", ended.cause, ended.failure)
        for repo, ended in last.items()
        if repo in session.repos
    ]


def open_questions(session: Session) -> list[Request]:
    answered = {event.question for event in session.every(QuestionAnswered)}
    return [
        Request(asked.question, "question", asked.author.repo, asked.author.agent or "", asked.text, holds_turn=False)
        for asked in session.every(QuestionAsked)
        if asked.question not in answered and (asked.author.repo is None or asked.author.repo in session.repos)
    ]


def lead_first(states: dict[str | None, AgentStatus]) -> list[AgentStatus]:
    return sorted(states.values(), key=lambda state: state.repo or "")
