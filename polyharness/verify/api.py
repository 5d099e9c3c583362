"""Testing a session's change as a whole, and finding by experiment who is at fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.names import names_meant
from polyharness.ecosystems.base import Choice
from polyharness.ecosystems.projects import ROOT
from polyharness.handoff.trust import require_trust
from polyharness.linking.relations import State
from polyharness.linking.suites import IN_CONFIG, find_suites
from polyharness.session.events import Author
from polyharness.session.events.verification import FailuresAccepted, Verified
from polyharness.session.local import LocalSession, short_id
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.session.state import Session
from polyharness.session.verdicts import accepted_by_repo, digest_of, latest_verdicts
from polyharness.verify.change import Change, RepoUnderTest, States
from polyharness.verify.contracts import judged_by_contracts
from polyharness.verify.failure_logs import remember_logs
from polyharness.verify.pairs import with_compared_pairs
from polyharness.verify.pool import as_verdict, forget_packages, judge_all
from polyharness.verify.report import (
    Experiment,
    RepoVerdict,
    Verification,
    reproducing,
    verification_of,
)
from polyharness.verify.request import Request
from polyharness.verify.status import experiments_folder
from polyharness.verify.subjects import outside_consumers, outside_providers, outside_subjects, session_subjects

_FAILURES_LOGGED = 100


@dataclass(frozen=True)
class VerifyOptions:
    repos: Sequence[str] = ()
    """By default, every repo that is not read-only."""
    downstream: bool = False
    keep: bool = False
    cache: bool = True
    arguments: Sequence[str] = ()
    """For each test command. Such a run may leave tests out, so its verdicts are not recorded."""
    jobs: int | None = None
    accept_known: bool = False
    """Accept, for the session, the failing tests that the control has too."""
    tidy: bool = False
    """Delete each repo's environments once it has its verdict. Its results and logs stay."""
    on: str | None = None
    """The address of a Dask scheduler, whose workers then run the experiments."""


EVERYTHING = VerifyOptions()


@dataclass(frozen=True)
class PlannedChoice:
    project: str
    what: str
    why: str


@dataclass(frozen=True)
class PlannedRepo:
    repo: str
    changed: bool
    upstreams: list[str]
    commands: list[str]
    experiments: list[States]
    """Those of a green run. A failure adds more."""
    choices: list[PlannedChoice]
    """How it would be installed, and each step."""


@dataclass(frozen=True)
class DryRun:
    repos: list[PlannedRepo]
    state: Literal["dry_run"] = "dry_run"


@needs_still_checkouts
def verify(
    local: LocalSession,
    options: VerifyOptions = EVERYTHING,
    *,
    author: Author | None = None,
) -> Verification:
    """A verdict for each repo, upstreams first, uncommitted work included. The checkouts are only read."""
    require_trust(local)
    if options.accept_known and options.arguments:
        raise UsageError("--accept-known needs a run of all the tests.", hint="Leave out what follows `--`.")
    if options.on is not None:
        _check_cluster(options.on, options)
    session = local.state()
    change, names, unreachable = _read_change(local, session, options)
    request = _request(local, session, change, options)
    repos = judge_all(local.home, change, names, request, jobs=options.jobs, on=options.on)
    repos += [as_verdict(name, error) for name, error in unreachable.items()]
    repos = [replace(one, in_session=one.repo in session.repos) for one in repos]
    repos = with_compared_pairs(local, change, judged_by_contracts(local, session, change, repos))
    if options.accept_known:
        _accept(local, session, repos, author)
    if not options.arguments:
        remember_logs(local, repos)  # First, so that whoever sees a verdict finds its log.
        _record(local, change, [one for one in repos if one.repo in change.subjects], author)
    return verification_of(change, repos)


@needs_still_checkouts
def plan_verification(local: LocalSession, options: VerifyOptions = EVERYTHING) -> DryRun:
    """What `verify` would link and run. Nothing is installed or tested."""
    change, names, _ = _read_change(local, session := local.state(), replace(options, cache=False))
    request, planned = _request(local, session, change, options), []
    for name in names:
        subject = change.subjects[name]
        states = [change.states(name, "head", others="head")]
        if subject.changed and change.changed_upstreams(name):
            states.append(change.states(name, "base", others="head"))
            providers = set(change.providers(name).values()).intersection(change.changed_upstreams(name))
            states += [{**states[0], provider: "base"} for provider in sorted(providers)]
        runner = request.runner(change, name)
        runner.recall_choice()
        try:
            suites, choices = find_suites(installation := runner.in_session()), installation.choices()
        except PolyError as error:
            suites, choices = [], [(ROOT, Choice("nothing", error.message))]
        chosen = [PlannedChoice(str(path), choice.what, choice.why) for path, choice in choices]
        chosen += [
            PlannedChoice(".", f"start {key}: {one.start}", IN_CONFIG) for key, one in change.services(name).items()
        ]
        chosen += [PlannedChoice(str(one.path), f"{one.step.kind}: {one.step.command}", one.step.why) for one in suites]
        commands = [suite.step.command for suite in suites if suite.is_tests]
        planned.append(PlannedRepo(name, subject.changed, change.upstreams[name], commands, states, chosen))
    return DryRun(planned)


