"""`poly pr` and `poly ci`."""

import os
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base import progress
from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.delivery.downstream import downstream
from polyharness.cli.options import AsJson, Repos, SessionRef, Yes
from polyharness.cli.output import ExitCode, Piece, emit, say, table
from polyharness.delivery.ci.vector import RepoResult, State, Vector
from polyharness.delivery.pulls.options import PullOptions

if TYPE_CHECKING:
    from polyharness.delivery.ci.depends_on import DependsOnRun
    from polyharness.delivery.pulls.api import Outgoing, Proposed

_STYLES: dict[State, str] = {
    "passed": "green",
    "failed": "red",
    "pending": "yellow",
    "waiting_on_upstream": "cyan",
    "no_checks": "yellow",
}
_MOST_LISTED = 20

commands = typer.Typer()
ci_commands = typer.Typer(invoke_without_command=True)
commands.add_typer(ci_commands, name="ci")
ci_commands.command()(downstream)


def exit_code(vector: Vector) -> ExitCode:
    return {"passed": ExitCode.DONE, "failed": ExitCode.FAILED}.get(vector.state, ExitCode.PENDING)


def show_vector(vector: Vector) -> None:
    if not vector.repos:
        say("No repo has changed, so there is nothing to check.")
        return
    table(["repo", "state", "checks", "pull request"], map(_row, vector.repos))
    for result in vector.repos:
        if result.state == "failed":
            _show_failures(result)
        elif result.gate and result.gate.state == "failed":
            say()
            say((f"{result.repo} may not merge. ", "bold red"), f"{result.gate.summary}. `poly verify` shows which.")
    _show_rules(vector)
    _show_reasons(vector)
    say()
    say(("Result: ", "bold"), (vector.state, f"bold {_STYLES[vector.state]}"))


def tally(vector: Vector) -> str:
    counts = Counter(result.state for result in vector.repos)
    return ", ".join(f"{count} {state}" for state, count in counts.items())


def _row(result: RepoResult) -> list[Piece]:
    counted = [check for check in result.checks if check.state != "skipped"]
    passed = sum(check.state == "passed" for check in counted)
    pull = result.pr
    place = (pull.url or f"branch {pull.branch}") + (" (draft)" if pull.draft else "") if pull else "-"
    return [result.repo, (result.state, _STYLES[result.state]), f"{passed}/{len(counted)}" if counted else "-", place]


def _show_reasons(vector: Vector) -> None:
    """Under the table, where they have room, and once for all the repos that share one."""
    alike: dict[tuple[State, str, str | None], list[str]] = {}
    for result in vector.repos:
        if result.reason:
            alike.setdefault((result.state, result.reason, result.next_step), []).append(result.repo)
    if alike:
        say()
    for (state, reason, next_step), repos in alike.items():
        say((f"{', '.join(repos)}: ", _STYLES[state]), reason)
        if next_step:
            say(f"  {next_step}")


def _show_rules(vector: Vector) -> None:
    alike: dict[tuple[tuple[str, bool], ...], list[str]] = {}
    for result in vector.repos:
        if result.rules and (lines := result.rules.lines()):
            alike.setdefault(tuple(lines), []).append(result.repo)
    for shared, repos in alike.items():
        say()
        say((", ".join(repos), "bold"))
        for text, stops in shared:
            say((f"  {text}", "yellow" if stops else ""))


def _show_failures(result: RepoResult) -> None:
    for check in (check for check in result.checks if check.state == "failed"):
        say()
        say((f"{result.repo}: {check.name}", "bold red"), "  ", (check.url or "", "dim"))
        for line in (check.log or check.summary or "").splitlines():
            say(("  | ", "dim"), line)


