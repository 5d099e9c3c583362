"""A session while its supervisor runs: what all of the supervisor's parts share."""

import asyncio
import os
from collections.abc import Mapping, Sequence

from polyharness.agents.cost import Spending, budget_reached, expenses
from polyharness.config import load_config
from polyharness.session.events import Event
from polyharness.session.events.turns import BudgetSet
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.supervisor.changes import Changes
from polyharness.supervisor.feed import Feed
from polyharness.supervisor.journal import Journal
from polyharness.supervisor.protocol import Notice, Update
from polyharness.supervisor.requests import Requests
from polyharness.supervisor.states import resting_states
from polyharness.supervisor.turns import Turn


class LiveSession:
    def __init__(self, local: LocalSession) -> None:
        self.local = local
        self.config = load_config(local.home)
        self.environment = dict(os.environ)
        self.changes = Changes()
        self.feed = Feed(local)
        self.journal = Journal(local, self._publish)
        self.requests = Requests(self.changes)
        self.turns: dict[str, Turn] = {}
        """Those that are queued or running, oldest first."""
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
        return reached and f"{reached} Go on with a higher --budget."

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
