"""Following a session's agents as they work, and putting their requests to the person."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice

from polyharness.agents.permissions import Approve, Policy
from polyharness.agents.records import take_notices
from polyharness.base.errors import PolyError
from polyharness.session.events import Event
from polyharness.session.local import LocalSession
from polyharness.supervisor.client import Supervisor, SupervisorGoneError
from polyharness.supervisor.protocol import Finished, Notice, Request, Status, TurnResult, Update

_RECAP_EVENTS = 200


class Audience:
    """Sees nothing and answers nothing. The CLI and the TUI pass their own."""

    attended = False
    """Whether a person is there to answer."""
    answers_later = False
    """It answers by itself, in its own time, so the work is followed while a request waits."""

    def show(self, update: Update) -> None:
        pass

    def answer(self, request: Request) -> str | None:
        """None leaves the request waiting."""
        return None


NOBODY = Audience()


@dataclass(frozen=True)
class PromptResult:
    turns: list[TurnResult]
    requests: list[Request]
    """What still waits for the person."""

    @property
    def is_pending(self) -> bool:
        return any(turn.status == "pending" for turn in self.turns)

    @property
    def succeeded(self) -> bool:
        return all(turn.status == "done" for turn in self.turns)


def attach(
    local: LocalSession, audience: Audience, *, approve: Approve | None = None, recap: bool = False
) -> PromptResult:
    """Follow the work that is under way until it ends. `recap` first shows the latest turns from the log."""
    supervisor = Supervisor(local)
    status = supervisor.status()
    if not (status.jobs or (status.requests and audience.attended)):
        for event in _recent_events(local) if recap else ():
            audience.show(event)
        for text in take_notices(local):
            audience.show(Notice(text))
        return PromptResult([], status.requests)
    with supervisor.watch() as updates:
        first = next(updates, None)
        if not isinstance(first, Status):
            raise SupervisorGoneError
        past = _recent_events(local) if recap else []
        shown_until = past[-1].time if past else 0
        fresh = (update for update in updates if not (isinstance(update, Event) and update.time <= shown_until))
        for event in past:
            audience.show(event)
        policy = Policy(approve, attended=True)  # Whoever follows the work can come back to a request.
        following = Following(supervisor, policy, audience, set(first.jobs), repos=None)
        return following.until_finished(chain([first], fresh))


@dataclass
class Following:
    supervisor: Supervisor
    policy: Policy
    audience: Audience
    jobs: set[str]
    repos: set[str | None] | None
    """Those that were prompted. A request of theirs holds the jobs up, whoever caused it. None for every request."""
    _turns: list[TurnResult] = field(default_factory=list)
    _handled: set[str] = field(default_factory=set)

    def until_finished(self, updates: Iterator[Update]) -> PromptResult:
        """Or until the jobs wait for an answer that they will not get here."""
        for update in updates:
            if not self._take(update):
                return self.so_far()
        self.supervisor.status()  # It clears up.
        raise SupervisorGoneError

    def so_far(self) -> PromptResult:
        turns, requests = self._turns, []
        with suppress(SupervisorGoneError):
            turns += [turn for job in self.jobs for turn in self.supervisor.results(job)]
            requests = self.supervisor.status().requests
        return PromptResult(turns, requests)

    def _take(self, update: Update) -> bool:
        """Whether to go on."""
        self.audience.show(update)
        if isinstance(update, Finished) and update.job in self.jobs:
            self.jobs.remove(update.job)
            self._turns += update.turns
        elif isinstance(update, Status) and not all(map(self._settle, self._unhandled(update.requests))):
            return False
        return bool(self.jobs)

    def _unhandled(self, requests: Iterable[Request]) -> Iterator[Request]:
        for request in requests:
            is_in_the_way = self.repos is None or (request.holds_turn and request.repo in self.repos)
            if request.id not in self._handled and (request.job in self.jobs or is_in_the_way):
                self._handled.add(request.id)
                # Updates pile up while the person thinks, so this one may be old.
                if request in self.supervisor.status().requests:
                    yield request

    def _settle(self, request: Request) -> bool:
        """Whether the jobs can go on."""
        if (text := self.audience.answer(request)) is None:
            if request.holds_turn:
                return self.audience.answers_later
            return not (self.policy.asks and request.job in self.jobs)
        try:
            job = self.supervisor.answer(request.id, text, self.policy)
        except PolyError as error:  # As when it was answered in another terminal.
            self.audience.show(Notice(f"{error.message} {error.hint or ''}"))
            return True
        if job and not request.holds_turn:
            self.jobs.add(job)
        return True


def _recent_events(local: LocalSession) -> list[Event]:
    """The turns since a person last spoke, with the end of their trace."""
    turns = list(local.state().turns.values())
    start = max((index for index, turn in enumerate(turns) if turn.started.author.agent is None), default=0)
    ends = [event for turn in turns[start:] for event in (turn.started, turn.ended) if event]
    trace = (
        event for event in islice(local.log.trace_backwards(), _RECAP_EVENTS) if ends and event.time > ends[0].time
    )
    return sorted([*ends, *trace], key=lambda event: event.order)
