"""`poly land` and `poly revert`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.text import listed, plural, shorten
from polyharness.cli import terminal
from polyharness.cli.agents.conversation import with_picker
from polyharness.cli.agents.prompting import AgentName, Approval
from polyharness.cli.agents.streaming import TerminalAudience
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, NoSetup, SessionRef, Trust, Yes
from polyharness.cli.output import ExitCode, Piece, emit, say, section, table
from polyharness.cli.trusting import session_to_run_in
from polyharness.session.local import LocalSession, short_id

if TYPE_CHECKING:
    from polyharness.delivery.landing.model import Landing, LandOptions, RepoLanding
    from polyharness.delivery.landing.revert import Reverting

_STYLES = {"ready": "green", "merged": "green", "reverted": "green", "pending": "yellow", "failed": "red"}
_EXIT_CODES = {"failed": ExitCode.FAILED, "pending": ExitCode.PENDING}

commands = typer.Typer()


@commands.command()
def land(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REPO",
            help="Land this repo even though its checks have not passed. This is recorded in the session's log.",
        ),
    ] = None,
    allow_cycle: Annotated[
        bool,
        typer.Option(
            "--allow-cycle",
            help="Land repos in one wave if they depend on each other, or if no order of deployment is safe.",
        ),
    ] = False,
    released: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REPO=VERSION",
            help="Name the released version that contains this repo's change. In a monorepo, REPO can be a package.",
        ),
    ] = None,
    release_again: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REPO", help="Run this repo's release command again, after it was interrupted and released nothing."
        ),
    ] = None,
    timeout: Annotated[
        int,
        typer.Option(
            metavar="SECONDS", min=0, max=10**7, help="How long to wait for a release, a check or a merge queue."
        ),
    ] = 1800,
    resolve: Annotated[
        bool, typer.Option("--resolve", help="Have each repo's agent resolve its merge conflicts with the base branch.")
    ] = False,
    agent: AgentName = None,
    approve: Approval = None,
    session: SessionRef = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Merge and release in dependency order, updating each consumer to the new releases.

    Exits with 0 if everything landed, 1 if something failed, and 8 while it waits.
    """
    from polyharness.delivery.landing import api as operation

    local = session_to_run_in(session, to=None if dry_run else "Land")
    options = operation.LandOptions(
        accept or [], allow_cycle, dict(map(_repo_and_version, released or [])), timeout, release_again or []
    )
    result, tried = _plan_and_land(local, options, dry_run=dry_run, yes=yes), set[str]()
    while not dry_run and (conflicting := {one.repo for one in result.repos if one.conflicts}) - tried:
        tried |= conflicting
        if not (
            resolve
            or (
                not yes
                and terminal.agrees(f"Ask an agent to resolve the conflicts in {', '.join(sorted(conflicting))}?")
            )
        ):
            break
        left = _resolve(local, result, agent, approve)
        result = left or _plan_and_land(local, options, dry_run=False, yes=yes)
    command = ["poly", "land", *(["-s", session] if session else ())]
    emit(result, as_json, _show_plan if result.state == "ready" else lambda shown: _show_landing(shown, command))
    if not (as_json or dry_run):
        _show_rest_of_rollout(local)
    raise typer.Exit(_EXIT_CODES.get(result.state, ExitCode.DONE))


