"""The change under test: each repo's base and head, fixed when verifying starts, and how the repos relate."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.config import Config, load_config
from polyharness.config.repos import RepoSettings
from polyharness.config.services import ServiceSettings
from polyharness.config.team import load_accepted
from polyharness.ecosystems.base import Installed
from polyharness.git import Git, sized_entries
from polyharness.linking.relations import LinkNeed, State, TreeFacts, version_at
from polyharness.repos.remembered import remembered
from polyharness.verify.beside import folders_beside
from polyharness.verify.facts import BeforeAndAfter, FactsByRepo
from polyharness.workspace.changes import working_tree
from polyharness.workspace.scratch import refs_for_a_copy
from polyharness.workspace.submodule_edits import with_submodule_edits
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Produces

States = Mapping[str, State]
"""For a consumer and each of its upstreams."""

_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "poly"), ("EMAIL", "poly@localhost"))
}


def describe(states: States) -> str:
    return ", ".join(f"{name} {state}" for name, state in states.items())


@dataclass(frozen=True)
class RepoUnderTest:
    name: str
    url: str
    folder: str
    checkout: Path
    base_sha: str
    base_tree: str
    head_tree: str
    linkable: bool
    """Whether consumers get it from here. Otherwise they get its release."""
    lands: bool = False
    """Whether its head is to be merged. Then its services run from there, since a caller has no release to stay on."""

    @classmethod
    def read(cls, name: str, url: str, folder: str, checkout: Path, base_sha: str, *, linkable: bool) -> Self:
        base_tree = Git(checkout).tree_of(base_sha)
        head_tree = with_submodule_edits(checkout, working_tree(checkout))
        return cls(name, url, folder, checkout, base_sha, base_tree, head_tree, linkable)

    @property
    def changed(self) -> bool:
        return self.head_tree != self.base_tree

    def tree(self, state: State) -> str:
        return self.head_tree if state == "head" else self.base_tree

    def date(self, state: State) -> datetime:
        """Of its base, or of the last commit under its head."""
        git = Git(self.checkout)
        commit = git.pinned("HEAD") if state == "head" else self.base_sha
        content = git.loose("commit", commit) or git.about(commit).read("cat-file", "commit", commit)
        seconds = re.search(rb"(?m)^committer .* (\d{1,10}) \S+$", content)
        return datetime.fromtimestamp(int(seconds[1]) if seconds else 0, UTC)

    def changed_paths(self) -> list[str]:
        listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", self.base_tree, self.head_tree)
        return Git(self.checkout).about(self.base_tree, self.head_tree).fields(*listing) if self.changed else []

    @property
    def changes_tests(self) -> bool:
        return any(re.search("test|spec", path) for path in self.changed_paths())

    def paths(self) -> list[str]:
        return [row.partition("\t")[2] for row in sized_entries(Git(self.checkout), self.head_tree)]

    def commit_with(self, tree: str, date: datetime | None = None) -> str:
        """The base, or one commit on it. No ref keeps that, as none keeps the tree."""
        if tree == self.base_tree:
            return self.base_sha
        dates = {f"GIT_{role}_DATE": f"@{date.timestamp():.0f} +0000" for role in ("AUTHOR", "COMMITTER") if date}
        git = Git(self.checkout).with_env(**_NOBODY, **dates).about(self.base_sha, tree)
        return git.run("commit-tree", "--no-gpg-sign", "-p", self.base_sha, "-m", "The session's work", tree)

    @cached_property
    def refs(self) -> str:
        return refs_for_a_copy(Git(self.checkout))

    def version(self, made: Produces, state: State) -> str | None:
        return version_at(made, self.checkout, self.tree(state))


class _OnDemand(dict[str, list[str]]):
    """Each repo is judged with a Change of its own, which must not work out the upstreams of hundreds of others."""

    def __init__(self, find: Callable[[str], list[str]]) -> None:
        self._find = find

    def __missing__(self, repo: str) -> list[str]:
        return self.setdefault(repo, self._find(repo))


@dataclass(frozen=True)
class Change:
    config: Config
    subjects: dict[str, RepoUnderTest]
    facts: FactsByRepo
    declared_breaking: Collection[str]
    tools: Path
    beside: Mapping[str, list[str]]
    """For each repo, those into whose checkouts its code reaches by a relative path."""
    known_settings: dict[str, RepoSettings] = field(default_factory=dict)
    """By repo. Those that are missing come from config."""
    installed: Mapping[str, Sequence[Installed]] = field(default_factory=dict)
    _service_repos: dict[str, RepoUnderTest | None] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        home: Home,
        subjects: dict[str, RepoUnderTest],
        declared_breaking: Collection[str],
        cache: Path | None = None,
    ) -> Self:
        config, checkouts = load_config(home), {name: subject.checkout for name, subject in subjects.items()}

        def facts(state: State) -> TreeFacts:
            trees = {name: subject.tree(state) for name, subject in subjects.items()}
            read = partial(TreeFacts.read, home, checkouts, trees)
            about = (trees, [one.url for one in subjects.values()], config.graph, config.repos, load_accepted(home))
            return remembered(cache / f".facts-of-{state}", about, read) if cache else read()

        linkable = {one.folder: one.name for one in subjects.values() if one.linkable}

        def beside(name: str) -> list[str]:
            own = subjects[name]
            if len(linkable) == own.linkable:
                return []
            read = partial(folders_beside, own.checkout, trees := sorted({own.base_tree, own.head_tree}))
            folders = remembered(cache / f".beside-{own.folder}", trees, read) if cache else read()
            return [linkable[folder] for folder in folders if folder in linkable and folder != own.folder]

        both = FactsByRepo(BeforeAndAfter(facts("base"), facts("head")))
        return cls(config, subjects, both, declared_breaking, home.cached(Cached.TOOLS), _OnDemand(beside))

    def with_installed(self, repo: str, environments: Sequence[Installed]) -> Self:
        return replace(self, installed={**self.installed, repo: [*self.installed.get(repo, ()), *environments]})

    def around(self, repo: str) -> BeforeAndAfter:
        """What it makes and uses, and what the repos do whose packages it may reach."""
        return self.facts.around(repo, self.installed.get(repo, ()))

    def involved(self, repo: str) -> list[str]:
        """The repos that its experiments check out: itself first."""
        return [repo, *sorted({*self.upstreams[repo], *self.neighbours(repo)})]

    @cached_property
    def upstreams(self) -> dict[str, list[str]]:
        """Of each repo: those that are linked into it, and those that run beside it with what is linked into them."""

        def find(repo: str) -> list[str]:
            neighbours = self.neighbours(repo)
            linked = (upstream for one in (repo, *neighbours) for upstream in self.linked[one])
            running = (one for one in neighbours if self.subjects[one].linkable or self.subjects[one].lands)
            return sorted({*linked, *running} - {repo})

        return _OnDemand(find)

    def settings(self, repo: str) -> RepoSettings:
        if repo not in self.known_settings:
            self.known_settings[repo] = self.config.for_repo(self.subjects[repo])
        return self.known_settings[repo]

    def services(self, repo: str) -> dict[str, ServiceSettings]:
        """Those that its tests need, in the order in which they start."""
        return self.config.services_for(self.settings(repo).needs)

    def providers(self, repo: str) -> dict[str, str]:
        """The repos of those services, by service."""
        services, repos = self.services(repo), self._service_repos
        for name in (name for name in services if name not in repos):
            repos[name] = services[name].repo_among(self.subjects.values())
        return {name: subject.name for name in services if (subject := repos[name])}

    def neighbours(self, repo: str) -> list[str]:
        """The repos that are installed by themselves for its tests, rather than linked into it."""
        beside = (name for name in self.beside[repo] if name not in self.linked[repo])
        return sorted({*self.providers(repo).values(), *beside} - {repo})

    def linked_providers(self, repo: str) -> set[str]:
        """The repos of its services of which it also uses a package, such as a client library."""
        return set(self.providers(repo).values()).intersection(self.linked[repo])

    @cached_property
    def linked(self) -> dict[str, list[str]]:
        """Of each repo: those whose packages it needs, directly or not, before the change or after it."""

        def find(repo: str) -> list[str]:
            facts = self.around(repo).either
            near = {*(made.repo for made in facts.produces), *(edge.producer for edge in facts.manual)}
            linkable = {name for name in near if name in self.subjects and self.subjects[name].linkable}
            return sorted({need.repo for need in self._needs(facts, repo, linkable)})

        return _OnDemand(find)

    def changed_upstreams(self, repo: str) -> list[str]:
        return [name for name in self.upstreams[repo] if self.subjects[name].changed]

    def states(self, repo: str, own: State, *, heads: Collection[str] = (), others: State = "base") -> States:
        return {repo: own} | {name: "head" if name in heads else others for name in self.upstreams[repo]}

    def needs(self, repo: str, states: States) -> list[LinkNeed]:
        """Raises when `repo` uses a package that its upstream no longer makes: the release would be used unnoticed."""
        near = self.around(repo)
        facts = near.bases.mixed(near.heads, [name for name, state in states.items() if state == "head"])
        made = {(one.ecosystem, one.package) for one in facts.produces}
        lost = [one for one in near.bases.produces if (one.ecosystem, one.package) not in made]
        linked = [name for name, state in states.items() if state != "released"]
        needs = self._needs(replace(facts, produces=facts.produces + lost), repo, linked)
        for need in needs:
            if need.ecosystem and (need.ecosystem, need.package) not in made:
                raise _lost(repo, need, [one.package for one in facts.produces if one.repo == need.repo])
        return needs

    def uses_directly(self, consumer: str, upstream: str) -> bool:
        heads = self.around(consumer).heads
        made = {(one.ecosystem, one.package) for one in heads.produces if one.repo == upstream}
        uses = (use for use in heads.consumes if use.repo == consumer and use.direct)
        return any((use.ecosystem, use.package) in made for use in uses) or upstream in self.neighbours(consumer)

    def is_breaking(self, upstream: str, consumer: str) -> bool:
        """The plan says so, or a package that `consumer` used is gone or has taken a breaking step."""
        near = self.around(consumer)
        used = {(need.ecosystem, need.package) for need in self._needs(near.bases, consumer, [upstream])}
        after = {(one.ecosystem, one.package): one for one in near.heads.produces if one.repo == upstream}
        subject = self.subjects[upstream]
        return upstream in self.declared_breaking or any(
            name not in after
            or rules_for(one.ecosystem).is_breaking_step(
                subject.version(one, "base"), subject.version(after[name], "head")
            )
            for one in near.bases.produces
            if one.repo == upstream and (name := (one.ecosystem, one.package)) in used
        )

    def _needs(self, facts: TreeFacts, repo: str, upstreams: Collection[str]) -> list[LinkNeed]:
        return facts.needs(repo, upstreams, self.settings(repo))


class LostPackageError(PolyError):
    pass


def _lost(repo: str, need: LinkNeed, made: list[str]) -> PolyError:
    instead = f" It now produces {', '.join(made[:3])}." if made else ""
    return LostPackageError(
        f"{repo} uses {need.package}, which {need.repo} no longer produces.{instead}",
        hint=f"Update {repo} to the new name, or fix the manifest of {need.repo}.",
    )