@commands.command()
def pr(
    repos: Repos = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", help="Commit uncommitted work with this message.")
    ] = None,
    title: Annotated[
        str | None, typer.Option(help="The title of the pull requests. Defaults to one based on the session's intent.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="The branch that new pull requests merge into.")
    ] = None,
    ready: Annotated[bool, typer.Option("--ready", help="Mark the pull requests as ready for review.")] = False,
    reviewers: Annotated[
        list[str] | None, typer.Option("--reviewer", metavar="NAME", help="Ask a user, or ORG/TEAM, to review.")
    ] = None,
    adopt: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Use this existing pull request instead of opening a new one."),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Open a new pull request if the earlier one was closed or merged.")
    ] = False,
    allow_secrets: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-secret",
            metavar="PATH",
            help="Push files that match this path or glob even if they seem to contain a secret.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be sent, and change nothing.")] = False,
    session: SessionRef = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Commit and push each changed repo, and open or update linked draft pull requests."""
    from polyharness.delivery.pulls.api import open_pull_requests, outgoing_work

    local = meant_session(session, to=None if dry_run else "Push")
    options = PullOptions(
        repos=repos or [],
        message=message,
        title=title,
        base=base,
        ready=ready,
        reviewers=[name.strip() for names in reviewers or [] for name in names.split(",") if name.strip()],
        adopt=adopt or [],
        new=new,
        allow_secrets=allow_secrets or [],
    )
    outgoing = outgoing_work(local, options)
    if dry_run:
        emit({"repos": outgoing}, as_json, lambda _: _show_outgoing(outgoing, stderr=False))
        return
    if dirty := [one for one in outgoing if one.uncommitted]:
        _show_outgoing([replace(one, left_out=[]) for one in dirty], stderr=True)  # A notice names those.
        files = plural(sum(len(one.uncommitted) for one in dirty), "file")
        terminal.confirm(f"Commit and push {files} in {plural(len(dirty), 'repo')}?", given=yes or message is not None)
    with terminal.progress():
        proposed = open_pull_requests(local, options)
    emit(proposed, as_json, _show_proposed)
    raise typer.Exit(ExitCode.FAILED if proposed.unsent else ExitCode.DONE)


@ci_commands.callback()
def ci(
    context: typer.Context,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Wait until a check fails or all have finished.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="With --watch, give up after this long.")
    ] = None,
    post: Annotated[
        bool, typer.Option("--post", help="Post the status check poly/gate, which says whether each repo may merge.")
    ] = False,
    rerun: Annotated[bool, typer.Option("--rerun", help="Rerun the failed checks first.")] = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Show the checks and reviews of all the pull requests as one result.

    Exits with 0 if they passed, 1 if one failed, and 8 while they are pending.
    """
    if context.invoked_subcommand:
        return
    if timeout is not None and not watch:
        raise UsageError("--timeout works only with --watch.", hint="Add --watch.")
    from polyharness.delivery.ci.api import Watch, read_ci

    local = meant_session(session)
    with terminal.progress():
        watching = Watch(timeout, lambda vector: progress.step(f"Watching: {tally(vector)}")) if watch else None
        vector = read_ci(local, watch=watching, post=post, rerun=rerun)
    emit(vector, as_json, show_vector)
    if vector.state == "failed" and not as_json:
        from polyharness.cli.delivery.advice import show_lessons

        failed = (check for one in vector.repos for check in one.checks if check.state == "failed")
        show_lessons(local, [check.log or check.summary or "" for check in failed])
    raise typer.Exit(exit_code(vector))


@ci_commands.command("test")
def with_dependencies(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="The command to run. Defaults to the repo's tests."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--pr", metavar="URL", help="The pull request to test. Defaults to the one that this CI job runs for."
        ),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """In a CI job: link the unmerged changes that its Depends-On lines name, and run this repo's tests."""
    from polyharness.delivery.ci.depends_on import pull_of_this_job, run_with_dependencies

    terminal.confirm(
        "This is not a CI job, and linking may edit this checkout's manifests. Run it anyway?",
        given=yes or bool(os.environ.get("CI")),
    )
    # One argument is a line for the shell, as a command in config.toml is.
    line = (command[0] if len(command) == 1 else shlex.join(command)) if command else None
    with terminal.progress():
        url = url or pull_of_this_job()
        result = run_with_dependencies(Home.from_environment(), Path.cwd(), url, line)
    emit(result, as_json, _show_linked_run)
    raise typer.Exit(ExitCode.DONE if result.run.passed else ExitCode.FAILED)


def _show_linked_run(result: "DependsOnRun") -> None:
    run = result.run
    with run.log.open(errors="replace") as log:
        for line in log:
            say(line.rstrip())
    for repo, url in result.depends_on.items():
        say((f"{repo}: ", "bold"), f"{url}", " produces no package that this repo uses" if repo in run.unused else "")
    if run.error:
        raise run.error
    linked = plural(len(result.depends_on) - len(run.unused), "unmerged change")
    say(("Passed", "bold green") if run.passed else ("Failed", "bold red"), f" with {linked} linked.")


def _show_outgoing(outgoing: "list[Outgoing]", *, stderr: bool) -> None:
    if not outgoing:
        say("No repo has changed.", stderr=stderr)
    for one in outgoing:
        say((one.repo, "bold"), f" → {one.url or one.branch}", stderr=stderr)
        for label, lines in (("commit", one.commits), ("uncommitted", one.uncommitted), ("left out", one.left_out)):
            for line in lines[:_MOST_LISTED]:
                say((f"  {label:<12}", "dim"), line, stderr=stderr)
            if len(lines) > _MOST_LISTED:
                say((f"  {label:<12}and {len(lines) - _MOST_LISTED:,} more", "dim"), stderr=stderr)
        if one.for_release:
            say((f"  {'poly adds':<12}", "dim"), one.for_release, stderr=stderr)


def _show_proposed(proposed: "Proposed") -> None:

    acted = [(result.repo, done) for result in proposed.repos if (done := proposed.done.get(result.repo))]
    for repo, done in acted:
        say((f"{repo}: ", "bold"), ", ".join(done))
    if acted:
        say()
    show_vector(proposed)
