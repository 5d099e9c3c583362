"""What a person types to an agent: it starts a turn, or else waits until it can steer one or follow it."""

import secrets
from collections.abc import Callable

from polyharness.agents.catalogue import Agent
from polyharness.agents.images import images_in
from polyharness.agents.permissions import Policy
from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.session.events import Author
from polyharness.session.local import current_person
from polyharness.supervisor.holding import as_sent
from polyharness.supervisor.inbox import LeadInbox
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import INTERRUPTION, LEAD, Queued
from polyharness.supervisor.scheduler import Scheduler
from polyharness.supervisor.turns import Ending, LiveTurn, TurnChain

INTERRUPTED = Ending("cancelled", INTERRUPTION)


class PersonMessages:
    def __init__(
        self, live: LiveSession, scheduler: Scheduler, inbox: LeadInbox, agent_for: Callable[[str | None], Agent]
    ) -> None:
        self._live, self._scheduler, self._inbox, self._agent_for = live, scheduler, inbox, agent_for
        self._policies: dict[str, Policy] = {}

    def say(self, repo: str | None, text: str, policy: Policy) -> None:
        if not self._turns_of(repo):
            self._begin(repo, text, TurnChain(policy, wakes_lead=repo is None))
            return
        images_in(text)  # The person hears now of one that cannot be read.
        self._live.queued.append(message := Queued(secrets.token_hex(4), repo, text))
        self._policies[message.id] = policy
        self._live.changes.announce()

    def take_back(self, id: str) -> bool:
        found = [message for message in self._live.queued if message.id == id]
        for message in found:
            self._live.queued.remove(message)
        self._live.changes.announce()
        return bool(found)

    def interrupt(self, repo: str | None) -> bool:
        """The running turn, and those that other agents have lined up behind it."""
        turns = [turn for turn in self._turns_of(repo) if not turn.ended]
        stopped = turns[:1] + [turn for turn in turns[1:] if turn.depth or turn.reports_to_lead]
        for turn in stopped:
            turn.is_interrupted = turn.stop is None or turn.is_interrupted
        self._scheduler.stop_turns(stopped, INTERRUPTED)
        return bool(stopped)

    def follow(self, ended: LiveTurn) -> bool:
        """Start the next message for that agent, if it is free. Returns whether one took the turn's place."""
        live, repo = self._live, ended.repo
        live.queued[:0] = ended.unheard
        if ended.stop and not ended.is_interrupted:
            self._give_up(repo, ended.stop.cause or "")
        if self._turns_of(repo) or not (message := next((one for one in live.queued if one.repo == repo), None)):
            return False
        # A lead that waits for this repo must wait for the correction too.
        reports = ended.reports_to_lead and ended.job.policy.asks
        job = ended.job if reports else TurnChain(self._policies[message.id], wakes_lead=repo is None)
        try:
            self._begin(repo, message.text, job, reports_to_lead=reports)
        except (PolyError, OSError) as error:
            self._give_up(repo, str(error))
            return False
        live.queued.remove(message)
        return reports

    def _begin(self, repo: str | None, text: str, job: TurnChain, *, reports_to_lead: bool = False) -> None:
        prompt, agent = as_sent(self._live.session, repo, text), self._agent_for(repo)
        turn = LiveTurn(job, repo, agent, prompt, reports_to_lead=reports_to_lead, images=images_in(text))
        self._scheduler.submit(turn, Author(person=current_person()))
        if repo is None:
            self._inbox.clear()  # The lead is told of all this with the prompt.

    def _give_up(self, repo: str | None, why: str) -> None:
        for message in [one for one in self._live.queued if one.repo == repo]:
            self._live.queued.remove(message)
            self._live.notify(f"Not sent to {repo or LEAD}: “{shorten(message.text, 200)}”. {why}")

    def _turns_of(self, repo: str | None) -> list[LiveTurn]:
        return [turn for turn in self._live.turns.values() if turn.repo == repo]