@needs_still_checkouts
def run_experiment(local: LocalSession, at: Mapping[str, str], options: VerifyOptions) -> Experiment:
    """One repo's tests, run now, with some repos at other states than their heads."""
    require_trust(local)
    if len(options.repos) != 1:
        raise UsageError("--at runs the tests of one repo.", hint="Name that repo with --repo.")
    change, names, unreachable = _read_change(local, session := local.state(), options)
    if not names:
        raise next(iter(unreachable.values()))
    forget_packages(request := _request(local, session, change, options))
    repo, runner = names[0], request.runner(change, names[0])
    with runner.held(afresh=not options.cache):
        states = _overridden(repo, runner.with_hidden_upstreams().states(repo, "head", others="head"), at)
        outcome = runner.run(states, attempt=-1, cached=False)
    return Experiment.of("experiment", states, outcome, request.reproducing(repo, states))


def _check_cluster(url: str, options: VerifyOptions) -> None:
    from polyharness.cluster.client import check_address

    if options.keep:
        raise UsageError("--keep would leave the checkouts on the workers.", hint="Leave out --keep or --on.")
    if options.jobs:
        raise UsageError(
            "--jobs does not work with --on: the workers' threads decide how many repos are tested at once.",
            hint="Leave out --jobs.",
        )
    check_address(url)


def _overridden(repo: str, states: States, at: Mapping[str, str]) -> States:
    for text, state in at.items():
        name = _one_of(list(states), text, f"{repo} or one of its upstreams")
        allowed = [one for one in get_args(State) if name != repo or one != "released"]
        if state not in allowed:
            raise UsageError(f"{name} cannot be at {state!r}.", hint=f"Give --at {name}={'|'.join(allowed)}.")
        states = {**states, name: cast(State, state)}
    return states


def _read_change(
    local: LocalSession, session: Session, options: VerifyOptions
) -> tuple[Change, list[str], dict[str, PolyError]]:
    """The change, the repos to test, and the consumers outside the session that could not be fetched."""
    local.require_workspace()
    subjects = session_subjects(local, session)
    outside = outside_consumers(local, session) if options.downstream else []
    names = [*(repo.name for repo in session.writable_repos), *outside]
    if options.repos:
        names = list(dict.fromkeys(_named(session, outside, text) for text in options.repos))
    if not names:
        raise PolyError("Every repo in this session is read-only.", hint="Add a writable repo with `poly add`.")
    fetched = outside_subjects(local, outside) if outside else {}
    subjects |= {name: subject for name, subject in fetched.items() if isinstance(subject, RepoUnderTest)}
    subjects |= outside_providers(local, subjects, names)
    cache = experiments_folder(local) if options.cache else None
    change = Change.read(local.home, subjects, session.plan.breaking, cache)
    testable = sorted((name for name in names if name in subjects), key=lambda name: len(change.upstreams[name]))
    missing = {name: PolyError(f"{name} is not checked out.") for name in names if name not in subjects}
    return change, testable, missing | {n: e for n, e in fetched.items() if isinstance(e, PolyError) and n in missing}


def _named(session: Session, outside: list[str], text: str) -> str:
    try:
        return session.repo(text).name
    except PolyError:
        if not outside:
            raise
    return _one_of(outside, text, "a repo of the session or a consumer outside it")


def _one_of(names: list[str], text: str, what: str) -> str:
    if len(found := names_meant(text, names)) != 1:
        raise UsageError(f"{text} is not {what}.", hint=f"The choices are: {', '.join(names)}.")
    return found[0]


def _request(local: LocalSession, session: Session, change: Change, options: VerifyOptions) -> Request:
    def command(repo: str, states: States) -> str:
        outside = not change.subjects[repo].linkable and options.downstream
        return reproducing(short_id(local.id), repo, states, options.arguments, outside=outside)

    return Request(
        experiments_folder(local),
        accepted_by_repo(session),
        command,
        options.arguments,
        options.cache,
        options.keep,
        options.accept_known,
        options.tidy,
    )


def _accept(local: LocalSession, session: Session, verdicts: list[RepoVerdict], author: Author | None) -> None:
    accepted = accepted_by_repo(session)
    news = {one.repo: set(map(digest_of, one.known_failures)) - accepted.get(one.repo, set()) for one in verdicts}
    if events := [FailuresAccepted(repo=repo, digests=sorted(digests)) for repo, digests in news.items() if digests]:
        local.record(*events, author=author)


def _record(local: LocalSession, change: Change, verdicts: list[RepoVerdict], author: Author | None) -> None:
    """Only what is news."""
    session = local.state()
    latest, news = latest_verdicts(session), []
    for one in verdicts:
        involved = [change.subjects[name] for name in (one.repo, *(one.upstreams or change.upstreams[one.repo]))]
        involved += [change.subjects[name] for name, sha in one.compared_with.items() if sha is None]
        event = Verified(
            repo=one.repo,
            verdict=one.verdict,
            reason=one.reason,
            owners=one.owners,
            breaks_base=one.breaks_base,
            new_failures=one.new_failures[:_FAILURES_LOGGED],
            broken_uses=one.broken_uses[:_FAILURES_LOGGED],
            outside_callers={name: sha for name, sha in one.compared_with.items() if sha},
            steps=one.steps,
            unchecked=one.unchecked[:_FAILURES_LOGGED],
            known_failures=one.known_failures[:_FAILURES_LOGGED],
            pairs=one.pairs,
            providers=sorted((session.repos.keys() - {one.repo}) & set(change.providers(one.repo).values())),
            trees={subject.name: subject.head_tree for subject in involved},
            changed=list(dict.fromkeys(subject.name for subject in involved if subject.changed)),
            unrelated=[name for name in session.repos if change.subjects.get(name) not in involved],
        )
        fields = event.model_fields_set
        if one.repo not in latest or latest[one.repo].model_dump(include=fields) != event.model_dump(include=fields):
            news.append(event)
    if news:
        local.record(*news, author=author)
