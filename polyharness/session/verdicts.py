"""What the log says about a session's verdicts. Nothing is run."""

import hashlib
from collections.abc import Mapping

from polyharness.session.events.verification import FailuresAccepted, Verified
from polyharness.session.events.work import RepoAdded
from polyharness.session.state import Session


def every_verdict(session: Session) -> list[Verified]:
    """Oldest first. Each also counts as `unrelated` the repos that have joined since with no bearing on it."""
    joined = [event for event in session.every(RepoAdded) if event.unrelated]

    def extended(verdict: Verified) -> Verified:
        later = [one.repo for one in joined if one.time > verdict.time and verdict.repo in one.unrelated]
        return verdict.model_copy(update={"unrelated": [*verdict.unrelated, *later]}) if later else verdict

    return list(map(extended, session.every(Verified)))


def latest_verdicts(session: Session) -> dict[str, Verified]:
    """By repo, whatever has changed since. `holds_for` says whether one is still current."""
    return {event.repo: event for event in every_verdict(session)}


def accepted_failures(session: Session, repo: str) -> set[str]:
    """As `digest_of` gives them."""
    return accepted_by_repo(session).get(repo, set())


def accepted_by_repo(session: Session) -> dict[str, set[str]]:
    accepted: dict[str, set[str]] = {}
    for event in session.every(FailuresAccepted):
        accepted.setdefault(event.repo, set()).update(event.digests)
    return accepted


def digest_of(test: str) -> str:
    return hashlib.sha256(test.encode(errors="replace")).hexdigest()[:16]


def verdict_for(session: Session, repo: str, trees: Mapping[str, str]) -> Verified | None:
    """The newest verdict on `repo` that holds for `trees`."""
    newest_first = reversed(every_verdict(session))
    return next((event for event in newest_first if event.repo == repo and holds_for(event, trees)), None)


def holds_for(verdict: Verified, trees: Mapping[str, str]) -> bool:
    """`trees` has a tree id by repo name. A repo that it leaves out is taken to be at its base."""
    same = (
        trees[name] == tree if name in trees else name not in verdict.changed for name, tree in verdict.trees.items()
    )
    return all(same) and all(name in verdict.trees or name in verdict.unrelated for name in trees)
