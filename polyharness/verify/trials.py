"""From the states of a repo and its upstreams to the environment that holds them, and the key of its results."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import Approach
from polyharness.ecosystems.projects import manifests_digest, manifests_in
from polyharness.linking.installation import Installation, Link
from polyharness.linking.relations import LinkNeed
from polyharness.runner.running import NO_LOG, Runner
from polyharness.verify.change import Change, RepoUnderTest, States
from polyharness.verify.environment import TestEnvironment
from polyharness.verify.surroundings import Surroundings, digest

PACKAGES = ".packages"
"""Beside the repos' folders: what is built from upstreams, by tree."""

_ENVIRONMENTS_KEPT = 8
_Packages = frozenset[tuple[str | None, str]]


@dataclass(frozen=True)
class Trial:
    key: str
    test_env: TestEnvironment
    trees: dict[RepoUnderTest, str]
    installation: Installation
    needs: list[LinkNeed]
    states: States


@dataclass
class Shared:
    """By all the trials of one verdict."""

    packages: Path
    temporary: Path | None = None
    manifests: dict[tuple[str, _Packages], str] = field(default_factory=dict)
    surroundings: dict[str, Surroundings] = field(default_factory=dict)


@dataclass(frozen=True)
class Trials:
    change: Change
    repo: str
    folder: Path
    approach: Approach
    shared: Shared
    keep: bool = False

    @property
    def settings(self) -> RepoSettings:
        return self.change.settings(self.repo)

    @property
    def surroundings(self) -> Surroundings:
        if self.repo not in self.shared.surroundings:
            runner = Runner.for_repo(self.repo, self.settings, self.change.subjects[self.repo].checkout, NO_LOG)
            ecosystems = self.change.around(self.repo).heads.ecosystems(self.repo)
            self.shared.surroundings[self.repo] = Surroundings.of(runner, self.settings, ecosystems)
        return self.shared.surroundings[self.repo]

    def at(self, states: States, *besides: object) -> Trial:
        """`besides` is whatever else its result depends on."""
        subjects, needs, around = self.change.subjects, self.change.needs(self.repo, states), self.surroundings
        trees = {name: subjects[name].tree(states[name]) for name in (self.repo, *(need.repo for need in needs))}
        test_env = self._environment(trees, needs)
        key = digest(trees, around.of_run, [self._how_built(need.repo) for need in needs], besides)
        subject = subjects[self.repo]
        installation = Installation(
            self.repo,
            test_env.checkout(subject),
            self.settings,
            test_env.folder / f"{key}.log",
            [need.link(test_env.checkout(subjects[need.repo]), self.change.settings(need.repo)) for need in needs],
            throwaway=True,
            manifests=None if self.settings.copy_files else manifests_in(subject.checkout, trees[self.repo]),
            tools=self.change.tools,
            approach=self.approach,
            temporary=self.shared.temporary,
        )
        return Trial(key, test_env, {subjects[name]: tree for name, tree in trees.items()}, installation, needs, states)

    def prepare(self, trial: Trial, start_from: TestEnvironment | None = None) -> None:
        """Install or refresh it. It starts from the install of another, `start_from` if that can be."""
        whole = sorted((one for one in self.kin(trial.test_env) if one.is_whole), key=lambda one: one != start_from)
        twin = whole[0].checkout(self.change.subjects[self.repo]) if whole else None
        links = [self._link(trial, need) for need in trial.needs]
        trial.test_env.prepare(replace(trial.installation, links=links, twin=twin), trial.trees)

    def kin(self, test_env: TestEnvironment) -> list[TestEnvironment]:
        """The others with the same links, tools and approach, the one last used first."""
        family = test_env.folder.name.partition("-")[2][:6]
        folders = _last_used_first(self.folder, f"*-{family}????????")
        return [TestEnvironment(folder) for folder in folders if folder != test_env.folder]

    def _environment(self, trees: dict[str, str], needs: list[LinkNeed]) -> TestEnvironment:
        # Config's own commands may go by a range that poly's links would override.
        has_own_commands = any(one.setup or one.link for one in (self.settings, *self.settings.projects.values()))
        overridden = _Packages(() if has_own_commands else ((need.ecosystem, need.package) for need in needs))
        manifests = {name: self._manifests_of(name, tree, overridden) for name, tree in trees.items()}
        linked = sorted({(need.repo, need.package, str(need.folder)) for need in needs})
        family = digest(linked, self.surroundings.of_install, self.approach)[:6]
        place = digest(manifests, family, trees if self.keep else None)[:8]
        folder = self.folder / f"{'kept' if self.keep else 'stand'}-{family}{place}"
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        return TestEnvironment(folder)

    def _link(self, trial: Trial, need: LinkNeed) -> Link:
        upstream = self.change.subjects[need.repo]
        cache = self.shared.packages / f"{trial.trees[upstream]}-{self._how_built(need.repo)}"
        date = partial(upstream.date, trial.states[need.repo])
        return need.link(trial.test_env.checkout(upstream), self.change.settings(need.repo), cache, date)

    def _how_built(self, upstream: str) -> str:
        settings = self.change.settings(upstream)
        return digest(self.surroundings.variables, settings.build, settings.env)

    def _manifests_of(self, repo: str, tree: str, linked: _Packages) -> str:
        if (tree, linked) not in self.shared.manifests:
            self.shared.manifests[tree, linked] = manifests_digest(self.change.subjects[repo].checkout, tree, linked)
        return self.shared.manifests[tree, linked]


def surplus_environments(*folders: Path) -> Iterator[Path]:
    for folder in folders:
        yield from _last_used_first(folder, "stand-*")[_ENVIRONMENTS_KEPT:]


def _last_used_first(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern), key=lambda one: one.stat().st_mtime, reverse=True)