@commands.command()
def revert(
    name: Annotated[str | None, typer.Option(help="The new session's name.")] = None,
    no_setup: NoSetup = False,
    trust: Trust = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Start a session that undoes what this one landed, in reverse order."""
    from polyharness.cli.delivery.setup import install
    from polyharness.delivery.landing import revert as operation
    from polyharness.lifecycle.view import view_session

    local = meant_session(session, to="Revert")
    with terminal.progress():
        result = operation.revert(local, name=name)
    opened, has_conflicts = result.opened, any(one.conflicts for one in result.repos)
    if not (no_setup or has_conflicts):
        install(opened.session, opened.to_install, trust=trust)
    document = vars(view_session(opened.session)) | {"reverts": local.id, "waves": result.waves, "undone": result.repos}
    emit(document, as_json, lambda _: _show_reverting(result))
    raise typer.Exit(ExitCode.FAILED if has_conflicts else ExitCode.DONE)


def _plan_and_land(local: LocalSession, options: "LandOptions", *, dry_run: bool, yes: bool) -> "Landing":
    from polyharness.delivery.landing import api as operation

    with terminal.progress():
        plan = operation.plan_landing(local, options)
    if dry_run or plan.state not in ("ready", "landed"):
        return plan
    if plan.state == "ready":
        _show_plan(plan, stderr=True)
        count = plural(sum(one.state == "ready" for one in plan.repos), "repo")
        terminal.confirm(f"Land {count}? Merges and releases cannot be undone.", given=yes)
    with terminal.progress():
        return operation.land(local, options, agreed=plan)


def _resolve(local: LocalSession, stopped: "Landing", agent: str | None, approve: Approval) -> "Landing | None":
    from polyharness.delivery.landing.resolving import resolve_conflicts

    with TerminalAudience(local, stderr=True) as audience:
        left = with_picker(
            local, lambda: resolve_conflicts(local, stopped, agent=agent, approve=approve, audience=audience)
        )
    if left is None:
        say("Resolved and pushed. `git show --remerge-diff` in the checkout shows how.", stderr=True)
    return left


def _repo_and_version(text: str) -> tuple[str, str]:
    repo, _, version = text.rpartition("=")
    if not (repo and version):
        raise UsageError(f"{text!r} is not REPO=VERSION.", hint="For example: --released ui=2.0.0.")
    return repo, version


def _show_plan(plan: "Landing", *, stderr: bool = False) -> None:
    by_name = {one.repo: one for one in plan.repos}
    for number, wave in enumerate(plan.waves, start=1):
        say((f"Wave {number}", "bold"), stderr=stderr)
        for one in map(by_name.__getitem__, wave):
            accepted = "  accepted even if checks fail" if one.accepted else ""
            say("  ", (one.repo, "bold"), "  ", (_place(one), "dim"), (accepted, "yellow"), stderr=stderr)
            if one.reason:
                say((f"    skipped: {one.reason}", "yellow"), stderr=stderr)
                continue
            if one.rules and (rules := one.rules.describe()):
                say((f"    ({rules})", "dim"), stderr=stderr)
            for step in one.steps or ["already merged" if one.merge_sha else "nothing to do"]:
                say(f"    {step}", stderr=stderr)
    for cycle in plan.cycles:
        say((f"{' and '.join(cycle)} depend on each other, and land as one wave.", "yellow"), stderr=stderr)


def _place(one: "RepoLanding") -> str:
    return f"{one.pr.url or one.pr.branch} at {(one.head_sha or '')[:10]}" if one.pr else ""


def _show_landing(landing: "Landing", command: list[str]) -> None:
    waves = {name: str(number) for number, wave in enumerate(landing.waves, start=1) for name in wave}
    rows: list[list[Piece]] = [
        [
            waves[one.repo],
            one.repo,
            ("blocked" if landing.overrides and one.state == "failed" else one.state, _STYLES.get(one.state, "")),
            (one.merge_sha or "-")[:10],
            ", ".join(one.releases) or "-",
            (one.pr.url or f"branch {one.pr.branch}") if one.pr else "-",
        ]
        for one in landing.repos
    ]
    table(["wave", "repo", "state", "merge", "release", "pull request"], rows)
    for one in landing.repos:
        if one.reason:
            say()
            say((f"{one.repo}: ", "bold"), one.reason)
            if one.rules and (rules := one.rules.describe()):
                say((f"  ({rules})", "dim"))
            if one.next_step:
                say((f"  {one.next_step}", "cyan"))
    merged = [one.repo for one in landing.repos if one.merge_sha]
    say()
    if landing.state == "landed":
        say((f"Landed {plural(len(merged), 'repo')}.", "bold green"))
    else:
        so_far = f"Landed so far: {shorten(', '.join(merged), 200)}." if merged else "Nothing has landed."
        say(("Stopped. ", f"bold {_STYLES[landing.state]}"), so_far)
    if landing.overrides:
        say("To land in spite of all this: ", (shlex.join([*command, *landing.overrides]), "cyan"))


def _show_rest_of_rollout(local: LocalSession) -> None:
    """After a security fix, "Landed" must not pass for "the old version is gone"."""
    from polyharness.session.rollout import Rollout

    if not (rollout := Rollout.of(local.state())):
        return
    if bump := rollout.recipe.bump:
        rows = [[one.name, ", ".join(one.still_locked)] for one in rollout.having("merged") if one.still_locked]
        section(f"These still lock an older {bump.package}", rows, style="bold yellow")
    if left := [one.name for one in rollout.targets.values() if one.state not in ("merged", "unchanged", "removed")]:
        say((f"\nThe rollout has not landed in {plural(len(left), 'repo')}: ", "bold yellow"), listed(left, 10))


def _show_reverting(result: "Reverting") -> None:
    local = result.opened.session
    say(("Opened ", "bold"), f"{local.state().name} in {local.workspace}. It lands in this order:")
    rows: list[list[Piece]] = [
        [one.repo, one.merge_sha[:10], (one.state, _STYLES.get(one.state, "yellow")), ", ".join(one.conflicts)]
        for one in result.repos
    ]
    table([], rows, indent="  ")
    first = (
        "resolve the conflicts (`git status` there says how), then "
        if any(one.conflicts for one in result.repos)
        else ""
    )
    steps = ", ".join(f"poly {command} -s {short_id(local.id)}" for command in ("verify", "pr", "land"))
    say(("Next: ", "dim"), first, steps)
