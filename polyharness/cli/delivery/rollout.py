"""`poly rollout`."""

import json
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ByteSize, TypeAdapter, ValidationError

from polyharness.agents.cost import parse_budget
from polyharness.agents.permissions import Approve
from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.progress import sent_to
from polyharness.base.text import decode, list_entries, plural
from polyharness.cli import terminal
from polyharness.cli.agents.adapter_offer import require_agent
from polyharness.cli.agents.prompting import AgentName, Approval, Budget, Model
from polyharness.cli.agents.streaming import BetweenTurns, TerminalAudience
from polyharness.cli.choosing import meant_session
from polyharness.cli.delivery.rollout_text import in_session, show_plan, show_rollout
from polyharness.cli.options import AsJson, Repos, SessionRef
from polyharness.cli.output import ExitCode, emit, say
from polyharness.cli.trusting import offer_trust
from polyharness.cluster.client import check_address
from polyharness.delivery.rollout import starting, steering
from polyharness.delivery.rollout.running import advance
from polyharness.delivery.rollout.table import RolloutTable
from polyharness.delivery.rollout.watching import WatchOptions, watch_rollout
from polyharness.repos.questions import list_repos
from polyharness.session.events.rollout import RolloutSet
from polyharness.session.local import LocalSession, short_id

_EXIT_CODES = {"done": ExitCode.DONE, "failed": ExitCode.FAILED, "pending": ExitCode.PENDING}
_WHICH, _LIMITS, _GOING_ON = "Which repos", "Limits (saved with the rollout)", "Continuing a rollout"

commands = typer.Typer()


def _option(name: str, metavar: str | None, help: str, panel: str | None = None, least: int | None = None) -> object:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, min=least)


