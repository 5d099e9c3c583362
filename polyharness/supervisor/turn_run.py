"""One turn, from starting its agent to how it ended."""

import asyncio
import secrets
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from acp import schema

from polyharness.agents.connection import Connection
from polyharness.agents.failures import AgentError, explain, hung, silent_at_start
from polyharness.agents.permissions import Ruling, detail_of, grant_for, rule_on
from polyharness.agents.records import changing_records, read_records
from polyharness.agents.tracing import Tracer
from polyharness.agents.usage import UsageMeter
from polyharness.agents.write_scope import WriteScope, fingerprint
from polyharness.base.text import shorten
from polyharness.brief.compose import give_brief
from polyharness.brief.news import is_news, rewind_notice
from polyharness.session.events import Event
from polyharness.session.events.trace import PermissionDecided, ToolCalled
from polyharness.session.events.turns import MessageSent, QuestionAnswered, QuestionAsked, StrayWrite, TurnEnded
from polyharness.session.events.work import BaseMoved, NoteAdded, PlanSet, RepoAdded, RepoRemoved
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import ALLOW_FOR_SESSION, REJECT, Request
from polyharness.supervisor.slot import AgentSlot
from polyharness.supervisor.turns import Ending, LiveTurn

_MOST_PATHS = 20
_MOST_ITEMS = 15
_LONGEST_ITEM = 500
_TICK_SECONDS = 0.2
_START_SECONDS = 120
_CANCEL_SECONDS = 5
_STALLED_SECONDS = 120
_STOPPED_SHORT = {
    "max_tokens": "The answer reached the model's limit on tokens. Ask it to go on.",
    "max_turn_requests": "The agent reached its limit on model calls in a turn. Ask it to go on.",
    "refusal": "The model refused to go on.",
}


