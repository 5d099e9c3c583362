"""`poly review`."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import Piece, emit, say, table
from polyharness.cli.trusting import offer_trust
from polyharness.review.progress import ChangedFile, Opinion, Review, mark_reviewed, read_review
from polyharness.session.local import LocalSession, short_id

commands = typer.Typer()


@commands.command()
def review(
    mark: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Mark a file, or a folder's files, as reviewed by you.")
    ] = None,
    unmark: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Mark a file, or a folder's files, as not reviewed.")
    ] = None,
    comment: Annotated[
        tuple[str, str] | None, typer.Option(metavar="PATH[:LINE] TEXT", help="Send a comment to that repo's agent.")
    ] = None,
    turn: Annotated[str | None, typer.Option(metavar="PATH[:LINE]", help="Show the turn that made a change.")] = None,
    second_opinion: Annotated[
        bool, typer.Option("--second-opinion", help="Have another agent review a copy of the change.")
    ] = False,
    agent: Annotated[str | None, typer.Option(help="The agent that gives the second opinion.")] = None,
    approve_plan: Annotated[
        bool, typer.Option("--approve-plan", help="Approve the plan, so that the lead can delegate.")
    ] = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Review a session: its summary, its decisions, and the changed files that are not reviewed yet."""
    if sum(map(bool, (mark or unmark, comment, turn is not None, second_opinion, approve_plan))) > 1:
        raise UsageError("Those options ask for more than one action.", hint="Run `poly review` once for each.")
    if agent and not second_opinion:
        raise UsageError("--agent works only with --second-opinion.", hint="Add --second-opinion.")
    local = meant_session(session)
    if comment or second_opinion:
        offer_trust(local)
    if comment:
        _comment(local, *comment, as_json=as_json)
    elif turn is not None:
        _turn(local, turn, as_json)
    elif second_opinion:
        _second_opinion(local, agent, as_json)
    elif approve_plan:
        _approve_plan(local, as_json)
    else:
        for places, reviewed in ((mark, True), (unmark, False)):
            if places:
                mark_reviewed(local, places, reviewed=reviewed)
        emit(read_review(local), as_json, _show_files if mark or unmark else _show)


# What follows loads the agents, which a plain review has no use for.


def _comment(local: LocalSession, place: str, text: str, *, as_json: bool) -> None:
    from polyharness.review.lines import comment, find_line

    file, line = find_line(local, place)
    comment(local, file, line, text)
    sent = f"Sent to the agent in {file.repo}. Follow it with `poly attach -s {short_id(local.id)}`."
    emit({"repo": file.repo, "path": file.path, "line": line and line.number}, as_json, lambda _: say(sent))


def _turn(local: LocalSession, place: str, as_json: bool) -> None:
    from polyharness.review.lines import EVIDENCE, find_line, origin_of

    def show(_: object) -> None:
        say((f"Turn {short_id(origin.turn)}", "bold"), f" of {origin.agent} {EVIDENCE[origin.evidence]}. Its task:")
        say(origin.prompt)
        say(("\nThe whole turn: ", "dim"), f"poly log -s {short_id(local.id)} --turn {short_id(origin.turn)}")

    origin = origin_of(local, *find_line(local, place))
    emit(origin, as_json, show)


def _second_opinion(local: LocalSession, agent: str | None, as_json: bool) -> None:
    from polyharness.review.second_opinion import second_opinion

    with terminal.progress():
        opinion = second_opinion(local, agent)
    emit(opinion, as_json, _show_opinion)


def _approve_plan(local: LocalSession, as_json: bool) -> None:
    from polyharness.supervisor.steering import approve_plan

    approve_plan(local)
    approved = f'Approved. Start the work with `poly run -s {short_id(local.id)} "Carry out the plan"`.'
    emit({"approved": True}, as_json, lambda _: say(approved))


def _show(review: Review) -> None:
    say(("Summary", "bold"))
    say(review.summary or review.intent or ("No summary was written.", "dim"), "\n")
    if review.notes:
        say(("Decisions and notes", "bold"))
        for note in review.notes:
            say((f"{note.kind}: ", "cyan"), note.text, (f"  {note.author}", "dim"))
        say()
    for opinion in review.opinions[-1:]:
        _show_opinion(opinion)
        say()
    _show_files(review)


def _show_opinion(opinion: Opinion) -> None:
    say((f"Second opinion of {opinion.agent}", "bold"), (f"  {opinion.time.astimezone():%Y-%m-%d %H:%M}", "dim"))
    say(opinion.text)


def _show_files(review: Review) -> None:
    if not review.files:
        say("Nothing has changed.")
        return
    table(["repo", "file", "lines", "reviewed by"], map(_row, review.files))
    files = plural(len(review.files), "changed file")
    say(
        f"{len(review.files) - review.unchecked:,} of {files} reviewed."
        if review.unchecked
        else "Every changed file is reviewed."
    )


def _row(file: ChangedFile) -> list[Piece]:
    lines = "" if file.added is None else f"+{file.added} -{file.removed}"
    return [file.repo, file.path, lines, (file.reviewed_by or "").partition(" <")[0]]
