"""One turn, from starting its agent to how it ended."""

import asyncio
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from acp import schema

from polyharness.agents.connection import Answer, Connection
from polyharness.agents.cost import FREE
from polyharness.agents.failures import AgentError, explain, hung, silent_at_start
from polyharness.agents.images import Image, images_in
from polyharness.agents.menus import CLEARING, COMPACTING, command_in
from polyharness.agents.tracing import Tracer
from polyharness.agents.usage import UsageMeter
from polyharness.agents.write_scope import WriteScope, fingerprint
from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.brief.compose import give_brief
from polyharness.brief.news import is_news, rewind_notice
from polyharness.memory.lessons.follow_up import lesson_news
from polyharness.session.events import Author, Event
from polyharness.session.events.trace import AgentSaid, AgentThought, ContextReset, PermissionDecided, ToolCalled
from polyharness.session.events.turns import MessageSent, QuestionAnswered, QuestionAsked, StrayWrite, TurnEnded
from polyharness.session.events.work import BaseMoved, NoteAdded, PlanSet, RepoAdded, RepoRemoved
from polyharness.session.local import LocalSession, current_person
from polyharness.session.state import Session
from polyharness.supervisor.asking import Asker
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.slot import AgentSlot
from polyharness.supervisor.turns import Ending, LiveTurn

