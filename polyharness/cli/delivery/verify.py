"""`poly verify`, and its verdicts and experiments as text."""

import re
from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.options import AsJson, Repos, SessionRef
from polyharness.cli.output import ExitCode, Piece, emit, say, table
from polyharness.cli.trusting import session_to_run_in
from polyharness.runner.logs import log_tail
from polyharness.session.lookup import find_session
from polyharness.verify import api as operations
from polyharness.verify.api import DryRun
from polyharness.verify.change import describe
from polyharness.verify.report import CAUSED_BY_THE_SESSION, Experiment, RepoVerdict, Verification
from polyharness.verify.status import verdict_label

commands = typer.Typer()

Downstream = Annotated[bool, typer.Option("--downstream", help="Also test indexed consumers outside the session.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Test this many repos at once.")]
_FAILURES_SHOWN = 8
_THROWAWAY_FOLDER = re.compile(r"/.*/(stand|kept)-[0-9a-f]+/repos/")


@commands.command()
def verify(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- TEST_ARGS]", help="Added to each test command.")
    ] = None,
    repos: Repos = None,
    downstream: Downstream = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be linked and run.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Leave each experiment's checkouts as they ran.")] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Install and test everything afresh.")] = False,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="REPO=STATE", help="Run one experiment, with this repo at base, head or released."),
    ] = None,
    jobs: Jobs = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Test every repo against its upstreams as they are now, and find by experiment who has to fix a failure."""
    if at and dry_run:
        raise UsageError("--at runs an experiment, and --dry-run runs none.", hint="Leave one of them out.")
    local = find_session(Home.from_environment(), session) if dry_run else session_to_run_in(session)
    options = operations.VerifyOptions(repos or (), downstream, keep, not no_cache, arguments or (), jobs)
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
    raise typer.Exit(ExitCode.DONE if result.state == "passed" else ExitCode.FAILED)


def show_verification(result: Verification) -> None:
    show_verdicts(result.repos)
    if any(repo.verdict in CAUSED_BY_THE_SESSION for repo in result.repos):
        say("\n`poly fix` sends each failure to the agent of the repo that owns it.")


def show_verdicts(repos: list[RepoVerdict]) -> None:
    for repo in repos:
        is_settled = repo.verdict == "pass" and not repo.owners and repo.breaks_base is not None
        if not is_settled or any(one.path for one in repo.experiments):
            _show_details(repo)
    table(["repo", "verdict", "who fixes it", "linked to"], map(_row, repos))
    if any(verdict_label(repo.verdict, repo.breaks_base) != repo.verdict for repo in repos):
        say(("\nbreaks_base: without its own change, that repo would fail with its upstreams' changes.", "dim"))


def show_dry_run(plan: DryRun) -> None:
    rows = (
        [
            repo.repo,
            "yes" if repo.changed else "no",
            ", ".join(repo.upstreams) or "-",
            str(len(repo.experiments)),
            "; ".join(repo.commands) or ("none found", "yellow"),
        ]
        for repo in plan.repos
    )
    table(["repo", "changed", "would link", "runs if green", "test command"], rows)


def show_experiment(experiment: Experiment) -> None:
    if experiment.log:
        say(experiment.log.read_text(errors="replace"))
    say(f"{describe(experiment.states)}: ", _result(experiment))
    _show_proofs(experiment)
    if experiment.error:
        say("  ", experiment.error.message, " ", experiment.error.hint or "")
    if experiment.path:
        _field("kept in", str(experiment.path))


def _show_details(repo: RepoVerdict) -> None:
    say((f"{repo.repo}: ", "bold"), _verdict(repo))
    say("  ", repo.reason)
    for test in repo.new_failures[:_FAILURES_SHOWN]:
        say(("    ✗ ", "red"), test)
    if len(repo.new_failures) > _FAILURES_SHOWN:
        say((f"    and {len(repo.new_failures) - _FAILURES_SHOWN} more", "dim"))
    if repo.breaks_base is None:
        say("  Whether the upstreams break its base is not known.")
    rows = ([one.name, describe(one.states), _result(one), str(one.path or "")] for one in repo.experiments)
    table([], rows, indent="  ")
    if telling := next((one for one in repo.experiments if not one.passed), None):
        _show_evidence(telling)
    if repo.hint:
        _field("hint", repo.hint)
    say()


def _show_evidence(experiment: Experiment) -> None:
    if experiment.log and not experiment.failures and all(proof.proven for proof in experiment.link_proof):
        for line in log_tail(experiment.log, lines=10).replace(f"{experiment.log.parent}/repos/", "…/").splitlines():
            say((f"  | {line}", "dim"))
    _show_proofs(experiment)
    if experiment.log:
        _field("log", str(experiment.log))
        _field("reproduce", experiment.reproduce)


def _show_proofs(experiment: Experiment) -> None:
    for proof in experiment.link_proof:
        evidence = _THROWAWAY_FOLDER.sub("…/", proof.evidence)
        _field("link" if proof.proven else "no link", f"{proof.package}: {evidence}")


def _field(name: str, text: str) -> None:
    say((f"  {name}: ", "cyan"), text)


def _row(repo: RepoVerdict) -> list[Piece]:
    not_ours = "not this session" if repo.verdict in ("upstream_drift", "already_broken") else "-"
    name = repo.repo if repo.in_session else f"{repo.repo} (outside)"
    return [name, _verdict(repo), ", ".join(repo.owners) or (not_ours, "dim"), (", ".join(repo.upstreams), "dim")]


def _verdict(repo: RepoVerdict) -> Piece:
    is_green = repo.verdict == "pass" and not repo.owners
    style = "green" if is_green else "bold red" if repo.verdict in CAUSED_BY_THE_SESSION else "yellow"
    return verdict_label(repo.verdict, repo.breaks_base), style


def _result(experiment: Experiment) -> Piece:
    cached = " (cached)" if experiment.cached else ""
    if experiment.passed is None:
        return "shows nothing", "yellow"
    if experiment.passed:
        return f"passed{cached}", "green"
    return (plural(len(experiment.failures), "failure") if experiment.failures else "failed") + cached, "red"
