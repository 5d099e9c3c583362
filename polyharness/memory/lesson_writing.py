"""Adding lessons, and saying what came of them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyharness.base import progress
from polyharness.base.actor import agent_variable, require_person
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import Config, load_config, set_config_value
from polyharness.config.patterns import NamedRepo
from polyharness.git import Git, origin_url
from polyharness.memory import marks
from polyharness.memory.audience import LOCAL, PRIVATE, all_audiences, audience_of, audiences_for_agents
from polyharness.memory.lessons.book import Lesson, move_lesson, read_lessons
from polyharness.memory.lessons.exchange import may_go, send_records
from polyharness.memory.lessons.records import LONGEST_FIELD, Finding, LessonFolder, LessonRecord
from polyharness.memory.recall import erase, recall
from polyharness.memory.syncing import chosen_store, fetch_if_due, send_lessons
from polyharness.redaction import Redactor
from polyharness.repos.known import with_addresses
from polyharness.runner.excerpts import first_error
from polyharness.session.events import Author
from polyharness.session.local import LocalSession, current_person, new_id, short_id
from polyharness.stores import Location
from polyharness.stores.admission import Admission, Ask, by_calling
from polyharness.stores.configured import configured_stores, default_store, required_store
from polyharness_graph.question import QuestionError, readings

_MOST_REPOS = 100


@dataclass(frozen=True)
class LessonAuthor:
    """Who says it, and in which session. An agent reaches only the lessons that its session may see."""

    home: Home
    local: LocalSession | None = None
    author: Author | None = None


@dataclass(frozen=True)
class GivenTo:
    id: str
    title: str
    author: str | None


def add_lesson(
    who: LessonAuthor,
    text: str,
    *,
    when: str | None = None,
    error: str | None = None,
    evidence: str | None = None,
    repos: Sequence[str] = (),
    package: str | None = None,
) -> Lesson:
    """It goes to the session's store, or else to the default one. `package` is NAME or NAME@VERSION."""
    config = load_config(who.home)
    if len(repos) > _MOST_REPOS:
        raise UsageError("The lesson names too many repos.", hint="A lesson that names no repo applies to all of them.")
    named = [name for repo in repos if (name := _checked("repo", repo))]
    finding = _revised(Finding(text="", repos=named), text, when, error, evidence, package)
    id, audience = new_id(), _audience_for(who, config, repos)
    return _write(who, config, audience, id=id, lesson=id, kind="added", finding=finding)


def confirm_lesson(who: LessonAuthor, id: str, evidence: str | None = None) -> Lesson:
    return _follow(who, find_lesson(who, id), "confirmed", reason=_checked("evidence", evidence))


def retire_lesson(who: LessonAuthor, id: str, reason: str | None = None) -> Lesson:
    return _follow(who, find_lesson(who, id), "retired", reason=_checked("reason", reason))


def forget_lesson(who: LessonAuthor, lesson: Lesson) -> None:
    """Its text and history leave this machine and its store, and other machines when they next read the store."""
    if lesson.place:
        hint = f"`poly lesson retire {short_id(lesson.id)}` hides it from your agents."
        raise PolyError(f"That lesson belongs to the library {lesson.place.library.label}.", hint=hint)
    lesson_folder, author = LessonFolder.of(who.home, lesson.audience), Author(person=current_person())
    now = time.time_ns() // 1000
    lesson_folder.add(LessonRecord(format=1, id=new_id(), lesson=lesson.id, kind="forgotten", time=now, author=author))
    lesson_folder.erase_forgotten()
    erase(who.home)
    if location := _store_of(load_config(who.home), lesson.audience):
        try:
            send_lessons(who.home, location)
        except PolyError as error:
            raise PolyError(f"{error.message} The lesson is still there.", hint="`poly sync` will erase it.") from error


def correct_lesson(
    who: LessonAuthor,
    id: str,
    text: str,
    *,
    when: str | None = None,
    error: str | None = None,
    evidence: str | None = None,
    package: str | None = None,
) -> tuple[Lesson, list[GivenTo]]:
    """The corrected lesson, and the sessions that were given what it replaces. Its old evidence is dropped."""
    wrong = find_lesson(who, id)
    finding = _revised(wrong.finding, text, when, error, evidence, package)
    lesson = _follow(who, wrong, "corrected", finding=finding)
    return lesson, given_an_earlier_version(who, lesson)


def share_lesson(who: LessonAuthor, id: str, store: str | None = None, ask: Ask = by_calling) -> Lesson:
    """Send a lesson that was kept on this machine. The person's answer is for this lesson alone."""
    require_person("share a lesson that was kept on this machine")
    config, lesson = load_config(who.home), find_lesson(who, id)
    if lesson.place:
        raise PolyError("That lesson is from a library.", hint="A team's config can subscribe everyone to it.")
    location = chosen_store(config, store)
    if lesson.audience not in (LOCAL, PRIVATE, location.key):
        raise PolyError(
            "That lesson belongs to another store.", hint="To share it to this store, add it as a new lesson."
        )
    required = required_store(config, _repos_meant(who.home, lesson.finding.repos))
    if required not in (None, location):
        raise PolyError(
            f"Your config assigns that lesson's repo to {required and required.url}.", hint="Name it with --store."
        )
    Redactor.for_machine(who.home).check_scanner()
    send_records(Admission(who.home, config, location), lesson.history, ask)
    move_lesson(who.home, lesson, location.key)
    send_lessons(who.home, location)
    return find_lesson(who, lesson.id)


def switch_lessons(home: Home, *, on: bool) -> None:
    set_config_value(home, ("lessons", "enabled"), on)


