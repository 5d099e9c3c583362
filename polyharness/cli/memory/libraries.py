"""The commands of `poly lesson` that deal with libraries."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.actor import require_person
from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.library_text import show_library
from polyharness.cli.options import AsJson, Yes
from polyharness.cli.output import ExitCode, emit, say
from polyharness.session.local import short_id

if TYPE_CHECKING:
    from polyharness.libraries.accepting import WaitingLesson
    from polyharness.libraries.proposal import LessonProposal

library_commands = typer.Typer()

_STYLES = {"+": "green", "-": "red"}


@library_commands.command()
def publish(
    id: Annotated[str, typer.Argument(metavar="ID", help="A lesson's id, or its first characters.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The library to publish to. Defaults to the lesson's own library, or the only one that you follow.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep this name in the published text, because it is public."),
    ] = None,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also remove this name from the published text.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be sent.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Propose a lesson to a library, or its correction, retirement or confirmation. You see the exact text first."""
    from polyharness.libraries import publishing
    from polyharness.libraries.proposal import propose

    require_person(publishing.DECISION)  # Even a dry run shows words of the library that nobody has accepted.
    home = Home.from_environment()
    with terminal.progress():
        proposal = propose(home, id, to, keep=keep or (), hide=hide or ())
    _show_proposal(proposal, stderr=as_json)
    sent = publishing.SentLesson(None, None)
    if not dry_run:
        terminal.confirm(f"Send this to {proposal.url}? Whoever can read that repo will see it.", given=yes)
        with terminal.progress():
            sent = publishing.publish(home, proposal)
    branch = f"Pushed the branch {proposal.branch}. It is in the library once someone merges it into {proposal.base}."
    done = "Nothing was sent." if dry_run else f"Proposed in {sent.pull_request}" if sent.pull_request else branch
    emit(vars(proposal) | vars(sent) | {"dry_run": dry_run}, as_json, lambda _: say(done))


@library_commands.command()
def subscribe(
    url: Annotated[str, typer.Argument(metavar="URL", help="A library's git URL or path.")], as_json: AsJson = False
) -> None:
    """Follow a library. Agents get its lessons only after you accept them."""
    from polyharness.libraries import following

    with terminal.progress():
        view = following.subscribe(Home.from_environment(), url)
    emit(view, as_json, lambda _: show_library(view, "Subscribed to "))


