"""Running one consumer's experiments, each at most once for the same trees, commands, tools and dependencies."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree, write_atomically
from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import Approach
from polyharness.ecosystems.projects import manifests_digest, manifests_in
from polyharness.linking.installation import Installation, Link
from polyharness.linking.relations import LinkNeed
from polyharness.linking.testing import Cover, SuiteRuns, run_tests, silence_of, unproven_link
from polyharness.runner.logs import start_afresh
from polyharness.runner.running import NO_LOG, Runner
from polyharness.verify.change import Change, RepoUnderTest, States, describe
from polyharness.verify.environment import TestEnvironment
from polyharness.verify.outcome import Outcome
from polyharness.verify.surroundings import Surroundings, digest

PACKAGES = ".packages"
"""Beside the repos' folders: what is built from upstreams, by tree."""

_ENVIRONMENTS_KEPT = 8
_Packages = frozenset[tuple[str | None, str]]


@dataclass(frozen=True)
class _Trial:
    key: str
    title: str
    test_env: TestEnvironment
    trees: dict[RepoUnderTest, str]
    installation: Installation
    needs: list[LinkNeed]
    states: States
    tests_only: bool


@dataclass
class _Memory:
    """What the runners of all approaches share."""

    temporary: Path | None = None
    outcomes: dict[Path, Outcome] = field(default_factory=dict)
    logs: set[Path] = field(default_factory=set)
    manifests: dict[tuple[str, _Packages], str] = field(default_factory=dict)
    untouched: Path | None = None
    """The log of the experiment that has just been prepared, while none of its steps has run."""


