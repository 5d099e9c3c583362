"""A change to some repos, held against everything that calls or imports them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from polyharness_graph.apis.findings import Api
from polyharness_graph.contracts.comparison import Comparison, Reach
from polyharness_graph.contracts.handlers import Handlers
from polyharness_graph.contracts.model import ELSEWHERE, GONE, Call, ContractChange, Impact, Loss, Skew, Use
from polyharness_graph.contracts.operations import Operations
from polyharness_graph.contracts.packages import Package
from polyharness_graph.contracts.protobuf import Protobuf, methods_called
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.contracts.unserved import unserved_calls
from polyharness_graph.contracts.wiring import Revisions, Wiring, calls_to
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.graph import Graph
from polyharness_graph.model import Consumes, DoubtfulEdge, Edge, Problem, Produces
from polyharness_graph.tree import Tree


class Contracts:
    def __init__(
        self,
        bases: Revisions,
        heads: Revisions,
        graph: Graph | None = None,
        others: Mapping[str, Tree] | None = None,
    ) -> None:
        """A repo that has not changed has one object as its base and its head.

        `others` are the repos of `graph` to search besides, each with its tree as it was indexed.
        """
        self._bases, self._heads = bases, heads
        self._graph, self._trees = graph or Graph(), others or {}
        self._changed = [name for name in heads if heads[name] is not bases[name]]
        self._opened: dict[str, Revision] = {}
        self._unsearched: dict[str, Problem] = {}

    def impact(self, *, unused_packages: bool = True) -> Impact:
        """Without `unused_packages`, a package that no known repo depends on is not compared."""
        repos = [self._change(name, unused_packages) for name in self._changed]
        used = {(use.repo, use.file, use.line) for one in repos for loss in one.losses for use in loss.uses}
        added = (
            call for name in self._changed for call in unserved_calls(self._wiring, self._bases, self._heads, name)
        )
        unserved = [call for call in added if (call.repo, call.file, call.line) not in used]
        unread = [problem for one in (*self._heads.values(), *self._opened.values()) for problem in one.unread]
        providers: dict[str, set[str]] = defaultdict(set)
        for provider, caller in [*self._pairs, *((call.provider, call.repo) for call in unserved)]:
            providers[caller] |= {provider} & self._heads.keys()
        indexed = {repo.name: repo.sha for repo in self._graph.repos if repo.name in self._trees}
        return Impact(
            repos,
            unserved,
            [*self._unsearched.values(), *unread],
            dict.fromkeys(self._heads) | indexed,
            {caller: sorted(names) for caller, names in providers.items() if names},
        )

    def skews(self) -> list[Skew]:
        """For each pair of the given repos in which one calls the other. Doubtful calls do not count."""
        skews = []
        for provider, caller in self._pairs:
            lost, is_sure_of_lost = self._needed(self._bases, self._heads, provider, caller)
            new, is_sure_of_new = self._needed(self._heads, self._bases, provider, caller)
            skews.append(Skew(provider, caller, lost, new, (is_sure_of_lost, is_sure_of_new)))
        return skews

    def _needed(self, old: Revisions, new: Revisions, provider: str, caller: str) -> tuple[list[Loss], bool]:
        """What the caller uses at `old` and the provider lacks at `new`, and whether that is sure to be all."""
        if provider not in self._changed:
            return [], True
        reaches = self._wiring.reaches(old, new, old, provider).get(caller, [])
        found: dict[Loss, list[Use]] = defaultdict(list)
        is_certain = True
        for comparison in _api_comparisons(old[provider], new[provider]):
            is_certain &= not any(comparison.concern(reach.edge) for reach in reaches)
            for loss, use in self._uses(comparison, old[caller], reaches):
                found[loss] += [] if use.doubt else [use]
                is_certain &= not use.doubt or use.is_unlikely
        return [replace(loss, uses=sorted(set(uses))) for loss, uses in found.items() if uses], is_certain

    def _change(self, name: str, unused_packages: bool) -> ContractChange:
        base, head = self._bases[name], self._heads[name]
        apis = list(_api_comparisons(base, head))
        reaches = self._wiring.reaches(self._bases, self._heads, self._heads, name) if base.offers else {}
        for edge in self._added_by_hand(name):
            reaches.setdefault(edge.consumer, []).append(Reach(edge, []))
        searches = [(one, caller) for one in apis for caller in reaches]
        packages: dict[Package, list[str]] = {}
        for product in base.products:
            users = self._users(product)
            if users or (unused_packages and not product.private):
                packages[package := Package(base, head, product)] = users
                searches += [(package, user) for user in users]
        comparisons = [*apis, *packages]
        found: dict[Loss, list[Use]] = {loss: [] for one in comparisons for loss in one.losses}
        for comparison, caller in searches:
            for loss, use in self._uses(comparison, self._revision(caller), reaches.get(caller, [])):
                found.setdefault(loss, []).append(self._unless_edited(loss, use))
        unread = [problem for problem in head.problems if problem.ecosystem == "api"]
        broken = {(use.repo, use.file, use.line) for uses in found.values() for use in uses if not use.doubt}
        return ContractChange(
            name,
            [what for one in comparisons for what in one.compared],
            [replace(loss, uses=_surest(uses)) for loss, uses in found.items()],
            [
                call
                for call in dict.fromkeys(self._calls(name, apis))
                if (call.repo, call.file, call.line) not in broken
            ],
            list(dict.fromkeys([*(problem for one in comparisons for problem in one.unknown), *unread])),
            {
                package.name: unsearched
                for package, users in packages.items()
                if package.losses and (unsearched := [user for user in users if user in self._unsearched])
            },
        )

    def _uses(self, comparison: Comparison, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        sure = [reach for reach in reaches if not isinstance(reach.edge, DoubtfulEdge)]
        doubtful = [reach for reach in reaches if isinstance(reach.edge, DoubtfulEdge)]
        try:
            yield from comparison.uses(caller, sure)
            if doubtful:
                yield from ((loss, replace(use, doubt=ELSEWHERE)) for loss, use in comparison.uses(caller, doubtful))
        except UnreadableError as error:
            self._unsearched[caller.repo] = Problem(caller.repo, None, None, error.reason)

    def _unless_edited(self, loss: Loss, use: Use) -> Use:
        """A member that has only changed its type keeps its name, so a line that has adapted looks like any other."""
        if use.doubt or use.repo not in self._changed or loss.change == GONE or "required" in loss.change:
            return use
        is_edited = self._bases[use.repo].tree.blobs.get(use.file) != self._heads[use.repo].tree.blobs[use.file]
        return replace(use, doubt="its file was edited too, and may have been adapted") if is_edited else use

    def _calls(self, name: str, comparisons: Sequence[Comparison]) -> Iterator[Call]:
        base, head = self._bases[name], self._heads[name]
        handlers, members = Handlers(base, head), [one for one in comparisons if not isinstance(one, Operations)]
        edges = calls_to(head, self._wiring.edges(self._heads, self._heads))
        served = {(edge.consumer, edge.file, edge.line) for edge in edges}
        earlier = calls_to(base, self._wiring.edges(self._bases, self._heads))
        for edge in [*edges, *(edge for edge in earlier if (edge.consumer, edge.file, edge.line) not in served)]:
            concern = next(filter(None, (one.concern(edge) for one in comparisons)), None)
            if edge.consumer in self._unsearched and any(one.losses for one in members):
                concern = f"it has lost members, and {edge.consumer} could not be searched for them"
            concern = concern or handlers.edit(head.code_behind.get(edge.name, edge.name), self._methods(head, edge))
            yield _call(edge, concern)
        reached = {edge.consumer for edge in [*edges, *earlier]}
        yield from (_call(edge, None) for edge in self._added_by_hand(name) if edge.consumer not in reached)
        for edge in self._wiring.cut_off(base, self._heads):
            yield _call(edge, f"it no longer forwards that to {edge.producer}")

    def _added_by_hand(self, name: str) -> list[Edge]:
        """Such an edge has no line, but it says where to look."""
        edges = self._graph.edges if self._bases[name].offers else ()
        known = (edge for edge in edges if edge.consumer in self._heads or edge.consumer in self._trees)
        return [edge for edge in known if (edge.kind, edge.producer) == ("manual", name)]

    def _methods(self, provider: Revision, edge: Edge) -> frozenset[str]:
        return (
            methods_called(provider, self._revision(edge.consumer), edge) if edge.ecosystem == "grpc" else frozenset()
        )

    def _users(self, product: Produces) -> list[str]:
        index = self._graph.index
        asking = {row.repo for row in index.rows(Consumes, product.package) if row.ecosystem == product.ecosystem}
        locking = {one.repo for one in index.lockfiles(product.package) if one.ecosystem == product.ecosystem}
        makers = {row.repo for row in index.rows(Produces, product.package) if row.ecosystem == product.ecosystem}
        given = [name for name, head in self._heads.items() if head.depends_on(product)]
        given = [name for name in given if all(one.package != product.package for one in self._heads[name].products)]
        users = [*given, *sorted((asking | locking).intersection(self._trees) - makers)]
        kept = (name for name in users if not self._graph.is_removed(name, product.repo, product.package))
        return [name for name in kept if name != product.repo]

    def _revision(self, name: str) -> Revision:
        if name not in self._heads and name not in self._opened:
            self._opened[name] = Revision(name, self._trees[name], self._other_apis.get(name, ()))
        return self._heads.get(name) or self._opened[name]

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        sides = ((self._bases, self._bases), (self._bases, self._heads), (self._heads, self._heads))
        edges = (edge for side in sides for edge in self._wiring.edges(*side) if not isinstance(edge, DoubtfulEdge))
        pairs = {(edge.producer, edge.consumer) for edge in edges if edge.producer != edge.consumer}
        return sorted(pair for pair in pairs if self._heads.keys() >= set(pair))

    @cached_property
    def _other_apis(self) -> dict[str, Sequence[Api]]:
        is_needed = any(self._bases[name].apis or self._heads[name].apis for name in self._changed)
        collected = self._graph.index.collected("api") if is_needed else {}
        return {name: apis for name, apis in collected.items() if name in self._trees}

    @cached_property
    def _wiring(self) -> Wiring:
        return Wiring(self._other_apis, self._graph.is_removed)


def _api_comparisons(old: Revision, new: Revision) -> Iterator[Comparison]:
    kinds = {(api.protocol, api.role) for api in old.offers}
    protocols = {protocol for protocol, _ in kinds}
    if kinds:
        yield Operations(old, new)
    if ("http", "declares") in kinds:
        from polyharness_graph.contracts.openapi import OpenApi

        yield OpenApi(old, new)
    if "grpc" in protocols:
        yield Protobuf(old, new)
    if "graphql" in protocols:
        from polyharness_graph.contracts.graphql import GraphQl  # graphql-core is slow to import.

        yield GraphQl(old, new)


def _call(edge: Edge, concern: str | None) -> Call:
    return Call(edge.consumer, edge.file or ".", edge.line, edge.name, isinstance(edge, DoubtfulEdge), concern)


def _surest(uses: Collection[Use]) -> list[Use]:
    """Each line once, and those without a doubt first."""
    return list(dict.fromkeys(sorted(uses, key=lambda use: (use.doubt is not None, use))))
