"""Testing a session's change as a whole, and finding by experiment who is at fault."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast, get_args

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import remove_tree
from polyharness.base.job import Progress, current_job
from polyharness.base.names import names_meant
from polyharness.base.parallel import for_each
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
from polyharness.session.verdicts import accepted_failures, digest_of, latest_verdicts
from polyharness.verify.change import Change, RepoUnderTest, States
from polyharness.verify.contracts import judged_by_contracts
from polyharness.verify.evidence import verdict_of
from polyharness.verify.experiments import ExperimentRunner
from polyharness.verify.failure_logs import remember_logs
from polyharness.verify.pairs import with_compared_pairs
from polyharness.verify.report import (
    Experiment,
    RepoVerdict,
    Verification,
    passed_upstream,
    reproducing,
    verification_of,
)
from polyharness.verify.status import experiments_folder
from polyharness.verify.subjects import outside_consumers, outside_providers, outside_subjects, session_subjects
from polyharness.verify.trials import PACKAGES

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


@dataclass
class _Counting(Progress):
    """Shows what each experiment is doing beside the count of repos that are done."""

    shown: Progress
    total: int
    done: int = 0
    text: str = "Verifying"

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        if done is None:
            self.text = text
        else:
            self.done = done
        self.shown.step(self.text, done=self.done, total=self.total)

    def notice(self, text: str) -> None:
        self.shown.notice(text)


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
    session = local.state()
    change, names, unreachable = _read_change(local, session, options)
    _forget_packages(local, options)
    workers = options.jobs or max(2, (os.cpu_count() or 2) // 2)
    with progress.sent_to(_Counting(current_job().progress, len(names))):
        judged = for_each(
            names, lambda name: _judge(local, session, change, name, options), doing="Verifying", workers=workers
        )
    repos = [
        result if isinstance(result, RepoVerdict) else RepoVerdict(name, "untested", result.message, result.hint)
        for name, result in {**judged, **unreachable}.items()
    ]
    repos = [replace(passed_upstream(change, one, repos), in_session=one.repo in session.repos) for one in repos]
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
    change, names, _ = _read_change(local, local.state(), replace(options, cache=False))
    planned = []
    for name in names:
        subject = change.subjects[name]
        states = [change.states(name, "head", others="head")]
        if subject.changed and change.changed_upstreams(name):
            states.append(change.states(name, "base", others="head"))
            providers = set(change.providers(name).values()).intersection(change.changed_upstreams(name))
            states += [{**states[0], provider: "base"} for provider in sorted(providers)]
        runner = _experiment_runner(local, change, name, options)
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
        raise UsageError("--at runs one experiment, in one repo.", hint="Name that repo with --repo.")
    change, names, unreachable = _read_change(local, local.state(), options)
    if not names:
        raise next(iter(unreachable.values()))
    _forget_packages(local, options)
    repo, runner = names[0], _experiment_runner(local, change, names[0], options)
    with runner.held(afresh=not options.cache):
        states = _overridden(repo, runner.with_hidden_upstreams().states(repo, "head", others="head"), at)
        outcome = runner.run(states, attempt=-1, cached=False)
    return Experiment.of("experiment", states, outcome, _reproducing(local, change, repo, states, options))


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
        raise PolyError("Every repo in this session is read-only.", hint="Bring in one to change with `poly add`.")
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


def _forget_packages(local: LocalSession, options: VerifyOptions) -> None:
    if not options.cache:
        remove_tree(experiments_folder(local) / PACKAGES)


def _experiment_runner(local: LocalSession, change: Change, repo: str, options: VerifyOptions) -> ExperimentRunner:
    folder = experiments_folder(local) / change.subjects[repo].folder
    return ExperimentRunner(change, repo, folder, list(options.arguments), options.keep)


def _reproducing(local: LocalSession, change: Change, repo: str, states: States, options: VerifyOptions) -> str:
    outside = not change.subjects[repo].linkable and options.downstream
    return reproducing(short_id(local.id), repo, states, options.arguments, outside=outside)


def _judge(local: LocalSession, session: Session, change: Change, repo: str, options: VerifyOptions) -> RepoVerdict:
    runner = _experiment_runner(local, change, repo, options)
    command = partial(_reproducing, local, change, repo, options=options)
    with runner.held(afresh=not options.cache):
        verdict = verdict_of(runner, accepted_failures(session, repo), command, accepting=options.accept_known)
        if options.tidy:
            runner.clear()
    return verdict


def _accept(local: LocalSession, session: Session, verdicts: list[RepoVerdict], author: Author | None) -> None:
    for one in verdicts:
        if news := sorted(set(map(digest_of, one.known_failures)) - accepted_failures(session, one.repo)):
            local.record(FailuresAccepted(repo=one.repo, digests=news), author=author)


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
