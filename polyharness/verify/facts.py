"""What all repos make and use, indexed so that the cost of judging one repo does not grow with the others."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from polyharness.ecosystems.base import Installed
from polyharness.linking.relations import TreeFacts

_Name = tuple[str, str]


@dataclass(frozen=True)
class BeforeAndAfter:
    bases: TreeFacts
    heads: TreeFacts

    @property
    def either(self) -> TreeFacts:
        return _joined([self.bases, self.heads])


class FactsByRepo:
    def __init__(self, facts: BeforeAndAfter) -> None:
        self._makers: dict[_Name, set[str]] = defaultdict(set)
        for made in facts.either.produces:
            self._makers[made.ecosystem, made.package].add(made.repo)
        # A private package counts once any repo takes it from a folder or from git, also a repo that is left out.
        taken = _taken_directly(facts.bases) & _taken_directly(facts.heads)
        self._bases, self._heads = self._split(facts.bases, taken), self._split(facts.heads, taken)

    def around(self, repo: str, installed: Sequence[Installed] = ()) -> BeforeAndAfter:
        """Those of `repo`, and of each repo whose packages it may reach."""
        part = self.part([repo], installed)
        return BeforeAndAfter(part.bases.with_installed(repo, installed), part.heads.with_installed(repo, installed))

    def part(self, consumers: Sequence[str], installed: Sequence[Installed] = ()) -> BeforeAndAfter:
        names = [(one.ecosystem, package) for one in installed for package in one.packages]
        for own in (side[repo] for repo in consumers for side in (self._bases, self._heads)):
            names += [(use.ecosystem, use.package) for use in own.consumes]
            names += [(lockfile.ecosystem, package) for lockfile in own.lockfiles for package in lockfile.versions]
        reached = dict.fromkeys(consumers)
        for name in names:  # It grows.
            for maker in sorted(self._makers.get(name, set()).difference(reached)):
                reached[maker] = None
                uses = (*self._bases[maker].consumes, *self._heads[maker].consumes)
                names += [(use.ecosystem, use.package) for use in uses if use.direct and use.scope != "dev"]
        return BeforeAndAfter(*(_joined(side[repo] for repo in reached) for side in (self._bases, self._heads)))

    def _split(self, facts: TreeFacts, taken: set[_Name]) -> dict[str, TreeFacts]:
        """Only what decides a link is kept, so no range or address from a manifest can leave the machine with it."""
        repos: dict[str, TreeFacts] = defaultdict(lambda: TreeFacts([], [], [], []))
        for made in facts.produces:
            is_private = made.private and (made.ecosystem, made.package) not in taken
            repos[made.repo].produces.append(replace(made, private=is_private))
        for use in facts.consumes:
            repos[use.repo].consumes.append(replace(use, range=None, locked=(), location=None))
        for lockfile in facts.lockfiles:
            ours = [name for name in lockfile.versions if (lockfile.ecosystem, name) in self._makers]
            repos[lockfile.repo].lockfiles.append(replace(lockfile, versions={name: [] for name in ours}))
        for edge in facts.manual:
            repos[edge.consumer].manual.append(replace(edge, name="", file=None))
        return repos


def _taken_directly(facts: TreeFacts) -> set[_Name]:
    return {(use.ecosystem, use.package) for use in facts.consumes if use.origin != "registry"}


def _joined(parts: Iterable[TreeFacts]) -> TreeFacts:
    whole = TreeFacts([], [], [], [])
    for part in parts:
        whole.produces.extend(part.produces)
        whole.consumes.extend(part.consumes)
        whole.lockfiles.extend(part.lockfiles)
        whole.manual.extend(part.manual)
    return whole
