"""A session while its supervisor runs: what all of the supervisor's parts share."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from polyharness.agents.cost import Spending, budget_reached, expenses
from polyharness.agents.records import keep_notices, take_notices
from polyharness.base.errors import PolyError
from polyharness.config import load_config
from polyharness.session.events import Event
from polyharness.session.events.trace import TraceEvent
from polyharness.session.events.turns import BudgetSet
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.supervisor.journal import Journal
from polyharness.supervisor.protocol import Notice, Queued, Update, encode_update
from polyharness.supervisor.requests import Requests
from polyharness.supervisor.states import resting_states
from polyharness.supervisor.turns import ChangeSignal, LiveTurn

_LONGEST_BACKLOG = 16_000_000
_SKIPPING = encode_update(Notice("This terminal fell behind, so some output is left out. `poly log` has all of it."))


class UpdateFeed:
    """A client that stops reading holds up nobody. It misses some trace events, and is told so."""

    def __init__(self, local: LocalSession) -> None:
        self.watchers: set[asyncio.StreamWriter] = set()
        self._behind: set[asyncio.StreamWriter] = set()
        self._local = local

    @contextmanager
    def watched_by(self, watcher: asyncio.StreamWriter) -> Iterator[None]:
        self.watchers.add(watcher)
        with suppress(OSError, PolyError):
            self.send([Notice(text) for text in take_notices(self._local)])
        try:
            yield
        finally:
            self.watchers.discard(watcher)
            self._behind.discard(watcher)

    def send(self, updates: Sequence[Update]) -> None:
        if not self.watchers:
            self._keep([update.text for update in updates if isinstance(update, Notice)])
            return
        lines = [(encode_update(update), isinstance(update, TraceEvent)) for update in updates]
        for watcher in self.watchers:
            if watcher.is_closing():
                continue
            is_behind = watcher.transport.get_write_buffer_size() > _LONGEST_BACKLOG
            if is_behind and watcher not in self._behind:
                self._behind.add(watcher)
                watcher.write(_SKIPPING)
            watcher.write(b"".join(line for line, is_trace in lines if not (is_trace and is_behind)))

    def _keep(self, notices: Sequence[str]) -> None:
        """On disk, since the supervisor may have gone by the time that someone looks."""
        if notices and self._local.folder.exists():
            with suppress(OSError, PolyError):
                keep_notices(self._local, notices)


class LiveSession:
    def __init__(self, local: LocalSession) -> None:
        self.local = local
        self.config = load_config(local.home)
        self.environment = dict(os.environ)
        self.changes = ChangeSignal()
        self.feed = UpdateFeed(local)
        self.journal = Journal(local, self._publish)
        self.requests = Requests(self.changes)
        self.turns: dict[str, LiveTurn] = {}
        """Those that are queued or running, oldest first."""
        self.queued: list[Queued] = []
        """What the person has typed to agents that are busy, oldest first."""
        self.briefing = asyncio.Semaphore(2)
        """A brief reads every checkout. More at once would only take more memory."""
        self._refreshing = asyncio.Lock()
        self._take_in(local.state())

    def adopt(self, environment: Mapping[str, str] | None) -> None:
        """Take on a later command's variables and config, so that a key exported since then works."""
        if environment is not None:
            self.environment = dict(environment)
            os.environ.update(environment)
        self.config = load_config(self.local.home)
        self.local.redactor.learn(self.local.home)

    async def refresh(self) -> None:
        """Other processes write to the session too."""
        async with self._refreshing:
            self._take_in(await asyncio.to_thread(self.local.state))
        self.changes.announce()

    def over_budget(self) -> str | None:
        if not (self.budget and self.budget.limit):
            return None
        usages = self._logged_usage | {id: turn.usage for id, turn in self.turns.items()}
        reached = budget_reached(self.budget, Spending.of(filter(None, usages.values())))
        return reached and f"{reached} Continue with a higher --budget."

    def notify(self, text: str) -> None:
        self.feed.send([Notice(self.local.redactor.redact(text))])

    def _take_in(self, session: Session) -> None:
        self.session = session
        self.budget = session.latest(BudgetSet)
        self.resting = resting_states(session, self.local.writer)
        self._logged_usage = {id: one.usage for id, one in expenses(session).items()}

    def _publish(self, updates: Sequence[Update]) -> None:
        for update in updates:
            if isinstance(update, Event) and (turn := self.turns.get(getattr(update, "turn", ""))):
                turn.note(update)
        self.feed.send(updates)