@commands.command()
def rollout(
    package: Annotated[
        str | None,
        typer.Argument(metavar="[PKG@VERSION]", help="Update every repo that uses an older version of this package."),
    ] = None,
    script: Annotated[str | None, _option("--script", "CMD", "Run this shell command in each repo.")] = None,
    prompt: Annotated[str | None, _option("--prompt", "TEXT", "Send this prompt to each repo's agent.")] = None,
    ecosystem: Annotated[
        str | None, _option("--ecosystem", "E", "The package's ecosystem, if several have a package with that name.")
    ] = None,
    raise_floor: Annotated[
        bool, _option("--raise-floor", None, "Raise the lower bound of every range to this version, even in libraries.")
    ] = False,
    name: Annotated[str | None, _option("--name", None, "The session's name.")] = None,
    intent: Annotated[
        str | None, _option("--intent", "TEXT", "The description for the commits and pull requests.")
    ] = None,
    dry_run: Annotated[bool, _option("--dry-run", None, "List the repos, and change nothing.")] = False,
    repos: Repos = None,
    consumes: Annotated[
        str | None, _option("--consumes", "PKG", "Select the repos whose manifests declare this package.", _WHICH)
    ] = None,
    downstream_of: Annotated[
        str | None, _option("--downstream-of", "REPO", "Select the repos that depend on this repo.", _WHICH)
    ] = None,
    listed: Annotated[
        str | None,
        _option(
            "--from",
            "FILE",
            "Read the repos from a file (one per line, or the output of `poly repos --json`), or from stdin with -.",
            _WHICH,
        ),
    ] = None,
    everywhere: Annotated[bool, _option("--all", None, "Select every indexed repo.", _WHICH)] = False,
    first: Annotated[
        list[str] | None,
        _option(
            "--canary",
            "REPO",
            "Use this repo as a canary: one that is changed first, for your approval. Can be repeated.",
            _WHICH,
        ),
    ] = None,
    canaries: Annotated[
        int | None, _option("--canaries", "N", "How many repos to change first, for your approval.", _LIMITS, 0)
    ] = None,
    max_agents: Annotated[
        int | None, _option("--max-agents", "N", "How many agents may run at once.", _LIMITS, 1)
    ] = None,
    max_open: Annotated[
        int | None, _option("--max-open", "N", "How many pull requests may be open at once.", _LIMITS, 1)
    ] = None,
    max_disk: Annotated[
        str | None, _option("--max-disk", "SIZE", "How much disk space the checkouts may use, such as 5GB.", _LIMITS)
    ] = None,
    budget: Budget = None,
    test: Annotated[bool | None, _option("--test/--no-test", None, "Test each repo here, or leave it to CI.")] = None,
    draft: Annotated[
        bool | None,
        _option("--draft/--ready", None, "Open pull requests as drafts (the default), or as ready for review."),
    ] = None,
    on: Annotated[
        str | None, _option("--on", "URL", "Change and test the repos on the workers of this Dask scheduler.")
    ] = None,
    agent: AgentName = None,
    model: Model = None,
    approve: Approval = None,
    status: Annotated[
        bool, _option("--status", None, "Show the state of each repo, and change nothing.", _GOING_ON)
    ] = False,
    approved: Annotated[
        bool, _option("--approve-canaries", None, "Push the canaries, and start the other repos.", _GOING_ON)
    ] = False,
    retry: Annotated[list[str] | None, _option("--retry", "REPO", "Try this failed repo again.", _GOING_ON)] = None,
    retry_failed: Annotated[bool, _option("--retry-failed", None, "Retry every failed repo.", _GOING_ON)] = False,
    accept_fix: Annotated[
        list[str] | None,
        _option(
            "--accept-fix",
            "REPO",
            "Accept this repo's fix, which was held for your review, so that it can be pushed.",
            _GOING_ON,
        ),
    ] = None,
    accept_fixes: Annotated[
        bool, _option("--accept-fixes", None, "Accept every fix that was held for your review.", _GOING_ON)
    ] = False,
    watch: Annotated[
        bool,
        _option(
            "--watch",
            None,
            "Keep running until the rollout is done, updating and repairing its pull requests.",
            _GOING_ON,
        ),
    ] = False,
    merge: Annotated[
        bool, _option("--merge", None, "With --watch, merge each pull request whose checks pass.", _GOING_ON)
    ] = False,
    timeout: Annotated[
        float | None, _option("--timeout", "SECONDS", "With --watch, stop after this long.", _GOING_ON, 0)
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Approve the canaries without reviewing them, if none has failed.")
    ] = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Apply a version update, a script or a prompt to many repos, trying a few first. With -s, continue a rollout.

    Exits with 0 once every repo that needs the change has a pull request (with --watch, a merged one), 1 if a repo
    failed, and 8 while work is pending.
    """
    home = Home.from_environment()
    if canaries is None and first:
        canaries = len(set(first))
    settings = RolloutSet(
        canaries=canaries, max_agents=max_agents, max_open=max_open, max_disk=_bytes(max_disk), test=test, draft=draft
    )
    decides = retry or retry_failed or accept_fix or accept_fixes
    watching = _watching(watch, merge, timeout)
    if status and (settings.settings or approved or decides or watch or script or budget or agent or model or on):
        raise UsageError(
            "--status can be combined only with -s and --json.", hint="Remove --status or the other options."
        )
    _check_first(home, budget, agent, on)
    selected = _selection(home, repos, consumes, downstream_of, listed, everywhere)
    request = starting.RolloutRequest(package, script, prompt, selected, first or (), ecosystem, raise_floor)
    if session is None and (package, script, prompt) != (None, None, None):
        if status or decides:
            message = "--status, --retry and --accept-fix work only on a rollout that has already started."
            raise UsageError(message, hint="Name that rollout with -s, and leave out the package, script or prompt.")
        local = _start(home, request, name, intent, dry_run, as_json)
    elif request != starting.RolloutRequest(script=script) or name or intent or dry_run:
        hint = "Give PKG@VERSION, --script or --prompt to start a rollout, or -s ID to continue one."
        raise UsageError(
            "The change and its repos can be chosen only when a rollout starts, so not with -s.", hint=hint
        )
    else:
        local = _find(session, only_looks=status)
    if status:
        _finish(steering.required_table(local), as_json)
    offer_trust(local)
    starting.adjust(local, settings, script=script, budget=budget, agent=agent, model=model)
    _offer_index(local)
    for decide, named, for_all in (
        (steering.retry, retry, retry_failed),
        (steering.accept_fixes, accept_fix, accept_fixes),
    ):
        if named or for_all:
            decide(local, [] if for_all else named or [])
    if approved:
        steering.approve_canaries(local)
    table = _advance(local, approve, watching, on)
    if _may_go_on(table, yes):
        steering.approve_canaries(local)
        table = _advance(local, approve, watching, on)
    _finish(table, as_json)


def _check_first(home: Home, budget: str | None, agent: str | None, on: str | None) -> None:
    """So that a slip leaves no session behind."""
    if budget is not None:
        parse_budget(budget)
    if agent:
        require_agent(home, agent)
    if on is not None:
        check_address(on)


def _watching(watch: bool, merge: bool, timeout: float | None) -> WatchOptions | None:
    if not watch and (merge or timeout is not None):
        raise UsageError(
            "--merge and --timeout work only with --watch.", hint="Add --watch, or merge once with `poly land`."
        )
    return WatchOptions(merge, timeout) if watch else None


def _find(session: str | None, *, only_looks: bool) -> LocalSession:
    try:
        return meant_session(session, to=None if only_looks else "Continue")
    except UsageError as error:
        hint = "Start one with `poly rollout PKG@VERSION`, or continue one with `-s ID`."
        raise UsageError("There is nothing to roll out.", hint=hint) from error


def _start(
    home: Home, request: starting.RolloutRequest, name: str | None, intent: str | None, dry_run: bool, as_json: bool
) -> LocalSession:
    with terminal.progress():
        plan = starting.plan_rollout(home, request)
        local = None if dry_run else starting.start_rollout(home, plan, name=name, intent=intent)
    if local is None:
        document = {
            "state": "dry_run" if dry_run else "done",
            "bump": plan.bump,
            "repos": [{"repo": repo, "state": "queued"} for repo in plan.repos],
            "left_out": plan.left_out,
            "out_of_reach": plan.out_of_reach,
        }
        emit(document, as_json, lambda _: show_plan(plan))
        raise typer.Exit
    return local


def _offer_index(local: LocalSession) -> None:
    """Without a yes those repos stay queued, and the rollout says why."""
    if not (terminal.is_interactive() and (urls := steering.unindexed_urls(local))):
        return
    from polyharness.indexing.api import index

    say("These repos of the rollout are not indexed on this machine:", stderr=True)
    for url in urls:
        say("  ", url, stderr=True)
    if terminal.agrees("Index them as your own, so that their installs and tests can run here?"):
        with terminal.progress():
            failed = index(local.home, urls).failed
        for failure in failed:
            say((failure.reason, "yellow"), stderr=True)


def _advance(
    local: LocalSession, approve: Approve | None, watching: WatchOptions | None, on: str | None
) -> RolloutTable:
    with TerminalAudience(local, stderr=True) as audience, sent_to(BetweenTurns(audience, counting=True)):
        if watching:
            watching = replace(watching, tell=partial(_tell, local))
            return watch_rollout(local, watching, approve=approve, audience=audience, on=on)
        return advance(local, approve=approve, audience=audience, on=on)


def _tell(local: LocalSession, news: str) -> None:
    say((time.strftime("%a %H:%M  "), "dim"), in_session(news, short_id(local.id)), stderr=True)


def _may_go_on(table: RolloutTable, yes: bool) -> bool:
    if not (table.waiting and table.waiting.on == "approval") or table.state == "failed":
        return False
    if yes or not terminal.is_interactive():
        return yes
    show_rollout(table, next_step=False)
    return terminal.agrees(f"Push these, and continue with {plural(table.counts.get('queued', 0), 'more repo')}?")


def _finish(table: RolloutTable, as_json: bool) -> None:
    emit(table, as_json, show_rollout)
    raise typer.Exit(_EXIT_CODES[table.state])


def _bytes(text: str | None) -> int | None:
    if text is None:
        return None
    try:
        size = TypeAdapter(ByteSize).validate_python(text)
    except (ValidationError, OverflowError):
        size = ByteSize(0)
    if size <= 0:
        raise UsageError(f"{text!r} is not a size.", hint="For example: --max-disk 5GB.")
    return int(size)


def _selection(
    home: Home, named: list[str] | None, consumes: str | None, upstream: str | None, file: str | None, everywhere: bool
) -> list[str] | None:
    """The repos that are named or listed, and those that pass both filters. None if nothing selects."""
    filtered = list_repos(home, consumes=consumes, direct=True) if consumes else None
    if upstream or (everywhere and filtered is None):
        reached = list_repos(home, downstream_of=upstream)
        filtered = [repo for repo in reached if filtered is None or repo in filtered]
    if named is None and file is None and filtered is None:
        return None
    return [*(named or ()), *(_listed(file) if file else ()), *(repo.name for repo in filtered or ())]


def _listed(file: str) -> list[str]:
    text = decode(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
    if not text.lstrip().startswith("{"):
        return list_entries(text)
    try:
        return [str(repo["name"]) for repo in json.loads(text)["repos"]]
    except (ValueError, LookupError, TypeError):
        raise UsageError(
            f"{file} lists no repos.", hint="Give one name per line, or the output of `poly repos --json`."
        ) from None
