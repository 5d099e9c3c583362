"""Sending each failure to the agent that owns it, and testing again, round after round."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from polyharness.agents.permissions import Approve
from polyharness.agents.processes import runs_under_agent
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.delivery.ci.api import ci_failures, review_comments
from polyharness.delivery.lessons import asking_for_a_lesson, learn_from_fixes
from polyharness.session.events.verification import CommentsSent
from polyharness.session.local import LocalSession
from polyharness.supervisor.following import NOBODY, Audience
from polyharness.supervisor.prompting import run_prompts
from polyharness.supervisor.protocol import Request, TurnResult
from polyharness.verify.api import EVERYTHING, VerifyOptions, verify
from polyharness.verify.report import RepoVerdict, Verification
from polyharness.verify.tasks import Task, prompt_for, tasks_from

Ending = Literal["green", "nothing_to_send", "out_of_rounds", "agent_failed", "checks_still_fail", "waiting"]

# Under any other verdict, a red check is not this repo's doing, or cannot be shown to be.
_CI_IS_THE_REPOS = ("pass", "untested", "own_change", "needs_adapting")


@dataclass(frozen=True)
class Sent:
    repo: str
    source: str
    title: str


@dataclass(frozen=True)
class Round:
    sent: list[Sent]
    turns: list[TurnResult]


@dataclass(frozen=True)
class Fixing:
    state: Literal["passed", "failed", "pending"]
    ending: Ending
    rounds: list[Round]
    repos: list[RepoVerdict]
    """The latest verdicts."""
    requests: list[Request]
    """What the agents are waiting to hear from the person."""


def fix(
    local: LocalSession,
    options: VerifyOptions = EVERYTHING,
    *,
    rounds: int = 3,
    forge: bool = True,
    agent: str | None = None,
    approve: Approve | None = None,
    audience: Audience = NOBODY,
) -> Fixing:
    """With `forge`, the first round also carries failed checks and new review comments. Nothing is pushed."""
    if runs_under_agent(local):
        raise PolyError(
            "An agent cannot run `poly fix`: it could end up waiting for itself.", hint="Use `poly verify`."
        )
    verification = _tested(local, options)
    feedback = _feedback(local, verification) if forge else []
    played: list[Round] = []
    while tasks := [*tasks_from(local, local.state(), verification), *feedback]:
        if len(played) == rounds:
            return _ended("out_of_rounds", played, verification)
        session, feedback = local.state(), []
        by_repo = {task.repo: [other for other in tasks if other.repo == task.repo] for task in tasks}
        progress.step(f"Round {len(played) + 1}: fixing {', '.join(by_repo)}")
        prompts: dict[str | None, str] = {
            repo: asking_for_a_lesson(
                local,
                repo,
                prompt_for(session, own),
                verification.repos,
                [one.text for one in own if one.source == "ci"],
            )
            for repo, own in by_repo.items()
        }
        run = run_prompts(local, prompts, agent=agent, approve=approve, audience=audience)
        played.append(Round([Sent(task.repo, task.source, task.title) for task in tasks], run.turns))
        _remember_comments(local, tasks, run.turns)
        if run.is_pending:
            return Fixing("pending", "waiting", played, verification.repos, run.requests)
        # Every repo is asked again. Those that the fixes did not reach are answered from the cache.
        verification = _tested(local, options)
        if not run.succeeded:
            return _ended("agent_failed", played, verification)
    # New work overtakes a failed check, so one that is still there was left as it was.
    checked = {sent.repo for one in played for sent in one.sent if sent.source == "ci"}
    if checked and any(failure.repo in checked for failure in ci_failures(local)):
        return _ended("checks_still_fail", played, verification)
    return _ended("green" if verification.state == "passed" else "nothing_to_send", played, verification)


def _tested(local: LocalSession, options: VerifyOptions) -> Verification:
    verification = verify(local, options)
    learn_from_fixes(local, verification.repos)
    return verification


def _ended(ending: Ending, played: list[Round], verification: Verification) -> Fixing:
    return Fixing("passed" if ending == "green" else "failed", ending, played, verification.repos, [])


def _feedback(local: LocalSession, verification: Verification) -> list[Task]:
    verdicts = {one.repo: one.verdict for one in verification.repos}
    tasks = [one.task() for one in ci_failures(local) if verdicts.get(one.repo) in _CI_IS_THE_REPOS]
    sent = {digest for event in local.state().every(CommentsSent) for digest in event.digests}
    return tasks + [one.task() for one in review_comments(local) if one.repo in verdicts and one.digest not in sent]


def _remember_comments(local: LocalSession, tasks: Sequence[Task], turns: Sequence[TurnResult]) -> None:
    for repo in dict.fromkeys(turn.repo for turn in turns if turn.status == "done" and not turn.refused):
        if repo and (digests := [task.digest for task in tasks if task.repo == repo and task.digest]):
            local.record(CommentsSent(repo=repo, digests=digests))