@library_commands.command()
def accept(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Only these lessons.")] = None,
    library: Annotated[str | None, typer.Option("--from", metavar="NAME|URL", help="Only from this library.")] = None,
    decline: Annotated[
        bool, typer.Option("--decline", help="Decline the lessons. They are offered again only if they are reworded.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what is waiting.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Review the new and reworded lessons in your libraries, and accept them all at once or one by one."""
    from polyharness.libraries import accepting

    home = Home.from_environment()
    with terminal.progress():
        waiting = accepting.waiting_lessons(home, library, declined=bool(ids))
    waiting = accepting.choose_waiting(waiting, ids) if ids else waiting
    for one in waiting:
        _show_waiting(one, stderr=as_json)
    accepted, declined = ([], []) if dry_run or not waiting else _decision(waiting, decline=decline, yes=yes)
    with terminal.progress():
        accepting.decide(home, accept=accepted, decline=declined)
    decided = {one.id for one in (*accepted, *declined)}
    outcome = {"accepted": accepted, "declined": declined, "waiting": [one for one in waiting if one.id not in decided]}
    counts = ", ".join(f"{plural(len(some), 'lesson')} {name}" for name, some in outcome.items() if some)
    emit(
        outcome,
        as_json,
        lambda _: say(f"{counts}." if counts else "Nothing is waiting. `poly sync` fetches your libraries."),
    )


@library_commands.command()
def libraries(as_json: AsJson = False) -> None:
    """List the libraries that you follow, as of the last sync."""
    from polyharness.libraries.following import list_libraries

    views = list_libraries(Home.from_environment())

    def show(_: object) -> None:
        for view in views:
            show_library(view)
            say((f"  named {view.name}" + (f", pinned to {view.pinned}" if view.pinned else ""), "dim"))
        if not views:
            say("You do not follow any library. `poly lesson subscribe URL` adds one.")

    emit({"libraries": views}, as_json, show)


@library_commands.command()
def unsubscribe(
    library: Annotated[str, typer.Argument(metavar="NAME|URL", help="A library that you follow.")],
    as_json: AsJson = False,
) -> None:
    """Stop following a library. Agents no longer get its lessons."""
    from polyharness.libraries import following

    left = following.unsubscribe(Home.from_environment(), library)
    emit({"name": left.name, "url": left.address.url}, as_json, lambda _: say(f"You no longer follow {left.label}."))


@library_commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder, or the clone of a new repo.")],
    as_json: AsJson = False,
) -> None:
    """Start a library: a git repo with a Markdown file for each lesson."""
    from polyharness.libraries.keeping import start_library

    started = start_library(folder)
    step = "`git push` there publishes it" if started.remote else "Push it to a new repo on your git host"
    done = f"Started a library in {started.path}.\n{step}. Have its CI run `poly lesson check`."
    emit(started, as_json, lambda _: say(done))


@library_commands.command()
def check(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="A checkout of the library.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Check a library's files for broken lessons, hidden text and secrets. Meant for its CI."""
    from polyharness.libraries.keeping import check_library

    with terminal.progress():
        checked = check_library(folder)

    def show(_: object) -> None:
        for problem in checked.problems:
            say(problem)
        counts = f"{plural(checked.lessons, 'lesson')}, {checked.retired:,} retired"
        say((f"{counts}, {plural(len(checked.problems), 'problem')}.", "bold red" if checked.problems else "green"))

    emit(checked, as_json, show)
    if checked.problems:
        raise typer.Exit(ExitCode.FAILED)


def _decision(
    waiting: "list[WaitingLesson]", *, decline: bool, yes: bool
) -> "tuple[list[WaitingLesson], list[WaitingLesson]]":
    """Those to accept, and those to decline."""
    if decline:
        return [], waiting
    these = f"these {len(waiting):,} lessons" if len(waiting) > 1 else "this lesson"
    if not (yes or terminal.is_interactive()):
        raise UsageError(
            f"This needs an answer: Give {these} to your agents?", hint="Pass --yes, with ids to accept only some."
        )
    if yes:
        return waiting, []
    if len(waiting) == 1:
        return _one_by_one(waiting)
    answer = terminal.ask(f"Give {these} to your agents? [a]ll, [o]ne by one, or [N]ot now:").lower()
    return (
        (waiting, []) if answer in ("a", "all", "y", "yes") else _one_by_one(waiting) if answer[:1] == "o" else ([], [])
    )


def _one_by_one(waiting: "Sequence[WaitingLesson]") -> "tuple[list[WaitingLesson], list[WaitingLesson]]":
    accepted, declined = [], []
    for one in waiting:
        if len(waiting) > 1:
            say(stderr=True)
            _show_waiting(one, stderr=True)
        answer = terminal.ask("Give it to your agents? [y]es, [n]o, [L]ater, or [q]uit:").lower()
        if answer in ("q", "quit"):
            break
        accepted += [one] * (answer in ("y", "yes"))
        declined += [one] * (answer in ("n", "no"))
    return accepted, declined


def _show_waiting(one: "WaitingLesson", *, stderr: bool) -> None:
    confirmed = f", confirmed {plural(len(one.confirmed_by), 'time')}" if one.confirmed_by else ""
    say(
        (short_id(one.id), "cyan"),
        (f" {one.change}", "bold"),
        (f" in {one.library}: {one.path}{confirmed}", "dim"),
        stderr=stderr,
    )
    for sign, name, text in one.lines():
        say((f"{sign} {name:<9}", _STYLES.get(sign, "dim")), (text, _STYLES.get(sign, "")), stderr=stderr)
    say(stderr=stderr)


def _show_proposal(proposal: "LessonProposal", *, stderr: bool) -> None:
    facts = {"To": proposal.url, "Branch": proposal.branch, "Author": proposal.author, "Title": proposal.title}
    for name, value in (facts | {"File": proposal.path}).items():
        say((f"{name:<8}", "dim"), value, stderr=stderr)
    say(stderr=stderr)
    new = proposal.text.splitlines()
    for line in difflib.ndiff((proposal.before or proposal.text).splitlines(), new):
        if not line.startswith("?"):
            say((line.rstrip(), _STYLES.get(line[0], "")), stderr=stderr)
    say(stderr=stderr)
    for is_taken_out, heading, advice in (
        (True, "Removed", "`--keep NAME` keeps a name that is public."),
        (False, "Not removed, but possibly private", "`--hide NAME` removes a name."),
    ):
        if names := [f"{one.name} ({one.kind})" for one in proposal.names if one.is_taken_out == is_taken_out]:
            say((f"{heading}: ", "bold yellow"), f"{', '.join(names)}. {advice}", stderr=stderr)
