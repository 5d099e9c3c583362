"""Recording what memory gave a session's agents, so that it can be shown and counted."""

from polyharness.base.text import estimate_tokens
from polyharness.memory.lessons.advice import LessonAdvice
from polyharness.session.events.memory import BriefGiven
from polyharness.session.local import LocalSession


def record_brief(local: LocalSession, repo: str | None, brief: str, advice: LessonAdvice) -> None:
    """For a brief that really goes to an agent."""
    tokens, lesson_tokens = estimate_tokens(brief), estimate_tokens(advice.text)
    local.record(BriefGiven(repo=repo, tokens=tokens, lesson_tokens=lesson_tokens, lessons=advice.lessons))
