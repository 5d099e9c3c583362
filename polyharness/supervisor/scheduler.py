"""The session's agents: whose turn runs when, within the cap and the budget, and what follows each turn."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from polyharness.agents.cost import is_counted
from polyharness.agents.records import read_records
from polyharness.base.errors import PolyError
from polyharness.base.parallel import successes
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.publish import Published, publish_if_due
from polyharness.handoff.restore_points import keep_before_turns
from polyharness.linking.links import refresh_links
from polyharness.session.events import Author
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.supervisor.address import log_file
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import AgentStatus, Finished, Status, Vitals
from polyharness.supervisor.slot import AgentSlot
from polyharness.supervisor.states import lead_first, resting_vitals, state_after
from polyharness.supervisor.turn_run import TurnRun
from polyharness.supervisor.turns import Ending, LiveTurn

_PUBLISH_SECONDS = 3
_JUST_NOW_SECONDS = 1
logger = logging.getLogger(__name__)


class AfterTurn:
    """Links to the changed repo, a checkpoint, and in time publishing. A failure is told, and ends no turn."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._worked_in: set[str | None] = set()
        self._busy = asyncio.Lock()
        self._publishing = asyncio.Lock()
        self._told: dict[str, str] = {}
        self._starting: list[LiveTurn] = []
        self._checkpointed = (0.0, 0.0)
        """When the last whole checkpoint began and ended."""
        self._marking = asyncio.Lock()

    async def before(self, turn: LiveTurn) -> None:
        """What a rewind goes back to. Turns that start together share one round."""
        if self._live.session.latest(RolloutStarted):  # It cannot be rewound.
            return
        self._starting.append(turn)
        async with self._marking:
            turns, self._starting = self._starting, []
            if turns:
                ids, known = [one.id for one in turns], self._just_checkpointed(turns)
                keep = partial(keep_before_turns, self._live.local, ids, as_checkpointed=known)
                await self._attempt("The restore point", keep)

    def _just_checkpointed(self, turns: Iterable[LiveTurn]) -> set[str]:
        """The repos that need not be read again. Each of hundreds of queued turns starts right after a checkpoint."""
        began, ended = self._checkpointed
        at_work = {one.repo for one in self._live.turns.values() if one.since and one.state != "waiting"}
        is_fresh = time.monotonic() - ended < _JUST_NOW_SECONDS and all(one.asked_at < began for one in turns)
        return self._live.session.repos.keys() - at_work if is_fresh and None not in at_work else set()

    async def after(self, turn: LiveTurn) -> None:
        """Turns that end while another's round runs share the next one."""
        self._worked_in.add(turn.repo)
        async with self._busy:
            repos, self._worked_in = self._worked_in, set()
            if repos:
                await self._attempt("Linking the repos", lambda: self._relink(repos))
                await self._attempt("The checkpoint", self._take_checkpoint)

    async def keep_publishing(self) -> None:
        """`publish_if_due` sets the pace."""
        while True:
            await asyncio.sleep(_PUBLISH_SECONDS)
            async with self._publishing:
                await self._publish(final=False)

    async def publish_on_exit(self) -> None:
        async with self._publishing:
            await self._publish(final=True)

    async def _publish(self, *, final: bool) -> None:
        news: list[str] = []
        published = await self._attempt("Publishing", lambda: publish_if_due(self._live.local, final, news.append))
        for text in news:
            self._live.notify(text)
        match published:
            case PolyError() as error:
                self._tell_once("store", f"Publishing failed, and will be tried again: {error}")
            case Published(withheld=withheld):
                paths = ", ".join(f"{one.repo}/{one.path} ({one.reason})" for one in withheld)
                self._tell_once("store", paths and f"Not published: {paths}. `poly share --include` overrides that.")

    def _take_checkpoint(self) -> None:
        began = time.monotonic()
        for repo, error in take_checkpoint(self._live.local).failures.items():
            raise PolyError(f"{repo}: {error.message}", hint=error.hint)
        self._checkpointed = began, time.monotonic()

    def _relink(self, repos: set[str | None]) -> None:
        changed = [repo.name for repo in self._live.session.writable_repos if repos & {None, repo.name}]
        successes(refresh_links(self._live.local, *changed))

    async def _attempt(self, what: str, work: Callable[[], object]) -> object:
        result, complaint = None, ""
        try:
            result = await asyncio.to_thread(work)
        except (PolyError, OSError) as error:
            complaint = f"{what} failed: {error} {getattr(error, 'hint', None) or ''}".strip()
        except Exception as error:
            logger.exception("%s failed", what)
            complaint = f"{what} failed: {error!r}. See {log_file(self._live.local)}."
        self._tell_once(what, complaint)
        return result

    def _tell_once(self, subject: str, text: str) -> None:
        if text and text != self._told.get(subject):
            self._live.notify(text)
        self._told[subject] = text


