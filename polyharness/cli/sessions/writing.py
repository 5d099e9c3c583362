"""Writing to a session: `note` and `plan`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.text import decode
from polyharness.cli import editor, terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import emit, say
from polyharness.cli.sessions.session_text import show_plan
from polyharness.lifecycle.view import PlanView
from polyharness.session.events.work import NoteKind
from polyharness.session.local import LocalSession
from polyharness.session.writing import add_note, amend_plan, parse_plan, parse_step, plan_lines, set_plan

commands = typer.Typer()

_EDITING_HELP = """
# One step per line, in order:           - [ ] REPO: what to do
# Changes that consumers must adapt to:  Breaking: REPO, REPO
# Changes that call for a minor release: Feature: REPO, REPO
"""


@commands.command()
def note(
    text: Annotated[str, typer.Argument(help="The note, or - to read it from stdin.")],
    kind: Annotated[
        NoteKind, typer.Option(help="The kind of note. Every later agent is given the decisions and failed approaches.")
    ] = "note",
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Write a note in the session's log."""
    local = meant_session(session)
    added = add_note(local, decode(sys.stdin.buffer.read()) if text == "-" else text, kind)
    emit({"session": local.id, "kind": added.note_kind, "text": added.text}, as_json, lambda _: say("Noted."))


@commands.command()
def plan(
    add: Annotated[list[str] | None, typer.Option(metavar="'REPO: STEP'", help="Add a step at the end.")] = None,
    done: Annotated[list[int] | None, typer.Option(metavar="N", help="Mark step N as done.")] = None,
    breaking: Annotated[
        list[str] | None,
        typer.Option(metavar="REPO", help="Mark this repo's change as breaking, so that its consumers must adapt."),
    ] = None,
    not_breaking: Annotated[
        list[str] | None, typer.Option(metavar="REPO", help="Mark this repo's change as not breaking.")
    ] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(metavar="REPO", help="Mark this repo's change as a feature, which gets a minor release."),
    ] = None,
    edit: Annotated[bool, typer.Option("--edit", "-e", help="Edit the plan in $EDITOR.")] = False,
    file: Annotated[
        Path | None, typer.Option(help="Replace the plan with the checklist in this file, or from stdin with -.")
    ] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Show or change the plan: its steps, their order, and which changes are breaking."""
    local = meant_session(session)
    if file:
        content = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
        set_plan(local, *parse_plan(decode(content), local.state()))
    if edit:
        _edit_plan(local)
    if add or done or breaking or not_breaking or feature:
        steps = [parse_step(text, local.state()) for text in add or ()]
        amend_plan(
            local,
            add=steps,
            done=done or (),
            breaking=breaking or (),
            not_breaking=not_breaking or (),
            features=feature or (),
        )
    emit(PlanView.of(local.state().plan), as_json, _show_plan)


def _show_plan(plan: PlanView) -> None:
    if plan.steps or plan.breaking or plan.features:
        show_plan(plan)
    else:
        say("There is no plan yet. The lead writes one, or you can with `poly plan --edit`.")


def _edit_plan(local: LocalSession) -> None:
    if not terminal.is_interactive():
        raise UsageError("--edit needs a terminal.", hint="Give the plan with --file instead.")
    draft = local.folder / "plan-draft.md"
    if not draft.exists():
        draft.write_text("\n".join(plan_lines(local.state().plan)) + "\n" + _EDITING_HELP, encoding="utf-8")
    if not editor.edit(draft):
        draft.unlink()
        raise PolyError(
            f"{editor.name()} failed, so the plan is unchanged.", hint="Set EDITOR to an editor that works."
        )
    try:
        set_plan(local, *parse_plan(decode(draft.read_bytes()), local.state()))
    except PolyError as error:
        raise type(error)(error.message, hint=f"{error.hint} `poly plan --edit` reopens your draft.") from error
    draft.unlink()