def visible_lessons(who: LessonAuthor) -> dict[str, Lesson]:
    config = load_config(who.home)
    fetch_if_due(who.home, config)
    audiences = all_audiences(config)
    if who.author and who.author.agent:
        audiences = audiences_for_agents(config, who.local)
    return read_lessons(who.home, config, audiences)


def find_lesson(who: LessonAuthor, id: str) -> Lesson:
    """By its id or a unique prefix."""
    prefix = id.strip().lower()
    found = [lesson for lesson in visible_lessons(who).values() if prefix and lesson.id.startswith(prefix)]
    if not found:
        raise PolyError(f"There is no lesson {id}.", hint="`poly lesson list` shows them.")
    if len(found) > 1:
        raise PolyError(
            f"{id} matches more than one lesson.", hint=f"Use one of: {', '.join(one.id for one in found[:5])}."
        )
    return found[0]


def given_an_earlier_version(who: LessonAuthor, lesson: Lesson) -> list[GivenTo]:
    earlier = [record.id for record in lesson.history if record.finding and record != lesson.current]
    if not earlier:
        return []
    entries = recall(who.home, lambda index: [one for id in earlier for one in index.with_mark(marks.lesson(id))])
    documents = {entry.document.id: entry.document for entry in entries}
    return [GivenTo(one.id, one.title, next(iter(one.people), None)) for one in documents.values()]


def _audience_for(who: LessonAuthor, config: Config, repos: Sequence[str] = ()) -> str:
    if who.local:
        audience = audience_of(config, who.local, who.local.state())
    else:
        location = required_store(config, _repos_meant(who.home, repos)) or default_store(config)
        audience = location.key if location else LOCAL
    return audience if audience in all_audiences(config) else PRIVATE


def _repos_meant(home: Home, names: Sequence[str]) -> list[NamedRepo]:
    return [repo for repos in with_addresses(home, names).values() for repo in repos]


def _follow(who: LessonAuthor, lesson: Lesson, kind: str, **fields: Any) -> Lesson:
    fields |= {"id": new_id(), "lesson": lesson.id, "kind": kind, "about": lesson.current.id}
    config = load_config(who.home)
    audience = _audience_for(who, config) if lesson.place else lesson.audience
    return _write(who, config, audience, after=lesson.history[-1].time, is_outside=bool(lesson.place), **fields)


def _write(
    who: LessonAuthor, config: Config, audience: str, *, after: int = 0, is_outside: bool = False, **fields: Any
) -> Lesson:
    record = LessonRecord(
        format=1,
        time=max(time.time_ns() // 1000, after + 1),
        author=who.author or Author(person=current_person()),
        session=who.local and who.local.id,
        **fields,
    )
    redactor = who.local.redactor if who.local else Redactor.for_machine(who.home)
    record = LessonRecord.model_validate_json(record.model_dump_json(context=redactor.redact))
    location = _store_of(config, audience)
    if location and not _may_go(Admission(who.home, config, location), record):
        how = "Sharing its session" if is_outside else f"`poly lesson share {short_id(record.lesson)}`"
        progress.notice(
            f"You have not agreed that the work behind this may go to {location.url}, so it stays on this machine. "
            f"{how} sends it."
        )
        # Agents of sessions that do go there would otherwise be given it, and take it with them.
        audience, location = PRIVATE if record.kind == "added" else audience, None
    LessonFolder.of(who.home, audience).add(record)
    if location:
        try:
            send_lessons(who.home, location)
        except PolyError as error:
            progress.notice(f"{error.message} The lesson is kept here, and `poly sync` will send it.")
    return read_lessons(who.home, config, [audience])[record.lesson]


def _may_go(admission: Admission, record: LessonRecord) -> bool:
    """An agent that is in no session and names no repo has learned it in the checkout that it runs in."""
    is_unplaced = record.kind == "added" and not (record.session or (record.finding and record.finding.repos))
    if is_unplaced and (record.author.agent or agent_variable()) and (git := Git.containing(Path.cwd())) and git.path:
        return admission.is_agreed(NamedRepo(git.path.name, origin_url(git.path) or str(git.path)))
    return may_go(admission, record)


def _store_of(config: Config, audience: str) -> Location | None:
    return next((one for one in configured_stores(config).values() if one.key == audience), None)


def _revised(
    old: Finding, text: str, when: str | None, error: str | None, evidence: str | None, package: str | None
) -> Finding:
    if not text.strip():
        raise UsageError("The lesson is empty.", hint="Say what was found, in a sentence or two.")
    changes = {"text": _checked("text", text), "evidence": _checked("evidence", evidence)}
    if when is not None:
        changes["when"] = _checked("condition", when)
    if error is not None:
        changes["error"] = _checked("error", first_error(error))  # Of a whole trace, the line that tells.
    if package is not None:
        changes["package"], changes["version"] = split_package(_checked("package", package))
    return old.model_copy(update=changes)


def split_package(package: str | None) -> tuple[str | None, str | None]:
    """In any way that `poly affected` takes, but for `name:version`, which a Maven name would be read as."""
    if package is None:
        return None, None
    try:
        whole, *split = readings(package)
    except QuestionError as error:
        raise UsageError(str(error), hint="Write the package as NAME@VERSION.") from None
    question = next((one for one in split if package != f"{one.name}:{one.version}"), whole)
    return question.name, question.version


def _checked(what: str, text: str | None) -> str | None:
    if len(text := (text or "").strip()) > LONGEST_FIELD:
        raise UsageError(f"The lesson's {what} is too long.", hint=f"Keep it within {LONGEST_FIELD} characters.")
    return text.encode(errors="replace").decode() or None
