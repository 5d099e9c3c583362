"""`poly lesson`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import plural, shorten
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.handoff.agreeing import asking
from polyharness.cli.memory.libraries import library_commands
from polyharness.cli.options import AsJson, PlainTextCommand, SessionRef, Yes
from polyharness.cli.output import Piece, emit, say, table
from polyharness.memory import lesson_writing as lessons
from polyharness.memory.lesson_views import LessonView, LetIn, lessons_let_in, list_lessons, view_lessons
from polyharness.memory.lesson_writing import GivenTo, LessonAuthor
from polyharness.memory.lessons.book import Lesson
from polyharness.session.local import short_id
from polyharness.session.lookup import find_session, session_around

commands = typer.Typer()
lesson = typer.Typer()
lesson.add_typer(library_commands)
commands.add_typer(lesson, name="lesson")

LessonId = Annotated[str, typer.Argument(metavar="ID", help="A lesson's id, or its first characters.")]
Finding = Annotated[str, typer.Argument(metavar="TEXT", help="What was found, in a sentence or two.")]
When = Annotated[str | None, typer.Option(help="When the lesson applies.")]
Error = Annotated[
    str | None, typer.Option(help="An error message. Agents are given the lesson when a test or CI prints it.")
]
Evidence = Annotated[str | None, typer.Option(help="Evidence for the lesson, such as a test or a link.")]
Package = Annotated[str | None, typer.Option(metavar="NAME[@VERSION]", help="The package that the lesson is about.")]


@lesson.callback(invoke_without_command=True)
def lesson_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Save small findings that help in other work. With no subcommand, list them."""
    if context.invoked_subcommand is None:
        list_command(as_json=as_json)
    else:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}


