"""Whether a session's work has landed, as far as its log tells. No forge is asked."""

from polyharness.session.events.landing import LandingFinished, LandingStarted
from polyharness.session.events.memory import FootprintRecorded
from polyharness.session.pull_requests import deliveries
from polyharness.session.rollout import Rollout
from polyharness.session.state import Session


def has_landed(session: Session) -> bool:
    """Every pull request has merged, by a landing or by hand, and no repo is still to get one."""
    if rollout := Rollout.of(session):
        return bool(rollout.having("merged")) and len(rollout.having("merged", "unchanged", "removed")) == len(
            rollout.targets
        )
    pulls = {pull.repo: pull for pull in deliveries(session)}
    if not pulls or not all(pull.merge_sha for pull in pulls.values()):
        return False
    owing = set[str]()
    for event in session.events:
        match event:
            case FootprintRecorded() if event.paths:
                owing.add(event.repo)
            case LandingStarted():
                owing.update(event.following)
            case LandingFinished():
                owing.clear()
    return all(repo.name in pulls for repo in session.writable_repos if repo.name in owing)
