"""Lessons around a failure: those that describe it go to its agent, and what mended it becomes a new one.

The agent is asked in the prompt that carries the failure, so a lesson costs no turn. It is kept once tests pass.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.text import estimate_tokens, shorten
from polyharness.memory.lesson_writing import LessonAuthor, add_lesson
from polyharness.memory.lessons.advice import Adviser, LessonAdvice, record_offer
from polyharness.memory.lessons.offers import turn_after
from polyharness.memory.lessons.symptoms import is_telling
from polyharness.memory.lessons.track_record import note_helped
from polyharness.memory.lessons.versions import series_of
from polyharness.runner.excerpts import errors_in
from polyharness.runner.logs import log_tail
from polyharness.session.events.memory import FixTested, LessonsOffered
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.events.turns import TurnEnded
from polyharness.session.local import LocalSession, short_id
from polyharness.session.state import Session
from polyharness.verify.report import CAUSED_BY_THE_SESSION, RepoVerdict

_LOG_LINES = 200
_ASK = (
    "If you fix this, and what you found would help another repo with the same error, end your answer with one line: "
    "`Lesson: ` and then the cause and the fix. Leave it out if a quoted lesson says it already."
)
_LESSON = re.compile(r"^[ \t*_`-]*Lesson[*_`]*:[*_`]*[ \t]+(?!(?:none|n/a)\W*$)(\S.*)", re.IGNORECASE | re.MULTILINE)
_LOCAL_FOLDERS = re.compile(r"(?<![\w.@/:])/(?:[^\s/'\"`]+/)+")


def failed_logs(verdicts: Iterable[RepoVerdict]) -> list[str]:
    red = (verdict for verdict in verdicts if verdict.verdict != "pass")
    failed = (next((one for one in verdict.experiments if not one.passed), None) for verdict in red)
    return [log_tail(experiment.log, lines=_LOG_LINES) for experiment in failed if experiment and experiment.log]


def lessons_about(local: LocalSession, logs: Sequence[str], repo: str | None = None) -> LessonAdvice:
    """Those that describe an error in `logs`. Nothing is recorded, so it serves to show them to a person."""
    return Adviser.of(local, local.state(), repo).on_failure(list(map(_unquoted, logs))) if logs else LessonAdvice()


def with_lessons(local: LocalSession, repo: str | None, answer: str, logs: Sequence[str]) -> str:
    """A tool's `answer` for an agent that is looking at failures itself."""
    if not (advice := lessons_about(local, logs, repo)).lessons:
        return answer
    tokens = estimate_tokens(advice.text)
    record_offer(local, LessonsOffered(repo=repo, cause="failure", lesson_tokens=tokens, lessons=advice.lessons))
    return f"{answer}\n\n{advice.text}"


def asking_for_a_lesson(
    local: LocalSession, repo: str, prompt: str, verdicts: Iterable[RepoVerdict], ci_logs: Sequence[str] = ()
) -> str:
    """The prompt for the failures that `repo` owns among `verdicts`. Its turn will open with their lessons."""
    owned = [one for one in verdicts if repo in one.owners and one.verdict in CAUSED_BY_THE_SESSION]
    adviser, logs = Adviser.of(local, local.state(), repo), [*failed_logs(owned), *map(_unquoted, ci_logs)]
    if not ((owned or logs) and adviser.config.lessons.enabled):
        return prompt
    advice, errors = adviser.on_failure(logs), [error for log in logs for error in errors_in(log)]
    error = next(filter(is_telling, errors), next(iter(errors), None))
    offer = LessonsOffered(
        repo=repo,
        cause="failure",
        lesson_tokens=estimate_tokens(advice.text + _ASK),
        lessons=advice.lessons,
        failing=[one.repo for one in owned] or [repo],
        error=error and shorten(_LOCAL_FOLDERS.sub("/…/", error), 300).removesuffix(" …"),
        is_ci_only=not owned,
    )
    record_offer(local, offer)
    return f"{prompt}\n\n{_ASK}"


def learn_from_fixes(local: LocalSession, verdicts: Iterable[RepoVerdict]) -> None:
    """The first test after an agent's turn decides. It reads the log, so a run that was cut short loses nothing."""
    session, results = local.state(), {one.repo: one.verdict for one in verdicts}
    for offer in _untested(session):
        if not (turn := turn_after(session, offer)) or results.keys().isdisjoint(offer.failing):
            continue
        is_mended = turn.status == "done" and all(results.get(repo) == "pass" for repo in offer.failing)
        # Tests that never failed here do not show that a check in CI is fixed.
        helped = [given.version for given in offer.lessons] if is_mended and not offer.is_ci_only else []
        local.record(FixTested(repo=offer.repo, passed=is_mended, helped=helped))
        note_helped(local.home, helped)
        if is_mended and (said := _LESSON.findall(turn.answer or "")):
            with suppress(PolyError):  # The fix stands without it.
                _keep(local, session, offer, turn, said[-1])


def tell_of_rollout(local: LocalSession) -> None:
    """The person hears what the agents will, since a repo that the bump does not break gets no agent."""
    for given in Adviser.of(local, local.state(), None).on_rollout().lessons:
        progress.notice(f"A lesson about this release, which may be wrong: {given.text}")


def _unquoted(log: str) -> str:
    """CI's logs come as they are quoted for an agent."""
    return re.sub(r"^> ", "", log, flags=re.MULTILINE)


def _untested(session: Session) -> list[LessonsOffered]:
    waiting: dict[str | None, LessonsOffered] = {}
    for event in session.events:
        if isinstance(event, LessonsOffered) and event.failing:
            waiting[event.repo] = event
        elif isinstance(event, FixTested):
            waiting.pop(event.repo, None)
    return list(waiting.values())


def _keep(local: LocalSession, session: Session, offer: LessonsOffered, turn: TurnEnded, text: str) -> None:
    bump = started.bump if (started := session.latest(RolloutStarted)) else None
    is_general = bump is not None or offer.error is None or is_telling(offer.error)
    evidence = "The tests failed before an agent's fix, and passed after it."
    if offer.is_ci_only:
        evidence = "A check failed in CI. The tests passed after an agent's fix, before CI ran again."
    lesson = add_lesson(
        LessonAuthor(local.home, local, turn.author),
        shorten(text, 600),
        error=offer.error,
        evidence=evidence,
        repos=[] if is_general else offer.failing,
        package=f"{bump.package}@{series_of(bump.version)}" if bump else None,
    )
    progress.notice(
        f"The fix in {offer.repo} left the lesson {short_id(lesson.id)}: {shorten(lesson.finding.text, 200)}"
    )
