"""`poly rewind`."""

from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.text import listed, plural, shorten
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, SessionRef, Yes
from polyharness.cli.output import Piece, emit, say, table
from polyharness.lifecycle.rewind.api import RewindResult, rewind
from polyharness.lifecycle.rewind.moments import Moment, cut_short, list_moments
from polyharness.lifecycle.rewind.preview import RepoRewind, RewindPlan, plan_rewind
from polyharness.session.local import LocalSession, short_id
from polyharness.supervisor.prompting import refuse_while_agents_work

commands = typer.Typer()

_MOST_ROWS = 20


@commands.command("rewind")
def rewind_command(
    turn: Annotated[
        str | None, typer.Argument(help="A turn's id, or `last` for your latest prompt. Omit it to list the turns.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Undo the last rewind.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be undone.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what would be undone as a diff, and change nothing.")
    ] = False,
    own_clones: Annotated[
        bool, typer.Option("--own-clones", help="Also rewind your own clone, if the session uses it directly.")
    ] = False,
    yes: Yes = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Restore all repos to their state before a turn. You see what would change first, and you can undo a rewind."""
    if undo and turn is not None:
        raise UsageError(
            "--undo cannot be combined with a turn.", hint="To undo an earlier rewind, give its id in place of --undo."
        )
    if diff and as_json:
        raise UsageError("--diff does not support --json.", hint="`--dry-run --json` lists the files.")
    only_shows = dry_run or diff or (turn is None and not undo)
    local = meant_session(session, to=None if only_shows else "Rewind")
    if turn is None and not undo:
        emit({"moments": (moments := list_moments(local))}, as_json, lambda _: _show_moments(local, moments))
        return
    if not only_shows:
        refuse_while_agents_work(local)
    with terminal.waiting("Comparing"):
        plan = plan_rewind(local, turn, own_clones=own_clones)
    if diff:
        _show_diff(local, plan)
    elif dry_run or (plan.is_empty and not cut_short(local, local.state())):
        emit(plan.preview, as_json, lambda _: _show_preview(plan))
    else:
        if not as_json:
            _show_preview(plan)
        terminal.confirm(f"Rewind {local.state().name}?", given=yes)
        with terminal.progress():
            result = rewind(local, plan)
        emit(result, as_json, _show_result)


def _show_moments(local: LocalSession, moments: list[Moment]) -> None:
    def row(one: Moment) -> list[Piece]:
        who = one.author if one.kind == "rewind" else f"{one.author} → {one.repo or 'lead'}"
        what = (f"{'(undone) ' * one.undone}{shorten(one.prompt, 70)}", "dim" if one.undone else "")
        return [(short_id(one.id), "cyan"), f"{one.time.astimezone():%m-%d %H:%M}", who, what]

    table(["id", "time", "who", "what"], map(row, moments), empty="No turn has run on this machine yet.")
    if moments:
        say(("\n`poly rewind ID` goes back to just before that turn, after showing what it would undo.", "dim"))
    if advice := cut_short(local, local.state()):
        say((advice, "yellow"))


def _show_preview(plan: RewindPlan) -> None:
    preview = plan.preview
    what = f'"{shorten(preview.to.prompt, 70)}"' if preview.to.kind == "turn" else "that rewind"
    say((f"Back to before {what}", "bold"), (f"  {preview.to.time.astimezone():%m-%d %H:%M}", "dim"))
    for verb, turns in (("undoes", preview.turns), ("restores", preview.turns_restored)):
        if turns:
            say(f"It {verb} {plural(len(turns), 'turn')}.")
    for repo in preview.repos:
        if repo.state != "unchanged" or repo.notes:
            _show_repo(repo)
    if same := [one.repo for one in preview.repos if one.state == "unchanged"]:
        say((f"\nAlready as they were then: {listed(same)}.", "dim"))
    for note in preview.notes:
        say((note, "yellow"))
    if plan.leaves_own_clones:
        say(("Add --own-clones to rewind your own clones too.", "yellow"))
    say(*(["There is nothing to undo."] if plan.is_empty else []))


def _show_repo(repo: RepoRewind) -> None:
    say((f"\n{repo.repo}", "bold"), "  stays as it is" if repo.state == "left" else "")
    rows: list[list[Piece]] = [["commit undone", one] for one in repo.commits_undone]
    rows += [["commit redone", one] for one in repo.commits_restored]
    for file in repo.files:
        rows.append([file.fate, f"{file.path}  {'' if file.added is None else f'+{file.added} -{file.removed}'}"])
    table((), rows[:_MOST_ROWS], indent="  ")
    if len(rows) > _MOST_ROWS:
        say((f"  and {len(rows) - _MOST_ROWS:,} more, which --diff shows", "dim"))
    for note in repo.notes:
        say((f"  {note}", "yellow"))


def _show_diff(local: LocalSession, plan: RewindPlan) -> None:
    repos = local.state().repos
    for name in plan.changing:
        for line in plan.patch(name, f"{repos[name].folder}/").decode(errors="replace").split("\n")[:-1]:
            say((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))


def _show_result(result: RewindResult) -> None:
    for one in result.differences:
        say(("not restored exactly: ", "yellow"), f"{one.repo}/{one.path}: {one.reason}")
    say("Rewound. The agents are told at their next turn, and `poly rewind --undo` undoes this.")
