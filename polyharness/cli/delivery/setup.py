"""`poly setup`, `link` and `unlink`, and installing for the other commands."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import typer

from polyharness.base.interrupts import Interrupted
from polyharness.base.text import listed
from polyharness.cli import terminal
from polyharness.cli.options import AsJson, Repos, SessionRef
from polyharness.cli.output import ExitCode, Piece, emit, say, table
from polyharness.cli.trusting import ask_on_terminal, session_to_run_in
from polyharness.lifecycle import installing
from polyharness.lifecycle.installing import ToInstall
from polyharness.linking.api import RepoSetup, SetupResult, set_links, set_up
from polyharness.runner.logs import log_tail
from polyharness.session.local import LocalSession, short_id

commands = typer.Typer()


@commands.command()
def setup(repos: Repos = None, session: SessionRef = None, as_json: AsJson = False) -> None:
    """Install each repo's dependencies again, linked to the session's other repos."""
    _run(session, as_json, lambda local: set_up(local, repos or None, by_request=bool(repos)))


@commands.command()
def link(repos: Repos = None, session: SessionRef = None, as_json: AsJson = False) -> None:
    """Make each repo use the session's copies of its dependencies. Links are never committed."""
    _run(session, as_json, lambda local: set_links(local, repos or None, linked=True, by_request=bool(repos)))


@commands.command()
def unlink(repos: Repos = None, session: SessionRef = None, as_json: AsJson = False) -> None:
    """Make each repo use the released versions of its dependencies, until `poly link`."""
    _run(session, as_json, lambda local: set_links(local, repos or None, linked=False, by_request=bool(repos)))


def _show_problems(repos: Sequence[RepoSetup], *, stderr: bool) -> None:
    """Each failed install with the end of its log, and each link that did not take."""
    for repo in repos:
        if repo.error and repo.state == "failed":
            say((f"{repo.repo} is not set up: ", "bold red"), repo.error.message, stderr=stderr)
            for line in log_tail(repo.log, lines=10).splitlines() if repo.log else ():
                say((f"  | {line}", "dim"), stderr=stderr)
            if repo.log:
                say(("  log: ", "cyan"), str(repo.log), stderr=stderr)
            say(("  hint: ", "cyan"), f"{repo.error.hint or ''} Then run `poly setup`.".lstrip(), stderr=stderr)
        for evidence, packages in repo.unlinked().items():
            say((f"{repo.repo} is not linked to {listed(packages)}: ", "yellow"), evidence, stderr=stderr)
        if repo.log and repo.unlinked():
            say(("  log: ", "cyan"), str(repo.log), stderr=stderr)


def _run(session: str | None, as_json: bool, work: Callable[[LocalSession], SetupResult]) -> None:
    local = session_to_run_in(session)
    with terminal.progress():
        result = work(local)
    emit(result, as_json, _show)
    if not result.succeeded:
        raise typer.Exit(ExitCode.FAILED)


def _show(result: SetupResult) -> None:
    nothing = "Nothing to do: no repo in this session uses a package of another."
    table(["repo", "state", "linked to"], map(_row, result.repos), empty=nothing)
    _show_problems(result.repos, stderr=False)


def _row(repo: RepoSetup) -> list[Piece]:
    linked = sorted({link.package for link in repo.links if link.proven})
    style = {"ready": "green", "failed": "red", "skipped": "dim"}[repo.state]
    if repo.state == "skipped" and repo.error:
        return [repo.repo, (repo.state, style), (f"({repo.error.message} {repo.error.hint})", "dim")]
    return [repo.repo, (repo.state, style), ", ".join(linked) if len(linked) < 6 else listed(linked, 4)]


def install(local: LocalSession, wanted: ToInstall, *, trust: bool = False) -> None:
    """`trust` agrees to the foreign repos, and not to someone else's work in the session."""
    wanted = replace(wanted, foreign=()) if trust else wanted
    try:
        with terminal.progress():
            outcome = installing.install(local, wanted, ask_on_terminal)
    except KeyboardInterrupt:  # To run `poly new` again would open a second session.
        raise Interrupted(
            f"The session is open. Finish the install with `poly setup -s {short_id(local.id)}`."
        ) from None
    if outcome.refusal:
        say(("note: ", "yellow"), outcome.refusal, stderr=True)
    _show_problems(outcome.repos, stderr=True)
