"""Testing an upstream's consumers against its checkout, and combining the results of shards."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import locked
from polyharness.base.home import Cached
from polyharness.base.job import current_job
from polyharness.base.parallel import for_each, successes
from polyharness.base.text import plural
from polyharness.config.patterns import NamedRepo, matching
from polyharness.config.sandbox import MachineSettings
from polyharness.delivery.conventional import level_meant
from polyharness.delivery.downstream import knowledge, shards
from polyharness.delivery.downstream.audience import SafeError, widest
from polyharness.delivery.downstream.ci_job import files_of_the_job, with_variables
from polyharness.delivery.downstream.comparing import compare, with_comparison
from polyharness.delivery.downstream.consumers import Candidate, Reach
from polyharness.delivery.downstream.result import (
    Consumer,
    Downstream,
    DownstreamPlan,
    PlannedConsumer,
    Shard,
    Tested,
    in_order,
    state_of,
)
from polyharness.delivery.downstream.setting import Setting
from polyharness.delivery.downstream.testing import Tester, fetch
from polyharness.delivery.downstream.upstream import Upstream, read_upstream
from polyharness.delivery.downstream.wording import LABELS
from polyharness.ecosystems.release_tools import Level
from polyharness.forges.tokens import git_credentials
from polyharness.git import Git
from polyharness.repos.sources import Source
from polyharness.runner.sandbox.choosing import choose_sandbox
from polyharness.variables.secret import secret_names
from polyharness.verify.change import RepoUnderTest


@dataclass(frozen=True)
class DownstreamOptions:
    sources: Sequence[str] = ()
    """By default, the team's graph and this machine's index."""
    base: str | None = None
    shard: tuple[int, int] | None = None
    only: Sequence[str] = ()
    exclude: Sequence[str] = ()
    breaking: bool = False
    all_packages: bool = False
    trust: bool = False
    """Treat a fork's code as the repo's own."""
    posts: bool = False
    jobs: int | None = None


def check_downstream(setting: Setting, options: DownstreamOptions) -> Downstream:
    with _started(setting, options) as check:
        consumers = in_order(check.verdicts())
        shard = check.shard()
    state = state_of(consumers, check.gaps)
    return Downstream(state, check.tested, consumers, check.gaps, check.notes, shard, setting.audience.visibility)


def plan_downstream(setting: Setting, options: DownstreamOptions) -> DownstreamPlan:
    """Sources are indexed, and nothing is installed or run."""
    with _started(setting, replace(options, posts=False)) as check:
        planned = [
            PlannedConsumer(one.name, one.obstacle.message if one.obstacle else one.why)
            if check.may_name(one)
            else PlannedConsumer(None, "")
            for one in check.own
        ]
    return DownstreamPlan(check.tested, sorted(planned, key=lambda one: one.repo is None), check.gaps, check.notes)


def combine_shards(setting: Setting, paths: Sequence[Path]) -> Downstream:
    commit = Git(setting.checkout).commit_of("HEAD") if setting.checkout else None
    here = {setting.address.name: commit} if setting.address and commit else {}
    result, place = shards.combine(paths, head=setting.job.head, checked_out=here), setting.audience.visibility
    if widest(result.audience, place) != result.audience:
        hint = "Run the shards in this repo's own CI. On your own machine, add --show-private."
        raise PolyError(f"These results may name {result.audience} repos, but this output is {place}.", hint=hint)
    return result


@contextmanager
def _started(setting: Setting, options: DownstreamOptions) -> Iterator["_Check"]:
    if not (setting.checkout and setting.address):
        raise UsageError("This folder is not in a git checkout.", hint="Run this step after the job's checkout.")
    is_strangers = bool(setting.job.is_from_fork) and not options.trust
    if options.posts and is_strangers:
        hint = "Test with --save FILE here, and post from a job that runs none of its code, with --combine --post."
        raise UsageError("Code from a fork must not run in a job that can post comments.", hint=hint)
    git = Git(setting.checkout)
    # A checkout step may have left its own token there, and a forge refuses a request with two.
    if not git.attempt("config", "--get-regexp", r"^http\..*extraheader$"):
        git = git.with_env(**git_credentials(setting.audience.forges.config, setting.address.host))
    upstream = read_upstream(git, setting.address, setting.job, options.base)
    folder = setting.home.cached(Cached.UNITS).resolve() / f"ci-{setting.address.key}{'-forks' * is_strangers}"
    folder = folder.with_name(f"{folder.name}-{options.shard[0]}") if options.shard else folder
    with locked(lock := folder.with_name(f"{folder.name}.lock")):
        os.utime(lock)  # `poly clean` reads this as its last use.
        yield _Check(setting, options, upstream, folder, is_strangers)


class _Check:
    def __init__(
        self, setting: Setting, options: DownstreamOptions, upstream: Upstream, folder: Path, is_strangers: bool
    ) -> None:
        self._setting, self._options, self._folder, self._is_strangers = setting, options, folder, is_strangers
        self._audience, self._progress, job = setting.audience, current_job().progress, setting.job
        is_breaking = options.breaking or level_meant(job.description) == Level.MAJOR
        pull = setting.link.url if setting.link else None
        self.tested = Tested(upstream.name, upstream.base, upstream.commit, upstream.tree, pull, job.head, is_breaking)
        self.gaps: list[str] = []
        self.notes: list[str] = []
        self._all: list[Candidate] = []
        if not upstream.changed_paths():
            self.notes.append("This checkout has the same files as its base.")
            return
        with self._audience.discreetly("Finding the consumers"):
            self._knowledge = self._read_graph(upstream)
            self._reach = Reach(self._knowledge, setting.config, all_packages=options.all_packages)
            self._all = self._chosen(self._reach.candidates)
            self._say_what_is_left_out()

    @cached_property
    def own(self) -> list[Candidate]:
        """Those of this shard."""
        share = shards.share_of([one.identity for one in self._all], *(self._options.shard or (1, 1)))
        own = [one for one in self._all if one.identity in share]
        with self._audience.discreetly("Checking who can read the consumers"):
            if not self._audience.is_closed or self._is_strangers:
                involved = {name for one in own for name in self._reach.involved_with(one.name)}
                for_each(involved & self._knowledge.repos.keys(), self._is_open)
            return [one if self._may_read(one) else replace(one, obstacle=knowledge.FORK) for one in own]

    def shard(self) -> Shard | None:
        place = self._options.shard
        return shards.shard_of([one.identity for one in self._all], *place, self.tested.commit) if place else None

    def may_name(self, candidate: Candidate) -> bool:
        """A public repo's tests can print the code of a private one that it builds on."""
        repos = (self._knowledge.repos.get(name) for name in self._reach.involved_with(candidate.name))
        return self._audience.is_closed or all(repo and self._audience.may_name(repo.address) for repo in repos)

    def verdicts(self) -> list[Consumer]:
        if not self.own:
            return []
        named = {one.name for one in self.own if self.may_name(one)}
        due = {one.name: one for one in self.own if not one.obstacle}
        if any(one.role != "caller" for one in due.values()):
            with with_variables(**self._for_repo_code()):  # Later, what is said of it would be hidden with the names.
                choose_sandbox(MachineSettings(self._setting.home, self._setting.config.sandbox), tell=True)
        fetched = self._fetch({*due, *(name for one in due for name in self._reach.providers_of(one))})
        subjects = {name: one for name, one in fetched.items() if isinstance(one, RepoUnderTest)}
        with self._audience.discreetly("Comparing what they use with what has changed"):
            commits = {name: (Git(one.checkout), one.base_sha) for name, one in subjects.items() if name in due}
            compared = compare(self._knowledge, commits, is_breaking=self.tested.is_declared_breaking)
        tester = Tester(self._setting.home, self._folder, self._knowledge.upstream, self.tested.is_declared_breaking)

        def test(candidate: Candidate) -> Consumer:
            if isinstance(own := candidate.obstacle or fetched[candidate.name], PolyError):
                return Consumer(candidate.name, "untested", own.message, own.hint)
            providers = [subjects[name] for name in sorted(self._reach.providers_of(own.name)) if name in subjects]
            try:
                found = tester.test(candidate, own, providers)
            except PolyError as error:
                found = Consumer(own.name, "untested", error.message, error.hint)
            files_url = self._setting.files_url(self._knowledge.repos[own.name].address, own.base_sha)
            return replace(with_comparison(found, compared[own.name]), commit=own.base_sha, files_url=files_url)

        def shown(candidate: Candidate) -> Consumer:
            found = test(candidate)
            found = found if candidate.name in named else Consumer(None, found.verdict)
            self._progress.step(f"{found.repo or 'A private repo'}: {LABELS[found.verdict]}")
            return found

        workers = self._options.jobs or max(2, (os.cpu_count() or 2) // 2)
        with (
            self._audience.discreetly(f"Testing {plural(len(self.own), 'consumer')}"),
            with_variables(**self._for_repo_code()),
        ):
            # In the log, a private repo's place among the others would be a clue to its name.
            return successes(for_each(sorted(self.own, key=lambda one: one.name not in named), shown, workers=workers))

    def _read_graph(self, upstream: Upstream) -> knowledge.Knowledge:
        home, sources = (
            self._setting.home,
            list({one.identity: one for one in map(Source.parse, self._options.sources)}.values()),
        )
        if not sources:
            return knowledge.of_this_machine(home, upstream)
        folder = self._folder / ".sources"
        return knowledge.of_sources(home, folder, upstream, sources, self._audience, only_open=self._is_strangers)

    def _chosen(self, candidates: list[Candidate]) -> list[Candidate]:
        def fitting(patterns: Sequence[str], one: Candidate) -> set[str]:
            return set(matching(patterns, NamedRepo(one.name, one.address.url if one.address else None)))

        only, exclude = self._options.only, self._options.exclude
        if set(only).difference(*(fitting(only, one) for one in candidates)):
            raise SafeError("A --repo matches none of the consumers.", hint="List them with --dry-run.")
        return [one for one in candidates if (not only or fitting(only, one)) and not fitting(exclude, one)]

    def _say_what_is_left_out(self) -> None:
        reach, known = self._reach, self._knowledge
        self.gaps += known.gaps
        self.notes += known.notes
        if not (reach.candidates or reach.products or reach.serves_an_api):
            self.gaps.append("poly found no package and no API in this repo, so it cannot tell who uses it.")
        if left_out := len(reach.candidates) - len(self._all):
            self.notes.append(f"Left out on request: {plural(left_out, 'consumer')}.")
        if reach.spared:
            self.notes.append(
                f"Not tested: {plural(reach.spared, 'repo')} whose dependencies this change does not touch."
            )
        if not reach.candidates:
            others = sum(repo.name != known.upstream.name for repo in known.graph.repos)
            self.notes.append(f"Searched {plural(others, 'other repo')}.")
        if reach.unread:
            self.notes.append(
                f"Not searched: manifests of a kind that poly cannot read, in {plural(reach.unread, 'repo')}."
            )
        if self._is_strangers:
            self.notes.append("This pull request comes from a fork, so only public repos are tested.")

    def _is_open(self, name: str) -> bool:
        return name in self._knowledge.repos and self._audience.is_open(self._knowledge.repos[name].address)

    def _may_read(self, candidate: Candidate) -> bool:
        return not self._is_strangers or all(map(self._is_open, self._reach.involved_with(candidate.name)))

    def _fetch(self, names: set[str]) -> dict[str, RepoUnderTest | PolyError]:
        """All of them before any is tested, so that no token is about while their code runs."""
        repos = {name: repo for name, repo in self._knowledge.repos.items() if name in names and repo.indexed}
        with (
            self._audience.discreetly("Fetching the consumers"),
            knowledge.signed_in(self._audience.forges.config, (repo.address.host for repo in repos.values())),
        ):
            return for_each(repos, lambda name: fetch(self._setting.home, self._folder, repos[name]))

    def _for_repo_code(self) -> dict[str, str | None]:
        """A fork's code gets no secret at all, not even in an install. Unconfined, it could read poly's own."""
        changed: dict[str, str | None] = dict(files_of_the_job())
        if self._is_strangers and not self._setting.job.withholds_secrets:
            tokens = [one.token_env for one in self._setting.config.forges.values() if one.token_env]
            changed |= dict.fromkeys(secret_names(os.environ, tokens)) | {"POLY_SANDBOX": "required"}
        return changed