class StrayWatch:
    """Compares the checkouts that the agent may not write, before and after its turn."""

    def __init__(self, write_scope: WriteScope, session: Session) -> None:
        self._write_scope = write_scope
        self._excusable = {repo.name for repo in session.writable_repos}
        self._before: dict[str, dict[Path, object]] = {}
        self._excused = set(write_scope.writable)

    def excuse(self, repos: Iterable[str | None]) -> None:
        """Another agent has work in `repos`, which would explain any change there, unless a repo is read-only."""
        self._excused.update(self._excusable.intersection(repos))

    def begin(self) -> None:
        checkouts = self._write_scope.checkouts
        self._before = {repo: fingerprint(path) for repo, path in checkouts.items() if repo not in self._excused}

    def findings(self, calls: Iterable[ToolCalled]) -> list[str]:
        write_scope = self._write_scope
        written = (path for call in calls if call.status == "completed" for path in write_scope.targets(call))
        strays = set(filter(write_scope.objection, written))
        for repo, before in self._before.items():
            if repo not in self._excused:
                after = fingerprint(write_scope.checkouts[repo])
                strays.update(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
        return sorted(map(write_scope.show, strays))[:_MOST_PATHS]


def context_for(local: LocalSession, session: Session, repo: str | None, *, seen: int, task: str) -> str:
    """`seen` is the time of the last event that the agent was told about. Empty if there is nothing to tell."""
    unseen = [event for event in session.events if event.time > seen]
    if seen:
        news = [event for event in unseen if _concerns(event, repo) and is_news(session, event)]
        parts = [rewind_notice(session, repo, seen=seen), _section("Since your last turn", news)]
    else:
        messages = [event for event in unseen if isinstance(event, MessageSent) and _concerns(event, repo)]
        parts = [give_brief(local, repo, task=task), _section("Messages for you", messages[-3:])]
    return "\n\n".join([*filter(None, parts), "# Your task\n"]) if any(parts) else ""


def _concerns(event: Event, repo: str | None) -> bool:
    match event:
        case MessageSent():
            return repo is None and event.to is None  # A repo agent gets each message as a turn of its own.
        case QuestionAsked() | QuestionAnswered():
            return repo is None
        case TurnEnded():
            return event.repo not in (repo, None)
        case NoteAdded() | PlanSet():
            return event.author.agent is None or event.author.repo != repo
    return isinstance(event, RepoAdded | RepoRemoved | BaseMoved)


def _section(heading: str, events: Sequence[Event]) -> str:
    plan = next((event for event in reversed(events) if isinstance(event, PlanSet)), None)
    others = [event for event in events if not isinstance(event, PlanSet)]
    lines = [shorten(f"- {event.author}: {event.describe()}", _LONGEST_ITEM) for event in others[-_MOST_ITEMS:]]
    if len(others) > _MOST_ITEMS:
        lines.insert(0, "- More happened before this; `show_session` has it.")
    if plan:
        lines.append(f"- The plan is now (breaking: {', '.join(plan.breaking) or 'none'}):")
        lines += [
            f"  - [{'x' if step.done else ' '}] {step.repo or 'all'}: {shorten(step.text, _LONGEST_ITEM)}"
            for step in plan.steps
        ]
    return "\n".join([f"# {heading}", *lines]) if lines else ""


class TurnRun:
    def __init__(self, live: LiveSession, slot: AgentSlot, turn: LiveTurn) -> None:
        self._live, self._slot, self._turn = live, slot, turn
        self._author = turn.author
        self._write_scope = WriteScope.around(live.local, live.session, turn.repo)
        self._strays = StrayWatch(self._write_scope, live.session)
        self._tracer = Tracer(turn.id, turn.agent)
        self._meter = UsageMeter()
        self._prompted: Connection | None = None
        self._heard_at = time.monotonic()
        self._was_refused = False
        self._has_cancelled = False

    async def play(self) -> Ending:
        self._enter("starting")
        self._excuse_busy_repos()
        # Repos that were prompted together would each read all the others, twice.
        self._strays.excuse(turn.repo for turn in self._turn.job.turns if turn.depth == 0)
        work = asyncio.create_task(self._converse())
        try:
            ending = await self._watch(work)
        except AgentError as error:
            ending = self._turn.stop or Ending("failed", error.cause, error.failure)
            await self._end_agent(work)  # The next turn gets a new process, which sees a new login too.
        except BaseException:
            await self._end_agent(work)
            raise
        if self._prompted:
            await asyncio.to_thread(self._slot.remember)
            if paths := await asyncio.to_thread(self._strays.findings, list(self._tracer.calls.values())):
                self._live.journal.add(StrayWrite(turn=self._turn.id, paths=paths), self._author)
        return ending

    def hear(self, update: object) -> None:
        self._heard_at = time.monotonic()
        if self._meter.hear(update, self._slot.conversation):
            self._note_usage()
        calls_before = len(self._tracer.calls)
        if event := self._tracer.trace(update):
            if len(self._tracer.calls) > calls_before:
                self._live.journal.end_text(self._turn.id)
            self._live.journal.add(event, self._author)

    async def permit(self, call: schema.ToolCallUpdate) -> bool | None:
        self.hear(call)
        whole = self._tracer.calls[call.tool_call_id]
        grants = read_records(self._live.local).grants
        ruling = rule_on(whole, self._write_scope, self._turn.job.policy, grants) or await self._ask_person(whole)
        if ruling is None or self._turn.stop:
            await self._cancel()  # Or the agent could take the withdrawn request for a refusal, and go on.
            return None
        self._was_refused = not ruling.allowed
        decided = PermissionDecided(
            turn=self._turn.id, call=whole.call, title=whole.title, allowed=ruling.allowed, reason=ruling.reason
        )
        self._live.journal.add(decided, self._author)
        return ruling.allowed

    def _objection(self, path: str) -> str | None:
        """To a write that the agent makes through poly. Whether to ask the person first is up to the agent."""
        self._heard_at = time.monotonic()
        target = self._write_scope.resolve(path)
        if reason := self._write_scope.objection(target):
            title = f"Write {self._write_scope.show(target)}"
            refusal = PermissionDecided(
                turn=self._turn.id, call=secrets.token_hex(4), title=title, allowed=False, reason=reason
            )
            self._live.journal.add(refusal, self._author)
        return reason

    async def _ask_person(self, call: ToolCalled) -> Ruling | None:
        live, turn = self._live, self._turn
        await live.journal.flush()  # The person first sees what led up to it.
        detail, grant = detail_of(call, self._write_scope), grant_for(call, self._write_scope)
        request = Request(
            secrets.token_hex(4), "permission", turn.repo, turn.agent.name, call.title, detail, turn.job.id
        )
        answer = await live.requests.ask(request, turn, grant=grant)
        if answer == ALLOW_FOR_SESSION:
            with changing_records(live.local) as records:
                records.grants.add(grant)
        if answer is None:
            return None
        return Ruling(False, "the person rejected it") if answer == REJECT else Ruling(True, "the person allowed it")

    async def _converse(self) -> Ending:
        live, slot, turn = self._live, self._slot, self._turn
        try:
            connection = await asyncio.wait_for(slot.fill(turn.agent, self._write_scope), _START_SECONDS)
        except TimeoutError:
            raise silent_at_start(turn.agent, _START_SECONDS) from None
        async with live.briefing:
            await live.refresh()
            session, seen = live.session, slot.conversation.seen
            context = await asyncio.to_thread(context_for, live.local, session, turn.repo, seen=seen, task=turn.prompt)
        await asyncio.to_thread(self._strays.begin)
        self._prompted, self._heard_at = connection, time.monotonic()
        self._enter("working")
        response = await connection.prompt([text for text in (context, turn.prompt) if text], self, self._objection)
        # Only now is it sure to have heard. An agent that failed its first turn gets the brief again.
        slot.conversation.seen = session.events[-1].time
        self._meter.finish(response.usage)
        self._note_usage()
        if response.stop_reason == "end_turn" and (words := self._tracer.hidden_failure):
            raise explain(turn.agent, words)
        if response.stop_reason == "end_turn":
            return Ending("done")
        if response.stop_reason == "cancelled":
            why = "when it was refused permission" if self._was_refused else "by itself"
            return turn.stop or Ending("cancelled", f"{turn.agent.title} stopped {why}.")
        return Ending("failed", _STOPPED_SHORT[response.stop_reason], "error")

    async def _watch(self, work: asyncio.Task[Ending]) -> Ending:
        while not self._turn.stop:
            if (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                return work.result()
            self._check_silence()
            self._excuse_busy_repos()
        if self._prompted:
            await self._cancel()
            if (await asyncio.wait([work], timeout=_CANCEL_SECONDS))[0]:
                return work.result()
        await self._end_agent(work)
        return self._turn.stop

    async def _cancel(self) -> None:
        if self._prompted and self._turn.stop and not self._has_cancelled:
            self._has_cancelled = True
            await self._prompted.cancel()

    async def _end_agent(self, work: asyncio.Task[Ending]) -> None:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
        await self._slot.vacate()

    def _check_silence(self) -> None:
        turn, limit = self._turn, self._live.config.agent_timeout
        if turn.state in ("starting", "waiting") or self._live.requests.blocking(turn):
            self._heard_at = time.monotonic()
            return
        silence, stalled_after = time.monotonic() - self._heard_at, min(_STALLED_SECONDS, limit / 2)
        if silence > limit:
            raise hung(turn.agent, limit)
        if silence > stalled_after:
            self._enter("stalled", f"Silent for over {stalled_after:g} seconds. `poly stop` ends it.")
        else:
            self._enter("working")

    def _excuse_busy_repos(self) -> None:
        self._strays.excuse(turn.repo for turn in self._live.turns.values() if turn is not self._turn)

    def _enter(self, state: str, cause: str | None = None) -> None:
        if self._turn.state != state:
            self._turn.state, self._turn.cause = state, cause
            self._live.changes.announce()

    def _note_usage(self) -> None:
        if (usage := self._meter.usage) != self._turn.usage:
            self._turn.usage = usage
            self._live.changes.announce()
