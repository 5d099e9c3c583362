"""Upstreams whose base is far from what their consumers lock. Linking them can fail tests that nobody touched."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, starmap
from pathlib import Path, PurePosixPath

from polyharness.base.text import plural
from polyharness.git import Git
from polyharness.linking.relations import TreeFacts, version_at
from polyharness.session.local import LocalSession
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes, Produces
from polyharness_graph.versions.rules import Rules

_MANY_COMMITS = 20


@dataclass(frozen=True)
class Drift:
    upstream: str
    package: str
    locked: str
    consumers: list[str]
    base_version: str | None
    tag: str | None
    commits: int | None
    """Between the locked version's tag and the base. None when there is no such tag."""

    def describe(self) -> str:
        far = (
            f"is {plural(self.commits, 'commit')} away from" if self.commits else f"is at {self.base_version}, far from"
        )
        pin = f" To start from that release, use `--repo {self.upstream}@{self.tag}`." if self.tag else ""
        lockers = ", ".join(self.consumers)
        return f"The base of {self.upstream} {far} {self.package} {self.locked}, the version locked by {lockers}.{pin}"


def find_drift(local: LocalSession) -> list[Drift]:
    session = local.state()
    writable = {repo.name: repo.base_sha for repo in session.writable_repos}
    checkouts = {name: path for name, path in local.checkouts(session).items() if name in writable}
    if len(checkouts) < 2:
        return []
    facts = TreeFacts.read(local.home, checkouts, {name: writable[name] for name in checkouts})
    lockers: dict[tuple[Produces, str], set[str]] = defaultdict(set)
    for use in facts.consumes:
        makers = [one for one in facts.produces if (one.ecosystem, one.package) == (use.ecosystem, use.package)]
        for version in _in_use(use) if makers and all(one.repo != use.repo for one in makers) else ():
            lockers[makers[0], version].add(use.repo)
    found = (
        (_measure(checkouts[made.repo], writable[made.repo], made, version, sorted(consumers)), made.ecosystem)
        for (made, version), consumers in lockers.items()
    )
    return [drift for drift, ecosystem in found if _is_far(drift, rules_for(ecosystem))]


def _in_use(use: Consumes) -> Sequence[str]:
    pinned = use.range and rules_for(use.ecosystem, use.dialect).pinned(use.range)
    return use.locked or ([pinned] if pinned else [])


def _measure(checkout: Path, base: str, made: Produces, locked: str, consumers: list[str]) -> Drift:
    git, version = Git(checkout), version_at(made, checkout, base)
    folder, bare = PurePosixPath(made.manifest).parent, locked.removeprefix("v")
    names = [f"{made.package}@{bare}", f"{made.package}-v{bare}", f"{made.package}-{bare}", f"{folder}/v{bare}"]
    tags = set(git.run("tag", "--list").splitlines())
    tag = next((name for name in (*names, f"v{bare}", bare) if name in tags), None)
    only = [f":(literal){folder}"] if folder.parts else []
    count = tag and git.attempt("rev-list", "--count", f"refs/tags/{tag}...{base}", "--", *only)
    return Drift(made.repo, made.package, locked, consumers, version, tag, int(count) if count else None)


def _is_far(drift: Drift, rules: Rules) -> bool:
    steps = any(starmap(rules.is_breaking_step, permutations([drift.locked, drift.base_version])))
    return steps or (drift.commits or 0) >= _MANY_COMMITS
