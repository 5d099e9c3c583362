"""Running one consumer's experiments, each at most once for the same trees, commands, tools and dependencies."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree, write_atomically
from polyharness.ecosystems.base import Approach
from polyharness.linking.installation import Installation
from polyharness.linking.testing import Cover, SuiteRuns, run_tests, silence_of, unproven_link
from polyharness.runner.logs import start_afresh
from polyharness.runner.running import NO_LOG
from polyharness.verify.change import Change, States, describe
from polyharness.verify.environment import TestEnvironment
from polyharness.verify.neighbours import NEIGHBOURS, Neighbour
from polyharness.verify.outcome import Outcome
from polyharness.verify.surroundings import digest
from polyharness.verify.trials import PACKAGES, Shared, Trial, Trials, surplus_environments


@dataclass
class _Memory:
    """What the runners of all approaches share."""

    shared: Shared | None = None
    outcomes: dict[Path, Outcome] = field(default_factory=dict)
    logs: set[Path] = field(default_factory=set)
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
    as_deployed: bool = False
    """A package is at the state of the repo that uses it, since the two are deployed as one."""
    _memory: _Memory = field(default_factory=_Memory)
    _twin: TestEnvironment | None = None

    @contextmanager
    def held(self, *, afresh: bool) -> Iterator[None]:
        with locked(self.folder.with_name(f".{self.folder.name}.lock")):
            surplus = surplus_environments(self.folder, *self.folder.glob(f"{NEIGHBOURS}/*"))
            for folder in [self.folder] if afresh else surplus:
                remove_tree(folder)
            self.recall_choice()
            # Short, since the path of a socket is limited to about 100 bytes.
            temporary = self._trials.shared.temporary = Path(tempfile.mkdtemp(prefix="poly-")).resolve()
            try:
                yield
            finally:
                remove_tree(temporary)

    @property
    def candidate(self) -> States:
        return self.change.states(self.repo, "head", others="head")

    @property
    def control(self) -> States:
        return self.change.states(self.repo, "base")

    def clear(self) -> None:
        for folder in self.folder.glob("stand-*"):
            TestEnvironment(folder).clear()
        remove_tree(self.folder / NEIGHBOURS)

    def taking(self, approach: Approach) -> Self:
        return replace(self, approach=approach, _twin=None)

    def choices(self) -> list[str]:
        """How it would be installed, as far as that can be told beforehand."""
        with suppress(PolyError):
            return [f"{path} {choice.what}" for path, choice in self.in_session().choices()]
        return []

    def in_session(self) -> Installation:
        """The session's own checkout, only to be read."""
        change, subjects = self.change, self.change.subjects
        needs = change.needs(self.repo, self.candidate)
        links = [need.link(subjects[need.repo].checkout, change.settings(need.repo)) for need in needs]
        checkout, settings = subjects[self.repo].checkout, change.settings(self.repo)
        return Installation(self.repo, checkout, settings, NO_LOG, links, tools=change.tools, approach=self.approach)

    def choose(self) -> None:
        write_atomically(self._choice, TypeAdapter(Approach).dump_json(self.approach))

    def recall_choice(self) -> None:
        if any(self.folder.glob("approach-*")) and self._choice.exists():
            self.approach, self.has_chosen = TypeAdapter(Approach).validate_json(self._choice.read_bytes()), True

    def align(self) -> None:
        """Have each environment that strays from the control's versions made again from it."""
        control, outcomes = self._trials.at(self.control).test_env, self._memory.outcomes
        kin = (one for one in self._trials.kin(control) if any(log.parent == one.folder for log in outcomes))
        for stray in [one for one in kin if control.is_whole and one.strays_from(control)]:
            stray.forget()
            for log in [log for log in outcomes if log.parent == stray.folder]:
                del outcomes[log]
                self._memory.logs.discard(log)
        self._twin = control

    def with_hidden_upstreams(self) -> Change:
        """The change, with the upstreams that only installing shows: those that a released package brings in."""
        others = (one for name, one in self.change.subjects.items() if name != self.repo)
        with suppress(PolyError):
            if any(one.linkable for one in others):
                trial, _ = self._trial(self.candidate)
                is_new = trial.test_env.installed() is None and trial.installation.log not in self._memory.outcomes
                if is_new and (failed := self._prepare(trial)):
                    self._memory.outcomes[trial.installation.log] = failed
                self.change = self.change.with_installed(self.repo, trial.test_env.installed() or ())
        return self.change

    def run(self, states: States, attempt: int = 0, *, cached: bool = True, tests_only: bool = False) -> Outcome:
        """States that come to the same trees are one experiment, with one log."""
        try:
            trial, neighbours = self._trial(states, attempt, tests_only=tests_only)
        except PolyError as error:
            return Outcome(error=error)
        log, outcomes = trial.installation.log, self._memory.outcomes
        if log not in outcomes and cached and (runs := trial.test_env.recall(trial.key)):
            outcomes[log] = replace(_outcome(trial, runs), cached=True)
        if log not in outcomes:
            outcomes[log] = self._prepare(trial) or self._test(trial, neighbours, attempt, tests_only=tests_only)
        return replace(outcomes[log], log=log, folder=trial.installation.checkout if self.keep else None)

    def run_afresh(self, states: States) -> Outcome:
        """Installed anew, since a registry may have gained a release."""
        for test_env in (own := self._trials.at(states).test_env, *self._trials.kin(own)):
            test_env.spoil()
        return self.run(states, cached=False)

    def _trial(self, states: States, attempt: int = 0, *, tests_only: bool = False) -> tuple[Trial, list[Neighbour]]:
        neighbours = Neighbour.all_of(self._trials, states, as_deployed=self.as_deployed)
        company = (self.change.services(self.repo), [neighbour.key for neighbour in neighbours])
        if self.as_deployed:
            states = {**states, **dict.fromkeys(self.change.linked_providers(self.repo), states[self.repo])}
        return self._trials.at(states, company, self.arguments, attempt, tests_only), neighbours

    def _prepare(self, trial: Trial) -> Outcome | None:
        """An outcome only if it fails."""
        memory, log, temporary = self._memory, trial.installation.log, trial.installation.temporary
        if memory.untouched == log:
            return None
        if log not in memory.logs:
            memory.logs.add(log)
            start_afresh(log)
        if trial.test_env.installed() is None:
            progress.step(f"Installing {describe(trial.states)}")
        for leftover in temporary.iterdir() if temporary else ():
            remove_tree(leftover)
        memory.untouched = None
        try:
            self._trials.prepare(trial, self._twin)
        except PolyError as error:
            return Outcome(error=error)
        memory.untouched = log
        return None

    def _test(self, trial: Trial, neighbours: list[Neighbour], attempt: int, *, tests_only: bool) -> Outcome:
        def run(installation: Installation) -> SuiteRuns:
            progress.step(f"Testing {describe(trial.states)}" + (f", run {attempt + 1}" if attempt > 0 else ""))
            return run_tests(installation, self.arguments, tests_only=tests_only or bool(self.arguments))

        self._memory.untouched = None
        if neighbours or trial.installation.settings.needs:
            from polyharness.verify.together import run_together

            run = partial(run_together, self.change, neighbours, run)
        try:
            runs = self._with_lacking_submodules(trial, run(trial.installation))
        except PolyError as error:
            return Outcome(error=error)
        outcome = _outcome(trial, runs)
        if outcome.error is None:
            trial.test_env.remember(trial.key, runs)
        else:
            trial.test_env.spoil()
        return outcome

    def _with_lacking_submodules(self, trial: Trial, runs: SuiteRuns) -> SuiteRuns:
        lacking = trial.test_env.lacking()
        notes = [
            f"It ran without {repo}'s submodule {path}, which could not be fetched."
            for repo in lacking
            for path in lacking[repo]
        ]
        covers = [Cover(path, None, [], "that submodule could not be fetched") for path in lacking.get(self.repo, ())]
        return replace(runs, notes=notes + runs.notes, covers=covers + runs.covers)

    @property
    def _trials(self) -> Trials:
        shared = self._memory.shared = self._memory.shared or Shared(self.folder.with_name(PACKAGES))
        return Trials(self.change, self.repo, self.folder, self.approach, shared, self.keep)

    @property
    def _choice(self) -> Path:
        base = self.change.subjects[self.repo].base_tree
        return self.folder / f"approach-{digest(base, self._trials.surroundings.of_install)}.json"


def _outcome(trial: Trial, runs: SuiteRuns) -> Outcome:
    return Outcome(
        runs.suites,
        runs.proofs,
        unproven_link(trial.installation, runs),
        covers=runs.covers,
        notes=runs.notes,
        doubts=runs.doubts,
        silence=silence_of(trial.installation, runs),
        ran_with=runs.ran_with,
    )