class Scheduler:
    def __init__(self, live: LiveSession) -> None:
        self.slots: dict[str | None, AgentSlot] = {}
        self.after_turn = AfterTurn(live)
        self.on_turn_over: Callable[[LiveTurn], None] = lambda turn: None
        """It can add turns to the job, which is finished only when it has none left."""
        self._live = live
        self._tasks: set[asyncio.Task[None]] = set()
        self._busy_repos: set[str] = set()
        self._closing = False
        self._resting_vitals = {one.repo: one for one in resting_vitals(read_records(live.local))}

    def submit(self, turn: LiveTurn, asker: Author) -> None:
        live = self._live
        if self._closing:
            raise PolyError("The session's agents are being stopped.", hint="Try again in a moment.")
        if reached := live.over_budget():
            raise PolyError("The session is paused.", hint=reached)
        self.slot_of(turn.repo)
        turn.job.turns.append(turn)
        live.turns[turn.id] = turn
        agent = turn.agent
        started = TurnStarted(
            turn=turn.id, repo=turn.repo, agent=agent.name, model=agent.model, prompt=turn.prompt, supervised=True
        )
        live.journal.add(started, asker)
        task = asyncio.create_task(self._carry(turn))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        live.changes.announce()

    def slot_of(self, repo: str | None) -> AgentSlot:
        return self.slots.setdefault(repo, AgentSlot(self._live, repo))

    def turn_of(self, repo: str | None) -> LiveTurn | None:
        turn = self.slots[repo].turn if repo in self.slots else None
        return turn if turn and not turn.ended else None

    def status(self) -> Status:
        live = self._live
        # A turn ends a moment before the log is read again.
        ended = {turn.repo: state_after(turn.ended, turn.agent.model) for turn in live.turns.values() if turn.ended}
        states = live.resting | ended
        for turn in reversed(live.turns.values()):  # An agent's oldest turn is the one that it is on.
            if not turn.ended:
                state = AgentStatus(turn.repo, turn.agent.name, turn.agent.model, turn.state, turn.cause)
                request = live.requests.blocking(turn)
                states[turn.repo] = replace(state, state="asking", cause=request.title) if request else state
        jobs = list(dict.fromkeys(turn.job.id for turn in live.turns.values()))
        fresh = (slot.vitals() for slot in self.slots.values())
        vitals = self._resting_vitals | {one.repo: one for one in fresh if one != Vitals(one.repo)}
        return Status(lead_first(states), live.requests.waiting(), jobs, list(vitals.values()), list(live.queued))

    def stop_turns(self, turns: Iterable[LiveTurn], ending: Ending) -> None:
        for turn in turns:
            turn.stop = turn.stop or ending
        self._live.changes.announce()

    async def stop_agent(self, repo: str | None) -> bool:
        if (slot := self.slots.get(repo)) is None:
            return False
        turns = [turn for turn in self._live.turns.values() if turn.repo == repo]
        was_running = bool(turns or slot.connection)
        self.stop_turns(turns, Ending("cancelled", "The agent was stopped."))
        await self._live.changes.until(lambda: not any(turn.id in self._live.turns for turn in turns))
        if not slot.turn:
            await slot.vacate()
        return was_running

    async def close(self) -> None:
        self._closing = True
        self.stop_turns(self._live.turns.values(), Ending("cancelled", "The session's agents were stopped."))
        await self._live.changes.until(lambda: not self._live.turns)
        await asyncio.gather(*(slot.vacate() for slot in self.slots.values()))

    async def hold_to_budget(self) -> None:
        live = self._live
        while True:
            await live.changes.until(lambda: any(not turn.stop for turn in live.turns.values()) and live.over_budget())
            self.stop_turns(live.turns.values(), Ending("paused", live.over_budget()))

    async def _carry(self, turn: LiveTurn) -> None:
        live, slot = self._live, self.slots[turn.repo]
        await live.changes.until(lambda: turn.stop or self._may_start(turn))
        has_run = turn.stop is None
        try:
            await self._log_end(turn, turn.stop or await self._play(slot, turn))
            if has_run:
                await self.after_turn.after(turn)
        finally:
            if has_run:
                slot.release()
                self._busy_repos.discard(turn.repo or "")
            del live.turns[turn.id]
            self.on_turn_over(turn)
            if not any(other.job is turn.job for other in live.turns.values()):
                live.feed.send([Finished(turn.job.id, [one.result() for one in turn.job.turns])])
            live.changes.announce()

    def _may_start(self, turn: LiveTurn) -> bool:
        """The lead is outside the cap, or it could wait for agents that wait for its place."""
        has_room = turn.repo is None or len(self._busy_repos) < self._live.config.max_agents
        return has_room and turn is next(other for other in self._live.turns.values() if other.repo == turn.repo)

    async def _play(self, slot: AgentSlot, turn: LiveTurn) -> Ending:
        slot.turn, turn.since = turn, time.time()
        if turn.repo:
            self._busy_repos.add(turn.repo)
        try:
            await self._live.journal.flush()  # No agent works on a turn that a crash could erase.
            await self.after_turn.before(turn)
            await self.make_room()
            return await TurnRun(self._live, slot, turn).play()
        except PolyError as error:
            return Ending("failed", f"{error.message} {error.hint or ''}".strip(), "error")
        except Exception as error:  # One turn's trouble must not take the other agents with it.
            logger.exception("A turn failed")
            return Ending("failed", f"poly itself failed: {error}. See {log_file(self._live.local)}.", "error")

    async def make_room(self) -> None:
        """Evict the idle repo agents over the cap, the longest idle first."""
        filled = [slot for slot in self.slots.values() if slot.repo and (slot.connection or slot.turn)]
        idle = sorted((slot for slot in filled if not slot.turn), key=lambda slot: slot.last_used)
        for slot in idle[: max(0, len(filled) - self._live.config.max_agents)]:
            if not slot.turn:
                await slot.vacate()

    async def _log_end(self, turn: LiveTurn, ending: Ending) -> None:
        live = self._live
        live.journal.end_text(turn.id)
        await live.journal.flush()
        ended = TurnEnded(
            turn=turn.id,
            repo=turn.repo,
            agent=turn.agent.name,
            answer=turn.answer,
            usage=turn.usage,
            **ending._asdict(),
        )
        live.journal.add(ended, turn.author)
        await live.journal.flush()
        await live.refresh()
        if live.budget and ending.status == "done" and not is_counted(live.budget, turn.usage):
            live.notify(f"{turn.agent.title} did not report what its turn cost, so the budget does not count it.")
