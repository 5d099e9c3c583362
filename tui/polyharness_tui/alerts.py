"""What has happened in a session that a person who looked away wants to hear of."""

from collections.abc import Iterator

from polyharness.base.text import listed, shorten
from polyharness.session.events.delivery import CiSeen
from polyharness.session.events.landing import LandingFinished
from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session
from polyharness.supervisor.protocol import LEAD, Status

CI_UNDER_WAY = (None, "pending", "waiting_on_upstream")


class Alerts:
    def __init__(self) -> None:
        self._session: Session | None = None
        self._requests: set[str] = set()
        self._ended: list[str] = []

    def news(self, session: Session, status: Status) -> Iterator[tuple[str, str]]:
        """Since the last call. Each is a kind (`request`, `turn` or `delivery`) and a sentence."""
        before, self._session = self._session, session
        if new := [request for request in status.requests if request.id not in self._requests]:
            yield "request", f"{new[0].repo or LEAD} is waiting for you."
        self._requests = {request.id for request in status.requests}
        if before and before is not session:
            self._ended += [
                id
                for id, turn in session.turns.items()
                if turn.ended and not (id in before.turns and before.turns[id].ended)
            ]
            yield from (("delivery", text) for text in _delivery(before, session))
        # Each turn that the lead hands out is not news, while the lead still has to go on from it.
        is_quiet = not any(agent.is_at_work for agent in status.agents)
        due = [id for id in self._ended if is_quiet or session.turns[id].started.author.agent is None]
        if due and (ended := session.turns[due[-1]].ended):
            self._ended = []
            if ended.status != "cancelled":
                outcome = "has finished" if ended.status == "done" else f"has {ended.status}"
                yield "turn", shorten(f"{ended.repo or LEAD} {outcome}. {ended.cause or ended.answer}", 120)


def _delivery(before: Session, session: Session) -> Iterator[str]:
    if len(session.every(LandingFinished)) > len(before.every(LandingFinished)):
        yield "The landing has ended."
    elif len(session.every(CiSeen)) > len(before.every(CiSeen)):
        was, now = ({pull.repo: pull.ci for pull in deliveries(one) if not pull.merge_sha} for one in (before, session))
        if failed := [repo for repo, state in now.items() if state == "failed" and was.get(repo) != "failed"]:
            yield f"CI failed in {listed(failed)}."
        elif now != was and "passed" in now.values() and set(now.values()) <= {"passed", "no_checks"}:
            yield "CI has passed."
