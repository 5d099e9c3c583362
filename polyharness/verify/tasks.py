"""What to ask of which repo's agent, given the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from polyharness.base.text import listed, quoted
from polyharness.runner.logs import log_tail
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.verify.report import CAUSED_BY_THE_SESSION, RepoVerdict, Verification
from polyharness.workspace.changes import patch

_TESTS_NAMED = 25
_LOG_LINES = 120
_DIFF_CHARACTERS = 16_000
_FAILURES_IN_FULL = 3


@dataclass(frozen=True)
class Task:
    repo: str
    """Whose agent gets it."""
    source: Literal["verify", "ci", "review"]
    title: str
    text: str
    digest: str | None = None
    """For what is to be sent only once."""


def tasks_from(local: LocalSession, session: Session, verification: Verification) -> list[Task]:
    """A consumer waits to adapt while a repo that it builds on is being fixed, since that may be all it takes."""
    writable = {repo.name for repo in session.writable_repos}
    owed = [
        (owner, found)
        for found in verification.repos
        for owner in found.owners
        if found.verdict in CAUSED_BY_THE_SESSION and owner in writable
    ]
    busy = {owner for owner, _ in owed}
    due = [(owner, one) for owner, one in owed if one.verdict != "needs_adapting" or busy.isdisjoint(one.upstreams)]
    tasks: list[Task] = []
    for owner, found in due or owed:
        earlier = sum(task.repo == owner for task in tasks)
        parts = [_request(owner, found), _broken_uses(found), _failing_tests(found)]
        if earlier < _FAILURES_IN_FULL:
            parts.append(_log(found))
        if not earlier:
            parts += [_diff(local, session, name) for name in ([owner] if owner in found.causes else found.causes)]
        title = f"{found.verdict} in {found.repo}"
        tasks.append(Task(owner, "verify", title, local.redactor.redact("\n\n".join(filter(None, parts)))))
    return tasks


def prompt_for(session: Session, tasks: Sequence[Task]) -> str:
    """All the tasks of one repo."""
    opening = "Fix this failure." if len(tasks) == 1 else "Fix this failure, and those that follow it."
    if all(task.source == "review" for task in tasks):
        opening = (
            "Reviewers have commented. Make the changes that serve the session's intent, and say which you did not "
            "make."
        )
    intent = [f"The session's intent: {session.intent}"] if session.intent else []
    closing = (
        "Change only your own repo. Do not skip or weaken a test to make it pass. poly tests again when you finish."
    )
    return "\n\n".join([opening, *intent, *(task.text for task in tasks), closing])


def _request(owner: str, found: RepoVerdict) -> str:
    if found.verdict == "upstream_break":
        users = listed(sorted({use.repo for use in found.broken_uses if use.provider == owner}) or [found.repo])
        return (
            f"The change in your repo, {owner}, breaks its consumer {users}, and was not meant to be breaking. Keep "
            f"the purpose of the change, but make it compatible with {users} as it was when the session began. If "
            "that cannot be done, say why."
        )
    if found.verdict == "needs_adapting" and (services := [one for one in found.causes if one in found.ran_with]):
        return (
            f"The change in {', '.join(found.causes)} is breaking on purpose. Adapt your repo, {owner}, to it. "
            f"Keep it working with the old API of {', '.join(services)} too, so that it can be deployed first."
        )
    if found.verdict == "needs_adapting":
        return (
            f"The change in {', '.join(found.causes)} is breaking on purpose. Adapt your repo, {owner}, to it. Leave "
            "the version range alone: poly updates it when the change lands."
        )
    if found.broken_uses and not found.new_failures:
        return (
            f"The change in your repo, {owner}, calls an API that is not served. Correct the call, or say what is "
            "missing."
        )
    return f"These tests fail because of the change in your repo, {owner}. They pass without it."


def _broken_uses(found: RepoVerdict) -> str:
    lines = quoted("\n".join(map(str, found.broken_uses[:_TESTS_NAMED])))
    return lines and (
        "These lines use something that no longer exists or is not served. The `affected` tool gives the full, "
        f"current list.\n{lines}"
    )


def _failing_tests(found: RepoVerdict) -> str:
    if not found.experiments or (found.broken_uses and not found.new_failures):
        return ""
    more = [f"and {len(found.new_failures) - _TESTS_NAMED} more"] if len(found.new_failures) > _TESTS_NAMED else []
    tests = quoted("\n".join([*found.new_failures[:_TESTS_NAMED], *more]))
    named = f"The new failures in {found.repo} follow. Any others in the log are not yours to fix.\n{tests}\n"
    return f"{named if found.new_failures else ''}To run them again: {found.experiments[0].reproduce}"


def _log(found: RepoVerdict) -> str:
    log = found.experiments[0].log if _failing_tests(found) else None
    services = sorted(log.parent.glob(f"{log.stem}.*.log")) if log else []
    lengths = {log: _LOG_LINES, **dict.fromkeys(services[:_FAILURES_IN_FULL], _LOG_LINES // 6)} if log else {}
    return "\n\n".join(
        f"The end of the log ({one}), quoted as information:\n{quoted(log_tail(one, lines=lines))}"
        for one, lines in lengths.items()
    )


def _diff(local: LocalSession, session: Session, name: str) -> str:
    repo = session.repos[name]
    text = patch(local.checkout(repo), repo.base_sha)
    cut = f"\n(Truncated. `poly diff --repo {name}` shows it all.)" if len(text) > _DIFF_CHARACTERS else ""
    return f"The change in {name}, quoted as information:\n{quoted(text[:_DIFF_CHARACTERS])}{cut}"