@dataclass
class ExperimentRunner:
    change: Change
    repo: str
    folder: Path
    arguments: Sequence[str] = ()
    keep: bool = False
    """Give each experiment an environment of its own, and leave it as it ran."""
    approach: Approach = field(default_factory=Approach)
    has_chosen: bool = False
    """The approach is the one that an earlier run found to be the best for this base."""
    _memory: _Memory = field(default_factory=_Memory)
    _twin: TestEnvironment | None = None

    @contextmanager
    def held(self, *, afresh: bool) -> Iterator[None]:
        with locked(self.folder.with_name(f".{self.folder.name}.lock")):
            newest_first = sorted(self.folder.glob("stand-*"), key=lambda one: one.stat().st_mtime, reverse=True)
            for folder in [self.folder] if afresh else newest_first[_ENVIRONMENTS_KEPT:]:
                remove_tree(folder)
            self.recall_choice()
            # Short, since the path of a socket is limited to about 100 bytes.
            self._memory.temporary = Path(tempfile.mkdtemp(prefix="poly-")).resolve()
            try:
                yield
            finally:
                remove_tree(self._memory.temporary)

    @property
    def candidate(self) -> States:
        return self.change.states(self.repo, "head", others="head")

    @property
    def control(self) -> States:
        return self.change.states(self.repo, "base")

    def clear(self) -> None:
        for folder in self.folder.glob("stand-*"):
            TestEnvironment(folder).clear()

    def taking(self, approach: Approach) -> Self:
        return replace(self, approach=approach, _twin=None)

    def choices(self) -> list[str]:
        """How it would be installed, as far as that can be told beforehand."""
        with suppress(PolyError):
            return [f"{path} {choice.what}" for path, choice in self.in_session().choices()]
        return []

    def in_session(self) -> Installation:
        """The session's own checkout, only to be read."""
        subjects, log = self.change.subjects, NO_LOG
        needs = self.change.needs(self.repo, self.candidate)
        links = [need.link(subjects[need.repo].checkout, self._settings_of(need.repo)) for need in needs]
        checkout, approach = subjects[self.repo].checkout, self.approach
        return Installation(self.repo, checkout, self._settings, log, links, tools=self.change.tools, approach=approach)

    def choose(self) -> None:
        write_atomically(self._choice, TypeAdapter(Approach).dump_json(self.approach))

    def recall_choice(self) -> None:
        if any(self.folder.glob("approach-*")) and self._choice.exists():
            self.approach, self.has_chosen = TypeAdapter(Approach).validate_json(self._choice.read_bytes()), True

    def align(self) -> None:
        """Have each environment that strays from the control's versions made again from it."""
        control = self._trial(self.control, 0).test_env
        kin = (one for one in self._kin(control) if any(log.parent == one.folder for log in self._memory.outcomes))
        for stray in [one for one in kin if control.is_whole and one.strays_from(control)]:
            stray.forget()
            for log in [log for log in self._memory.outcomes if log.parent == stray.folder]:
                del self._memory.outcomes[log]
                self._memory.logs.discard(log)
        self._twin = control

    def with_hidden_upstreams(self) -> Change:
        """The change, with the upstreams that only installing shows: those that a released package brings in."""
        others = (one for name, one in self.change.subjects.items() if name != self.repo)
        with suppress(PolyError):
            if any(one.linkable for one in others):
                trial = self._trial(self.candidate, 0)
                is_new = trial.test_env.installed() is None and trial.installation.log not in self._memory.outcomes
                if is_new and (failed := self._prepare(trial)):
                    self._memory.outcomes[trial.installation.log] = failed
                self.change = self.change.with_installed(self.repo, trial.test_env.installed() or ())
        return self.change

    def run(self, states: States, attempt: int = 0, *, cached: bool = True, tests_only: bool = False) -> Outcome:
        """States that come to the same trees are one experiment, with one log."""
        try:
            trial = self._trial(states, attempt, tests_only)
        except PolyError as error:
            return Outcome(error=error)
        log, outcomes = trial.installation.log, self._memory.outcomes
        if log not in outcomes:
            runs = trial.test_env.recall(trial.key) if cached else None
            outcomes[log] = (
                replace(_outcome(trial, runs), cached=True) if runs else self._prepare(trial) or self._test(trial)
            )
        return replace(outcomes[log], log=log, folder=trial.installation.checkout if self.keep else None)

    def run_afresh(self, states: States) -> Outcome:
        """Installed anew, since a registry may have gained a release."""
        for test_env in (own := self._trial(states, 0).test_env, *self._kin(own)):
            test_env.spoil()
        return self.run(states, cached=False)

    def _trial(self, states: States, attempt: int, tests_only: bool = False) -> _Trial:
        subjects, needs, around = self.change.subjects, self.change.needs(self.repo, states), self._surroundings
        trees = {name: subjects[name].tree(states[name]) for name in (self.repo, *(need.repo for need in needs))}
        # Config's own commands may go by a range that poly's links would override.
        overridden = _Packages(() if self._has_own_commands else ((need.ecosystem, need.package) for need in needs))
        manifests = {name: self._manifests_of(subjects[name], tree, overridden) for name, tree in trees.items()}
        linked = sorted({(need.repo, need.package, str(need.folder)) for need in needs})
        family = digest(linked, around.of_install, self.approach)[:6]
        place = digest(manifests, family, trees if self.keep else None)[:8]
        test_env = TestEnvironment(self.folder / f"{'kept' if self.keep else 'stand'}-{family}{place}")
        test_env.folder.mkdir(parents=True, exist_ok=True)
        test_env.folder.touch()
        key = digest(
            trees, around.of_run, [self._how_built(need.repo) for need in needs], self.arguments, attempt, tests_only
        )
        subject = subjects[self.repo]
        installation = Installation(
            self.repo,
            test_env.checkout(subject),
            self._settings,
            test_env.folder / f"{key}.log",
            [need.link(test_env.checkout(subjects[need.repo]), self._settings_of(need.repo)) for need in needs],
            throwaway=True,
            manifests=None if self._settings.copy_files else manifests_in(subject.checkout, trees[self.repo]),
            tools=self.change.tools,
            approach=self.approach,
            temporary=self._memory.temporary,
        )
        title = describe(states) + (f", run {attempt + 1}" if attempt > 0 else "")
        by_subject = {subjects[name]: tree for name, tree in trees.items()}
        return _Trial(key, title, test_env, by_subject, installation, needs, states, tests_only)

    def _ready_to_run(self, trial: _Trial) -> Installation:
        """With what only a real run needs, and a remembered one should not pay for."""
        whole = sorted((one for one in self._kin(trial.test_env) if one.is_whole), key=lambda one: one != self._twin)
        twin = whole[0].checkout(self.change.subjects[self.repo]) if whole else None
        return replace(trial.installation, links=[self._link(trial, need) for need in trial.needs], twin=twin)

    def _link(self, trial: _Trial, need: LinkNeed) -> Link:
        upstream = self.change.subjects[need.repo]
        cache = self.folder.with_name(PACKAGES) / f"{trial.trees[upstream]}-{self._how_built(need.repo)}"
        date = partial(upstream.date, trial.states[need.repo])
        return need.link(trial.test_env.checkout(upstream), self._settings_of(need.repo), cache, date)

    def _how_built(self, upstream: str) -> str:
        settings = self._settings_of(upstream)
        return digest(self._surroundings.variables, settings.build, settings.env)

    def _kin(self, test_env: TestEnvironment) -> list[TestEnvironment]:
        """The others with the same links, tools and approach, the one last used first."""
        family = test_env.folder.name.partition("-")[2][:6]
        folders = sorted(self.folder.glob(f"*-{family}????????"), key=lambda one: one.stat().st_mtime, reverse=True)
        return [TestEnvironment(folder) for folder in folders if folder != test_env.folder]

    def _prepare(self, trial: _Trial) -> Outcome | None:
        """An outcome only if it fails."""
        memory, log = self._memory, trial.installation.log
        if memory.untouched == log:
            return None
        if log not in memory.logs:
            memory.logs.add(log)
            start_afresh(log)
        if trial.test_env.installed() is None:
            progress.step(f"Installing {trial.title}")
        for leftover in memory.temporary.iterdir() if memory.temporary else ():
            remove_tree(leftover)
        memory.untouched = None
        try:
            trial.test_env.prepare(self._ready_to_run(trial), trial.trees)
        except PolyError as error:
            return Outcome(error=error)
        memory.untouched = log
        return None

    def _test(self, trial: _Trial) -> Outcome:
        progress.step(f"Testing {trial.title}")
        self._memory.untouched = None
        try:
            runs = run_tests(trial.installation, self.arguments, tests_only=trial.tests_only or bool(self.arguments))
        except PolyError as error:
            return Outcome(error=error)
        lacking = trial.test_env.lacking()
        notes = [
            f"It ran without {repo}'s submodule {path}, which cannot be had."
            for repo in lacking
            for path in lacking[repo]
        ]
        covers = [Cover(path, None, [], "that submodule cannot be had") for path in lacking.get(self.repo, ())]
        outcome = _outcome(trial, runs := replace(runs, notes=notes + runs.notes, covers=covers + runs.covers))
        if outcome.error is None:
            trial.test_env.remember(trial.key, runs)
        else:
            trial.test_env.spoil()
        return outcome

    def _manifests_of(self, subject: RepoUnderTest, tree: str, linked: _Packages) -> str:
        if (tree, linked) not in self._memory.manifests:
            self._memory.manifests[tree, linked] = manifests_digest(subject.checkout, tree, linked)
        return self._memory.manifests[tree, linked]

    def _settings_of(self, repo: str) -> RepoSettings:
        return self.change.config.for_repo(self.change.subjects[repo])

    @property
    def _choice(self) -> Path:
        base = self.change.subjects[self.repo].base_tree
        return self.folder / f"approach-{digest(base, self._surroundings.of_install)}.json"

    @property
    def _has_own_commands(self) -> bool:
        return any(table.setup or table.link for table in (self._settings, *self._settings.projects.values()))

    @cached_property
    def _settings(self) -> RepoSettings:
        return self._settings_of(self.repo)

    @cached_property
    def _surroundings(self) -> Surroundings:
        runner = Runner.for_repo(self.repo, self._settings, self.change.subjects[self.repo].checkout, NO_LOG)
        return Surroundings.of(runner, self._settings, self.change.heads.ecosystems(self.repo))


def _outcome(trial: _Trial, runs: SuiteRuns) -> Outcome:
    error, silence = unproven_link(trial.installation, runs), silence_of(trial.installation, runs)
    return Outcome(
        runs.suites, runs.proofs, error, covers=runs.covers, notes=runs.notes, doubts=runs.doubts, silence=silence
    )