_MOST_PATHS = 20
_MOST_ITEMS = 15
_LONGEST_ITEM = 500
_TICK_SECONDS = 0.2
_START_SECONDS = 120
_CANCEL_SECONDS = 5
_STEER_SECONDS = 30
_STALLED_SECONDS = 120
_STOPPED_SHORT = {
    "max_tokens": "The answer reached the model's limit on tokens. Ask it to continue.",
    "max_turn_requests": "The agent reached its limit on model calls in a turn. Ask it to continue.",
    "refusal": "The model refused to continue.",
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
    parts.append(lesson_news(local, session if seen else local.state(), repo))  # With what the brief has said.
    return "\n\n".join([*filter(None, parts), "# Your task\n"]) if any(parts) else ""


def _concerns(event: Event, repo: str | None) -> bool:
    match event:
        case MessageSent() if event.author.agent is None:
            return repo is None and event.to is not None  # The person steered a repo agent.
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
        self._tracer = Tracer(turn.id, turn.agent, self._write_scope.folder)
        self._asker = Asker(live, turn, self._write_scope)
        self._command = command_in(turn.prompt)
        self._meter = UsageMeter()
        self._prompted: Connection | None = None
        self._heard_at = time.monotonic()
        self._was_refused = False
        self._has_cancelled = False
        self._steers_after = 0.0
        """An agent takes a message only once its turn is under way, which its next update shows."""
        self._is_at_boundary = False
        self._last_chunk: schema.AgentMessageChunk | None = None

    async def play(self) -> Ending:
        if self._command in CLEARING:
            await self._slot.forget()
            self._turn.usage = FREE
            self._live.journal.add(ContextReset(turn=self._turn.id, how="cleared"), self._author)
            return Ending("done")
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
        if ending.status == "done":
            self._turn.unheard = []
        if self._prompted:
            await asyncio.to_thread(self._slot.remember)
            if paths := await asyncio.to_thread(self._strays.findings, list(self._tracer.calls.values())):
                self._live.journal.add(StrayWrite(turn=self._turn.id, paths=paths), self._author)
        return ending

    def hear(self, update: object) -> None:
        self._heard_at = time.monotonic()
        if self._meter.hear(update, self._slot.conversation):
            self._note_usage()
        if self._slot.was_compacted():
            self._live.journal.add(ContextReset(turn=self._turn.id, how="compacted"), self._author)
        if isinstance(update, schema.AgentMessageChunk) and not self._is_new(update):
            return
        calls_before = len(self._tracer.calls)
        if event := self._tracer.trace(update):
            if is_new_call := len(self._tracer.calls) > calls_before:
                self._live.journal.end_text(self._turn.id)
            self._live.journal.add(event, self._author)
            self._note_progress(event, is_new_call)

    async def permit(self, call: schema.ToolCallUpdate) -> bool | None:
        self.hear(call)
        whole, moved = self._tracer.calls[call.tool_call_id], bool(self._prompted and self._prompted.may_have_moved)
        ruling = await self._asker.rule(whole, self._tracer.shell_call(whole.call, may_have_moved=moved))
        if ruling and not self._turn.stop:
            self._was_refused = not ruling.allowed
            decided = PermissionDecided(
                turn=self._turn.id, call=whole.call, title=whole.title, allowed=ruling.allowed, reason=ruling.reason
            )
            self._live.journal.add(decided, self._author)
        if ruling is None or self._turn.stop or self._asker.correction:
            await self._cancel()  # Or the agent could take the withdrawn request for a refusal, and go on.
            return None
        return ruling.allowed

    def _is_new(self, chunk: schema.AgentMessageChunk) -> bool:
        """Claude Code sends some commands' output twice. An answer to steering is set off from the one before."""
        before, self._last_chunk = self._last_chunk, chunk
        if before and self._turn.unheard and before.message_id != chunk.message_id:
            self._turn.unheard = [] if before.message_id else self._turn.unheard
            self._live.journal.add(AgentSaid(turn=self._turn.id, text="\n\n"), self._author)
        return not (
            self._command and not chunk.message_id and chunk == before and len(str(chunk.content)) > _LONGEST_ITEM
        )

    def _note_progress(self, event: Event, is_new_call: bool) -> None:
        turn = self._turn
        # An agent gives its model what steered it along with a tool's result.
        if self._is_at_boundary and (is_new_call or isinstance(event, AgentSaid | AgentThought)):
            turn.unheard, self._is_at_boundary = [], False
        match event:
            case ToolCalled(status="completed" | "failed"):
                self._last_chunk = None
                turn.doing, self._is_at_boundary = "", bool(turn.unheard)
                if self._prompted and self._tracer.changes_folder(event.call):
                    self._prompted.may_have_moved = True
            case ToolCalled():
                words = event.mcp_tool.rpartition("/")[2].replace("_", " ") if event.mcp_tool else event.title
                words = f"Edit {Path(event.edits[0].path).name}" if event.edits else words
                turn.doing = shorten(self._live.local.redactor.redact(words), 200)
            case AgentSaid() | AgentThought():
                turn.doing = "writing" if isinstance(event, AgentSaid) else "thinking"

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

    async def _converse(self) -> Ending:
        live, slot, turn = self._live, self._slot, self._turn
        try:
            connection = await asyncio.wait_for(slot.fill(turn.agent, self._write_scope), _START_SECONDS)
        except TimeoutError:
            raise silent_at_start(turn.agent, _START_SECONDS) from None
        slot.was_compacted()  # An idle agent can compact itself.
        conversation, context = slot.conversation, ""
        async with live.briefing:
            await live.refresh()
            session, seen = live.session, 0 if conversation.needs_brief else conversation.seen
            if not self._command:  # An agent knows a command only at the very start of a prompt.
                context = await asyncio.to_thread(
                    context_for, live.local, session, turn.repo, seen=seen, task=turn.prompt
                )
        await asyncio.to_thread(self._strays.begin)
        self._prompted, self._heard_at = connection, time.monotonic()
        self._enter("working")
        compactions = connection.presence.compactions
        response = await self._prompt(connection, [*filter(None, [context]), *self._usable(turn.images), turn.prompt])
        if self._command:
            conversation.needs_brief |= self._command in COMPACTING
            turn.usage = turn.usage or (None if self._tracer.calls else FREE)
        else:  # Only now is it sure to have heard. An agent that failed its first turn gets the brief again.
            conversation.seen = session.events[-1].time
            conversation.needs_brief = connection.presence.compactions > compactions
        if response.stop_reason == "end_turn" and (words := self._tracer.hidden_failure):
            raise explain(turn.agent, words)
        if response.stop_reason == "end_turn":
            return Ending("done")
        if response.stop_reason == "cancelled":
            why = "when it was refused permission" if self._was_refused else "by itself"
            return turn.stop or Ending("cancelled", f"{turn.agent.title} stopped {why}.")
        return Ending("failed", _STOPPED_SHORT[response.stop_reason], "error")

    async def _prompt(self, connection: Connection, parts: Sequence[str | Image]) -> Answer:
        """A rejection with a reason stops the agent, which then hears the reason within the same turn."""
        while True:
            self._steers_after = time.monotonic()
            response = await connection.prompt(parts, self, self._objection, self._asker.fill_in)
            self._meter.finish(response.usage)
            self._note_usage()
            if self._turn.stop or not (correction := self._asker.take_correction()):
                return response
            parts = ["\n\n".join([correction, *(message.text for message in self._turn.unheard)])]
            self._turn.unheard, self._has_cancelled, self._was_refused = [], False, False
            self._live.journal.end_text(self._turn.id)

    def _usable(self, images: Sequence[Image]) -> Sequence[Image]:
        if images and not (self._prompted and self._prompted.takes_images):
            self._live.notify(f"{self._turn.agent.title} does not accept images, so it was given only their paths.")
            return []
        return images

    async def _steer(self) -> None:
        """With the oldest queued message. It stays queued while a request waits, and so does a slash command."""
        live, turn, connection = self._live, self._turn, self._prompted
        message = next((one for one in live.queued if one.repo == turn.repo), None)
        if not (message and connection and connection.can_be_steered and self._heard_at > self._steers_after):
            return
        if self._command or command_in(message.text) or live.requests.blocking(turn) or self._asker.correction:
            return
        place, is_taken = live.queued.index(message), False
        del live.queued[place]
        with suppress(PolyError, OSError, TimeoutError):
            parts: list[str | Image] = [*self._usable(images_in(message.text)), message.text]
            is_taken = await asyncio.wait_for(connection.steer(parts), _STEER_SECONDS)
        if is_taken:
            turn.unheard.append(message)
            self._is_at_boundary = False
            live.journal.add(MessageSent(to=turn.repo, text=message.text), Author(person=current_person()))
        else:
            live.queued.insert(place, message)
            self._steers_after = time.monotonic()
        live.changes.announce()

    async def _watch(self, work: asyncio.Task[Ending]) -> Ending:
        while not self._turn.stop:
            if (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                return work.result()
            self._check_silence()
            self._excuse_busy_repos()
            await self._steer()
        if self._prompted:
            await self._cancel()
            if (await asyncio.wait([work], timeout=_CANCEL_SECONDS))[0]:
                return work.result()
        else:
            self._turn.usage = FREE
        await self._end_agent(work)
        return self._turn.stop

    async def _cancel(self) -> None:
        if self._prompted and (self._turn.stop or self._asker.correction) and not self._has_cancelled:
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
            self._enter("stalled", f"Silent for over {stalled_after:g} seconds. You can stop it with `poly stop`.")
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
