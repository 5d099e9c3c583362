"""Running one consumer's experiments, each at most once for the same trees, commands, tools and dependencies."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from polyharness._version import __version__
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree
from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.projects import manifests_digest, manifests_in
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.linking.installation import Installation
from polyharness.linking.suites import NoTestsError, run_tests
from polyharness.runner.logs import start_afresh
from polyharness.runner.running import Runner
from polyharness.verify.change import Change, RepoUnderTest, States, describe
from polyharness.verify.environment import TestEnvironment
from polyharness.verify.outcome import Outcome

PACKAGES = ".packages"
"""Beside the benches: what is built from upstreams, by tree."""

_STANDS_KEPT = 6
_Packages = frozenset[tuple[str | None, str]]


@dataclass(frozen=True)
class _Trial:
    key: str
    title: str
    test_env: TestEnvironment
    trees: dict[RepoUnderTest, str]
    installation: Installation


@dataclass
class ExperimentRunner:
    change: Change
    repo: str
    folder: Path
    arguments: Sequence[str] = ()
    keep: bool = False
    """Give each experiment a stand of its own, and leave it as it ran."""
    _outcomes: dict[Path, Outcome] = field(default_factory=dict)
    _logs: set[Path] = field(default_factory=set)
    _manifests: dict[tuple[str, _Packages], str] = field(default_factory=dict)

    @contextmanager
    def held(self, *, afresh: bool) -> Iterator[None]:
        with locked(self.folder.with_name(f".{self.folder.name}.lock")):
            stands = sorted(self.folder.glob("stand-*"), key=lambda test_env: test_env.stat().st_mtime, reverse=True)
            for test_env in [self.folder] if afresh else stands[_STANDS_KEPT:]:
                remove_tree(test_env)
            yield

    def clear(self) -> None:
        for folder in self.folder.glob("stand-*"):
            TestEnvironment(folder).clear()

    def with_hidden_upstreams(self) -> Change:
        """The change, with the upstreams that only installing shows: those that a released package brings in."""
        with suppress(PolyError):
            trial = self._trial(self.change.states(self.repo, "head", others="head"), 0)
            if trial.test_env.installed() is None and (failed := self._prepare(trial)):
                self._outcomes[trial.installation.log] = failed
            self.change = self.change.with_installed(self.repo, trial.test_env.installed() or ())
        return self.change

    def run(self, states: States, attempt: int = 0, *, cached: bool = True) -> Outcome:
        """States that come to the same trees are one experiment, with one log."""
        try:
            trial = self._trial(states, attempt)
        except PolyError as error:
            return Outcome(error=error)
        log = trial.installation.log
        if log not in self._outcomes:
            runs = trial.test_env.recall(trial.key) if cached else None
            self._outcomes[log] = (
                Outcome(runs.suites, runs.proofs, cached=True) if runs else self._prepare(trial) or self._test(trial)
            )
        outcome = replace(self._outcomes[log], log=log, folder=trial.installation.checkout if self.keep else None)
        # A base from before the repo had tests has no failures.
        is_empty_base = isinstance(outcome.error, NoTestsError) and states[self.repo] == "base"
        return replace(outcome, error=None) if is_empty_base else outcome

    def run_afresh(self, states: States) -> Outcome:
        """Installed anew, since a registry may have gained a release."""
        self._trial(states, 0).test_env.spoil()
        return self.run(states, cached=False)

    def _trial(self, states: States, attempt: int) -> _Trial:
        subjects, needs = self.change.subjects, self.change.needs(self.repo, states)
        trees = {name: subjects[name].tree(states[name]) for name in (self.repo, *(need.repo for need in needs))}
        # Config's own commands may go by a range that poly's links would override.
        overridden = _Packages(() if self._has_own_commands else ((need.ecosystem, need.package) for need in needs))
        manifests = {name: self._manifests_of(subjects[name], tree, overridden) for name, tree in trees.items()}
        linked = sorted({(need.repo, need.package, str(need.folder)) for need in needs})
        place = _digest(manifests, linked, self._surroundings, trees if self.keep else None)
        test_env = TestEnvironment(self.folder / f"{'kept' if self.keep else 'stand'}-{place}")
        test_env.folder.mkdir(parents=True, exist_ok=True)
        test_env.folder.touch()
        key = _digest(trees, self._settings.test, self._settings.junit, self.arguments, attempt)
        shared = self.folder.with_name(PACKAGES)
        links = [
            need.link(test_env.checkout(upstream), self.change.config.for_repo(upstream), shared / trees[need.repo])
            for need in needs
            for upstream in [subjects[need.repo]]
        ]
        checkout, log = test_env.checkout(subjects[self.repo]), test_env.folder / f"{key}.log"
        known = None if self._settings.copy_files else manifests_in(subjects[self.repo].checkout, trees[self.repo])
        installation = Installation(self.repo, checkout, self._settings, log, links, throwaway=True, manifests=known)
        title = describe(states) + (f", run {attempt + 1}" if attempt > 0 else "")
        return _Trial(key, title, test_env, {subjects[name]: tree for name, tree in trees.items()}, installation)

    def _prepare(self, trial: _Trial) -> Outcome | None:
        """An outcome only if it fails."""
        if (log := trial.installation.log) not in self._logs:
            self._logs.add(log)
            start_afresh(log)
        if trial.test_env.installed() is None:
            progress.step(f"Installing {trial.title}")
        try:
            trial.test_env.prepare(trial.installation, trial.trees)
        except PolyError as error:
            return Outcome(error=error)
        return None

    def _test(self, trial: _Trial) -> Outcome:
        progress.step(f"Testing {trial.title}")
        try:
            runs = run_tests(trial.installation, self.arguments)
        except PolyError as error:
            return Outcome(error=error)
        if unproven := next((proof for proof in runs.proofs if not proof.proven), None):
            trial.test_env.spoil()
            return Outcome(runs.suites, runs.proofs, trial.installation.explain(unproven))
        trial.test_env.remember(trial.key, runs)
        return Outcome(runs.suites, runs.proofs)

    def _manifests_of(self, subject: RepoUnderTest, tree: str, linked: _Packages) -> str:
        if (tree, linked) not in self._manifests:
            self._manifests[tree, linked] = manifests_digest(subject.checkout, tree, linked)
        return self._manifests[tree, linked]

    @property
    def _has_own_commands(self) -> bool:
        return any(table.setup or table.link for table in (self._settings, *self._settings.projects.values()))

    @cached_property
    def _settings(self) -> RepoSettings:
        return self.change.config.for_repo(self.change.subjects[self.repo])

    @cached_property
    def _surroundings(self) -> list[object]:
        """What an environment depends on besides the manifests: settings, copied files and the tools' versions."""
        settings = self._settings.model_dump(include={"setup", "link", "link_proof", "env", "pass_env", "projects"})
        sources = [Path(text).expanduser() for text in self._settings.copy_files]
        files = sorted(file for source in sources for file in (source, *source.rglob("*")) if file.is_file())
        return [__version__, settings, [(file, file.stat().st_mtime_ns) for file in files], self._tool_versions()]

    def _tool_versions(self) -> list[str]:
        checkout, log = self.change.subjects[self.repo].checkout, self.folder / "versions.log"
        runner = replace(Runner.for_repo(self.repo, self._settings, checkout, log), seconds=60)
        runner.log.unlink(missing_ok=True)
        used, versions = self.change.heads.ecosystems(self.repo), []
        for ecosystem in (ecosystem for ecosystem in ECOSYSTEMS.values() if ecosystem.name in used):
            with suppress(PolyError):
                versions.append(runner.read(ecosystem.version_command))
        return versions


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:12]
