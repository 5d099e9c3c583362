"""Earlier sessions and lessons."""

from typing import Literal

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.text import plural
from polyharness.config import load_config
from polyharness.mcp.caller import Caller, Tool
from polyharness.memory import for_agents
from polyharness.memory import lesson_writing as lessons
from polyharness.memory.audience import let_agents_see_all
from polyharness.memory.for_agents import AgentMemory
from polyharness.memory.lesson_writing import LessonAuthor
from polyharness.memory.lessons.book import Lesson
from polyharness.memory.lessons.follow_up import tell_corrections
from polyharness.session.local import short_id


def search_sessions(caller: Caller, query: str, everywhere: bool = False) -> str:
    """Find earlier work and lessons. Give a hit's id to read it. `everywhere` asks the person first."""
    if everywhere and not _reader(caller).sees_all():
        _ask_to_see_all(caller)
    return for_agents.search_for(_reader(caller), query)


def blame(caller: Caller, target: str, repo: str = "") -> str:
    """Find the session and decisions behind FILE:LINE, a SHA or a pull request URL."""
    name = repo or caller.repo
    folder = caller.local.checkout(caller.local.state().repo(name)) if name else caller.folder
    return for_agents.blame_for(_reader(caller), target, folder)


def add_lesson(caller: Caller, text: str, when: str, evidence: str, package: str = "", error: str = "") -> str:
    """Share a small finding that would help unrelated work. `package`: NAME@VERSION. `error`: its log line."""
    who = _lesson_author(caller)
    lesson = lessons.add_lesson(who, text, when=when, error=error or None, evidence=evidence, package=package or None)
    return f"Added lesson {short_id(lesson.id)}.{_suggestion(caller, lesson)}"


def rate_lesson(caller: Caller, id: str, verdict: Literal["confirm", "correct", "retire"], text: str = "") -> str:
    """Confirm, correct or retire a lesson. `text` is the evidence, the corrected lesson or the reason."""
    if verdict == "confirm":
        return f"Confirmed.{_suggestion(caller, lessons.confirm_lesson(_lesson_author(caller), id, text))}"
    if not text.strip():
        raise UsageError(f"To {verdict} a lesson, say why or what is right.", hint="Call again with `text`.")
    if verdict == "retire":
        return f"Retired.{_suggestion(caller, lessons.retire_lesson(_lesson_author(caller), id, text))}"
    lesson, misled = lessons.correct_lesson(_lesson_author(caller), id, text)
    return f"Corrected. {plural(len(misled), 'session')} had been given the wrong one.{_suggestion(caller, lesson)}"


def corrections(caller: Caller) -> str:
    """For the end of any answer. An agent in its own UI has no turn that poly could put them before."""
    if caller.is_supervised or not (local := caller.session):
        return ""
    told = tell_corrections(local, local.state(), caller.repo)
    return told and f"\n\n{told}"


def _suggestion(caller: Caller, lesson: Lesson) -> str:
    command = f"`poly lesson publish {short_id(lesson.id)}`"
    if lesson.place:
        return f" Only the person can send this to its library, so suggest {command} to them."
    if lesson.history == [lesson.current] and load_config(caller.home).libraries:
        return f" If it would help other organisations too, suggest {command} to the person. Only they can publish."
    return ""


def _reader(caller: Caller) -> AgentMemory:
    return AgentMemory(caller.home, load_config(caller.home), caller.session, caller.author)


def _lesson_author(caller: Caller) -> LessonAuthor:
    return LessonAuthor(caller.home, caller.session, caller.author)


def _ask_to_see_all(caller: Caller) -> None:
    question = "Let this session's agents search your private imports and your other stores?"
    detail = "What they find can end up in this session's log, which is shared with the readers of its store."
    if not caller.confirm(question, detail):
        raise PolyError("The person has not agreed.", hint="Search without `everywhere`.")
    let_agents_see_all(caller.local)


TOOLS = [
    Tool(search_sessions, for_repo_agents=True, read_only=True),
    Tool(blame, for_repo_agents=True, read_only=True),
    Tool(add_lesson, for_repo_agents=True),
    Tool(rate_lesson, for_repo_agents=True),
]
