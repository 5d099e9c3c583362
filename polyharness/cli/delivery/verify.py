"""`poly verify`."""

from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.delivery.verdict_text import show_dry_run, show_experiment, show_verification
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import ExitCode, emit
from polyharness.cli.trusting import session_to_run_in
from polyharness.verify import api as operations

commands = typer.Typer()

Downstream = Annotated[bool, typer.Option("--downstream", help="Also test indexed consumers outside the session.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Test this many repos at once.")]
On = Annotated[
    str | None, typer.Option("--on", metavar="URL", help="Test on the workers of the Dask scheduler at this address.")
]


@commands.command()
def verify(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- TEST_ARGS]", help="Arguments to add to each test command.")
    ] = None,
    repos: Annotated[
        list[str] | None, typer.Option("--repo", "-r", metavar="REPO", help="Test only this repo.")
    ] = None,
    downstream: Downstream = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be linked and run, and run nothing.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the temporary checkouts that the tests ran in.")] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Install and test everything from scratch.")] = False,
    accept_known: Annotated[
        bool,
        typer.Option("--accept-known", help="For this session, accept failures that also occur without its changes."),
    ] = False,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REPO=STATE",
            help="Run the tests once, with this repo at `base` (before the session), `head` (now) or `released`.",
        ),
    ] = None,
    jobs: Jobs = None,
    on: On = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Test every repo against the session's changes, and find out which repo has to fix each failure."""
    if at and dry_run:
        raise UsageError("--at and --dry-run cannot be used together.", hint="Leave one of them out.")
    if accept_known and (at or dry_run):
        raise UsageError(
            "--accept-known cannot be used with --at or --dry-run.",
            hint="Run `poly verify --accept-known` without them.",
        )
    if at and on is not None:
        raise UsageError("--at runs only on this machine.", hint="Leave out --on.")
    local = meant_session(session) if dry_run else session_to_run_in(session)
    options = operations.VerifyOptions(
        repos or (), downstream, keep, not no_cache, arguments or (), jobs, accept_known, on=on
    )
    if dry_run:
        with terminal.progress():
            plan = operations.plan_verification(local, options)
        emit(plan, as_json, show_dry_run)
        return
    if at:
        states = {repo: state for repo, _, state in (text.partition("=") for text in at)}
        with terminal.progress():
            experiment = operations.run_experiment(local, states, options)
        emit(experiment, as_json, show_experiment)
        raise typer.Exit(ExitCode.DONE if experiment.passed else ExitCode.FAILED)
    with terminal.progress():
        result = operations.verify(local, options)
    emit(result, as_json, show_verification)
    if result.state == "failed" and not as_json:
        from polyharness.cli.delivery.advice import show_lessons
        from polyharness.delivery.lessons import failed_logs

        show_lessons(local, failed_logs(result.repos))
    raise typer.Exit(ExitCode.DONE if result.state == "passed" else ExitCode.FAILED)
