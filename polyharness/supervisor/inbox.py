"""Results and messages that the lead has yet to hear."""

from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import Message, Report, Request, TurnResult
from polyharness.supervisor.turns import LiveTurn


class LeadInbox:
    def __init__(self, live: LiveSession) -> None:
        self.results: list[TurnResult] = []
        self.messages: list[Message] = []
        self._live = live
        self._told: set[str] = set()
        self._waiter = object()

    async def wait(self, lead: LiveTurn | None, seconds: float) -> Report:
        """`lead` is None for a lead in its own UI."""
        # An agent can give up on a call without saying so. That call must not take the news from the next one.
        me = self._waiter = object()

        def is_abandoned() -> bool:
            return self._waiter is not me or bool(lead and (lead.stop or lead.ended))

        self._enter(lead, "waiting")
        try:  # A lead hears what the person has said only once its call returns.
            await self._live.changes.until(
                lambda: is_abandoned() or self._has_news(lead) or bool(lead and lead.unheard), seconds
            )
        finally:
            if self._waiter is me:
                self._enter(lead, "working")
        return Report("pending", [], [], [], self.working()) if is_abandoned() else self.take(lead)

    def abandon(self) -> None:
        """The call that is waiting returns with nothing, and leaves the news for the next."""
        self._waiter = object()
        self._live.changes.announce()

    def take(self, lead: LiveTurn | None) -> Report:
        requests = self._untold_requests(lead)
        self._told.update(request.id for request in requests)
        report = Report(
            state="needs_answer" if self.messages or requests else "pending" if self._expects_more(lead) else "done",
            results=self.results,
            messages=self.messages,
            requests=requests,
            working=self.working(),
        )
        self.clear()
        return report

    def clear(self) -> None:
        self.results, self.messages = [], []

    def working(self) -> list[str]:
        turns = self._live.turns.values()
        return list(dict.fromkeys(turn.repo for turn in turns if turn.repo and turn.reports_to_lead))

    def _has_news(self, lead: LiveTurn | None) -> bool:
        """A result can wait for the others, unless it is a failure."""
        has_failed = any(result.status != "done" for result in self.results)
        return bool(has_failed or self.messages or self._untold_requests(lead) or not self._expects_more(lead))

    def _expects_more(self, lead: LiveTurn | None) -> bool:
        has_asked = lead and lead.job.policy.asks and any(r.job == lead.job.id for r in self._live.requests.waiting())
        return bool(self.working() or has_asked)

    def _untold_requests(self, lead: LiveTurn | None) -> list[Request]:
        """A person who talks to the lead in its own UI learns of a request only from the lead."""
        return [] if lead else [r for r in self._live.requests.waiting() if r.repo and r.id not in self._told]

    def _enter(self, lead: LiveTurn | None, state: str) -> None:
        if lead:
            lead.state, lead.cause = state, None
        self._live.changes.announce()
