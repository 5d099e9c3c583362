"""What the log says about a session's pull requests. No forge is asked."""

from dataclasses import dataclass
from datetime import datetime

from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.state import Session


@dataclass(frozen=True)
class Delivery:
    repo: str
    number: int | None
    url: str | None
    branch: str
    head_sha: str
    ci: str | None
    """The last state seen since the pull request last changed."""
    ci_reason: str | None
    ci_since: datetime | None
    merge_sha: str | None
    rules: str | None = None
    """Its reviews, and what the forge demands, as last seen."""

    def describe(self) -> str:
        place = self.url or f"branch {self.branch}"
        if self.merge_sha:
            return f"{place}, merged as {self.merge_sha[:10]}"
        reason = f" ({self.ci_reason})" if self.ci_reason else ""
        rules = f"; {self.rules}" if self.rules else ""
        return f"{place}, CI last seen: {self.ci or 'never'}{reason}{rules}"


def recorded_pulls(session: Session) -> dict[str, PullRequestSet]:
    return {event.repo: event for event in session.every(PullRequestSet) if event.repo in session.repos}


def last_seen(session: Session) -> dict[str, CiSeen]:
    return {event.repo: event for event in session.every(CiSeen)}


def deliveries(session: Session) -> list[Delivery]:
    """For `poly show` and the brief."""
    seen = last_seen(session)
    return [_joined(pull, seen.get(name)) for name, pull in recorded_pulls(session).items()]


def _joined(pull: PullRequestSet, ci: CiSeen | None) -> Delivery:
    place = (pull.repo, pull.number, pull.url, pull.branch)
    if ci is None or (ci.order < pull.order and ci.head_sha != pull.head_sha):
        return Delivery(*place, pull.head_sha, None, None, None, None)
    return Delivery(*place, ci.head_sha or pull.head_sha, ci.state, ci.reason, ci.at, ci.merge_sha, ci.rules)