@lesson.command("add", cls=PlainTextCommand)
def add(
    text: Finding,
    when: When = None,
    error: Error = None,
    evidence: Evidence = None,
    repos: Annotated[list[str] | None, typer.Option("--repo", "-r", help="Apply the lesson only to this repo.")] = None,
    package: Package = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Add a lesson. It goes to your store at once if work on its repos may go there."""
    with _lesson_author(session) as who:
        added = lessons.add_lesson(
            who, text, when=when, error=error, evidence=evidence, repos=repos or (), package=package
        )
    _emit_one(added, as_json)


@lesson.command("list", cls=PlainTextCommand)
def list_command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help="List only the lessons that match this text.")
    ] = None,
    retired: Annotated[bool, typer.Option("--all", help="Include retired lessons.")] = False,
    as_json: AsJson = False,
) -> None:
    """List lessons."""
    with _lesson_author() as who:
        views = list_lessons(who, " ".join(words or ()), retired=retired)
    emit({"lessons": views}, as_json, lambda _: _show_all(views))
    if not (as_json or words):
        _mention_waiting(who.home)


@lesson.command("show")
def show(id: LessonId, as_json: AsJson = False) -> None:
    """Show a lesson with its history."""
    with _lesson_author() as who:
        found = lessons.find_lesson(who, id)
        misled = lessons.given_an_earlier_version(who, found)
    _emit_one(found, as_json, misled)


@lesson.command("confirm")
def confirm(id: LessonId, evidence: Evidence = None, session: SessionRef = None, as_json: AsJson = False) -> None:
    """Confirm that a lesson was correct."""
    with _lesson_author(session) as who:
        confirmed = lessons.confirm_lesson(who, id, evidence)
    _emit_one(confirmed, as_json)


@lesson.command("correct", cls=PlainTextCommand)
def correct(
    id: LessonId,
    text: Finding,
    when: When = None,
    error: Error = None,
    evidence: Evidence = None,
    package: Package = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Replace a lesson for everyone, and list the sessions that were given the wrong one."""
    with _lesson_author(session) as who:
        corrected, misled = lessons.correct_lesson(
            who, id, text, when=when, error=error, evidence=evidence, package=package
        )
    _emit_one(corrected, as_json, misled)


@lesson.command("retire")
def retire(
    id: LessonId,
    reason: Annotated[str | None, typer.Option(help="Why the lesson no longer applies.")] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Stop giving a lesson to anyone's agents."""
    with _lesson_author(session) as who:
        retired = lessons.retire_lesson(who, id, reason)
    _emit_one(retired, as_json)


@lesson.command("forget")
def forget(id: LessonId, yes: Yes = False, as_json: AsJson = False) -> None:
    """Erase a lesson and its history for everyone, for example if it contains a secret."""
    with _lesson_author() as who:
        found = lessons.find_lesson(who, id)
    terminal.confirm(f"Erase the lesson {short_id(found.id)} for everyone? This cannot be undone.", given=yes)
    with _lesson_author() as who:
        lessons.forget_lesson(who, found)
    emit({"id": found.id}, as_json, lambda _: say(f"Erased the lesson {short_id(found.id)}."))


@lesson.command("share")
def share(
    id: LessonId,
    store: Annotated[str | None, typer.Option(help="The name of the store to use, if not the default one.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Share a lesson that was kept on this machine."""
    with _lesson_author() as who:
        shared = lessons.share_lesson(who, id, store, asking(yes=yes))
    _emit_one(shared, as_json)


@lesson.command("given")
def given(session: SessionRef = None, as_json: AsJson = False) -> None:
    """Show exactly which lessons a session's agents were given."""
    let_in = lessons_let_in(meant_session(session))
    emit({"given": let_in}, as_json, lambda _: _show_given(let_in))


@lesson.command("off")
def off(as_json: AsJson = False) -> None:
    """Stop giving lessons to your agents."""
    lessons.switch_lessons(Home.from_environment(), on=False)
    emit(
        {"enabled": False},
        as_json,
        lambda _: say("Your agents will not be given lessons. `poly lesson on` undoes this."),
    )


@lesson.command("on")
def on(as_json: AsJson = False) -> None:
    """Give lessons to your agents again."""
    lessons.switch_lessons(Home.from_environment(), on=True)
    emit({"enabled": True}, as_json, lambda _: say("Your agents will be given relevant lessons."))


@contextmanager
def _lesson_author(session: str | None = None) -> Iterator[LessonAuthor]:
    home = Home.from_environment()
    local = find_session(home, session) if session else session_around(home, Path.cwd())
    with terminal.progress():
        yield LessonAuthor(home, local)


def _emit_one(one: Lesson, as_json: bool, misled: Sequence[GivenTo] | None = None) -> None:
    [view] = view_lessons(Home.from_environment(), [one])
    more = {} if misled is None else {"given_wrong": misled}
    emit(vars(view) | more, as_json, lambda _: _show_one(view, misled or ()))
    if one.place and one.history[-1].id != one.place.version and not as_json:
        say(f"`poly lesson publish {short_id(one.id)}` proposes your update to its library.")


def _show_one(view: LessonView, misled: Sequence[GivenTo]) -> None:
    say((short_id(view.id), "cyan"), " ", (shorten(view.text, 1000), "bold"), (_flags(view), "yellow"))
    facts = {
        "When": view.when,
        "Error": view.error,
        "Evidence": view.evidence,
        "Repos": ", ".join(view.repos),
        "Package": " ".join(filter(None, (view.package, view.version))),
        "Outdated?": view.outdated,
        "Library": view.library,
        "Store": None if view.library else view.store or "none; it is on this machine only",
    }
    rows = [(name, value) for name, value in facts.items() if value]
    for event in view.history:
        where = f" in session {short_id(event.session)}" if event.session else ""
        said = f": {shorten(event.text, 100)}" if event.text and event.text != view.text else ""
        rows.append((event.kind.capitalize(), f"{event.at:%Y-%m-%d} by {event.author}{where}{said}"))
    table([], ([(name, "dim"), value] for name, value in rows), indent="  ")
    if misled:
        say(f"An earlier version was given to {plural(len(misled), 'session')}:")
        table([], ([short_id(one.id), (one.author or "").partition(" <")[0], one.title] for one in misled), indent="  ")


def _show_all(views: Sequence[LessonView]) -> None:
    rows: list[list[Piece]] = [
        [
            (short_id(one.id), "cyan"),
            str(one.confirmations),
            one.library or one.history[0].author,
            shorten(one.text, 90) + _flags(one),
        ]
        for one in views
    ]
    table(["id", "confirmed", "by", "lesson"], rows, empty="No lessons found. `poly lesson add TEXT` adds one.")


def _mention_waiting(home: Home) -> None:
    from polyharness.libraries.following import list_libraries

    if waiting := sum(one.waiting for one in list_libraries(home) if not one.is_pinned_by_config):
        say(
            (
                f"{plural(waiting, 'lesson is', 'lessons are')} waiting for review in your libraries: `poly lesson "
                "accept`.",
                "yellow",
            ),
            stderr=True,
        )


def _show_given(let_in: Sequence[LetIn]) -> None:
    if not let_in:
        say("This session's agents were given no lessons.")
    for one in let_in:
        to = f"{one.at:%Y-%m-%d %H:%M}  to {one.repo or 'the lead'}, through {one.through}"
        say((to, "dim"), (f"  ({one.since} since)" if one.since else "", "yellow"))
        say("  ", one.text)


def _flags(view: LessonView) -> str:
    flags = {
        "retired": view.state == "retired",
        "never helped, so no longer offered": view.worn_out,
        "may be out of date": view.outdated,
    }
    return next((f" ({flag})" for flag, applies in flags.items() if applies), "")
