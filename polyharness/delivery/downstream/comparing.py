"""What the change takes away from each consumer's own lines, and what that adds to the verdict of its tests."""

import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import NoReturn

from polyharness.base.errors import PolyError
from polyharness.base.text import plural
from polyharness.contracts.trees import LazyTree
from polyharness.delivery.downstream.knowledge import Knowledge
from polyharness.delivery.downstream.result import Consumer, Line, Verdict
from polyharness.git import Git
from polyharness.linking.relations import version_at
from polyharness.repos.git_tree import GitTree
from polyharness_graph.contracts.impact import Contracts
from polyharness_graph.contracts.model import Impact
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes, Repo
from polyharness_graph.reading import read_repo

_AT_ONCE = 25  # Each has a git process that reads for it.


@dataclass
class Compared:
    undeclared: list[Line] = field(default_factory=list)
    declared: list[Line] = field(default_factory=list)
    doubtful: list[Line] = field(default_factory=list)
    """It may use what is gone, or it calls something that has changed."""
    unlikely: list[Line] = field(default_factory=list)
    is_whole: bool = True

    @property
    def lines(self) -> list[Line]:
        return [*self.undeclared, *self.declared, *self.doubtful, *self.unlikely]


def compare(knowledge: Knowledge, commits: Mapping[str, tuple[Git, str]], *, is_breaking: bool) -> dict[str, Compared]:
    """Each at the very commit that is tested, which may be later than the one in the graph."""
    upstream, names = knowledge.upstream, list(commits)
    found: dict[str, Compared] = {}
    with GitTree(Git(upstream.checkout), upstream.base) as old, GitTree(Git(upstream.checkout), upstream.tree) as new:
        base = Revision.of(upstream.name, old, knowledge.base)
        head = Revision.of(upstream.name, new, read_repo(Repo(upstream.name, upstream.url), new, knowledge.base.memo))
        comparer = _Comparer(knowledge, base, head, is_breaking)
        for start in range(0, len(names), _AT_ONCE):
            found |= comparer.batch({name: commits[name] for name in names[start : start + _AT_ONCE]})
    return found


def with_comparison(tested: Consumer, compared: Compared) -> Consumer:
    """Tests that pass do not clear a line that uses what is gone, since they may never reach it."""
    seen = {(line.file, line.line) for line in compared.undeclared + compared.declared}
    by_tests = [line for line in tested.lines if (line.file, line.line) not in seen]
    placed = {(line.file, line.line) for line in by_tests}
    unsure = [line for line in compared.doubtful + compared.unlikely if (line.file, line.line) not in placed]
    tested = replace(tested, lines=[*compared.undeclared, *compared.declared, *by_tests, *unsure])
    uses = f"what this change removes or breaks, in {plural(len(seen), 'line')}"
    if tested.verdict in ("upstream_break", "needs_adapting"):
        return tested
    if compared.undeclared and tested.verdict == "pass":
        hint = "Check that line. If it is a real use, the repo's tests do not cover it."
        return replace(tested, verdict="inconclusive", reason=f"Its tests pass, but it uses {uses}.", hint=hint)
    if seen:
        verdict: Verdict = "upstream_break" if compared.undeclared else "needs_adapting"
        return replace(tested, verdict=verdict, reason=f"It uses {uses}.", hint=None, error=None, log=None)
    if tested.verdict == "compared" and (compared.doubtful or not compared.is_whole):
        cause = "Something that it calls has changed" if compared.doubtful else "Not all of its files could be searched"
        hint = "To test the two together, describe this repo under `[services]` in config.toml, and name it in `needs`."
        return replace(
            tested, verdict="untested", reason=f"{cause}, and no test ran the two repos together.", hint=hint
        )
    return tested


@dataclass(frozen=True)
class _Comparer:
    knowledge: Knowledge
    base: Revision
    head: Revision
    is_breaking: bool

    def batch(self, commits: Mapping[str, tuple[Git, str]]) -> dict[str, Compared]:
        graph, name = self.knowledge.graph, self.base.repo
        found, given = {one: Compared(is_whole=False) for one in commits}, {}
        with ExitStack() as stack:
            for one, (git, commit) in commits.items():
                with suppress(PolyError):
                    tree = stack.enter_context(GitTree(git, commit))
                    given[one] = Revision.of(one, tree, read_repo(Repo(one), tree, graph.index.memo(one)))
            # The other repos are not searched. They only show that a call may be meant for another service.
            others = {one.name: LazyTree(_absent, stack) for one in graph.repos if one.name not in (name, *given)}
            contracts = Contracts({**given, name: self.base}, {**given, name: self.head}, graph, others)
            impact = contracts.impact(unused_packages=False)
            return found | {one: self._of(revision, impact) for one, revision in given.items()}

    def _of(self, consumer: Revision, impact: Impact) -> Compared:
        found = Compared(is_whole=all(problem.repo != consumer.repo for problem in impact.unsearched))
        for change in impact.repos:
            uses = [(loss, use) for loss in change.losses for use in loss.uses if use.repo == consumer.repo]
            for loss, use in uses:
                sure = found.declared if self._is_declared(loss.package) else found.undeclared
                group = found.unlikely if use.is_unlikely else found.doubtful if use.doubt else sure
                group.append(Line(use.file, use.line, str(loss), "comparison", use.doubt))
            named = {(line.file, line.line) for line in found.lines}
            for call in change.calls:
                if call.repo == consumer.repo and call.concern and (call.file, call.line) not in named:
                    # A gateway's concern names the repo behind it, which may be private.
                    concern = re.sub(r"(?<=no longer forwards that) to .*", "", call.concern)
                    line = Line(call.file, call.line, f"it calls {call.name}, and {concern}", "comparison")
                    (found.unlikely if call.is_doubtful else found.doubtful).append(line)
        # With its package gone, no experiment can hold the old consumer and the new upstream.
        gone = {(one.ecosystem, one.package) for one in self.base.products} - self._made
        for row in (one for one in consumer.facts if isinstance(one, Consumes) and one.direct):
            if (row.ecosystem, row.package) in gone and not self._is_unreadable(row.ecosystem):
                line = Line(row.manifest, row.line, f"the package {row.package} is gone", "comparison")
                (found.declared if self.is_breaking else found.undeclared).append(line)
        return found

    @property
    def _made(self) -> set[tuple[str, str]]:
        return {(one.ecosystem, one.package) for one in self.head.products}

    def _is_unreadable(self, ecosystem: str) -> bool:
        return any(one.ecosystem == ecosystem and one not in self.base.problems for one in self.head.problems)

    def _is_declared(self, package: str | None) -> bool:
        upstream = self.knowledge.upstream
        before, after = ([one for one in side.products if one.package == package] for side in (self.base, self.head))
        return self.is_breaking or any(
            rules_for(old.ecosystem).is_breaking_step(
                version_at(old, upstream.checkout, upstream.base), version_at(new, upstream.checkout, upstream.tree)
            )
            for old, new in zip(before, after, strict=False)
        )


def _absent() -> NoReturn:
    raise PolyError("it is not one of these consumers")
