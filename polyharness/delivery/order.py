"""The order in which a session's repos land."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Self

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.delivery.policy import LandingPolicy
from polyharness.session.deployment import kept_safe, recorded_needs, recorded_pairs, required_steps, with_preferred
from polyharness.session.events.delivery import LandingOrderSet
from polyharness.session.events.landing import RevertOpened
from polyharness.session.events.verification import MixedPair, Verified
from polyharness.session.state import Session
from polyharness.workspace.changes import working_trees
from polyharness_graph.model import SERVICE_KINDS, Edge


@dataclass(frozen=True)
class LandingOrder:
    waves: list[list[str]]
    """The repos of a cycle share a wave."""
    upstreams: dict[str, list[str]]
    """The direct ones."""
    pairs: Sequence[MixedPair] = field(default=(), compare=False)
    """The changed repos that call each other, and which of each two can be deployed first."""

    @classmethod
    def of_session(cls, home: Home, session: Session, checkouts: Mapping[str, Path]) -> Self:
        """Upstreams first, unless the session reverts another."""
        needs = [Edge(consumer, provider, "api", "", None, None) for provider, consumer in recorded_needs(session)]
        calls = [edge for edge in needs if {edge.consumer, edge.producer} <= checkouts.keys()]
        policy = LandingPolicy.of(session)
        calls += _broken_calls(home, session, checkouts) if policy.all_or_nothing else []
        pairs = _pairs_now(session, checkouts)
        order = cls.of_checkouts(home, checkouts, pairs, calls, apis=policy.may_change_apis)
        if revert := session.latest(RevertOpened):
            order = replace(order, waves=kept_safe(revert.waves, pairs) or order.waves)
        return order.over(checkouts)

    @classmethod
    def of_checkouts(
        cls,
        home: Home,
        checkouts: Mapping[str, Path],
        pairs: Sequence[MixedPair] = (),
        calls: Sequence[Edge] = (),
        *,
        apis: bool = True,
    ) -> Self:
        """Across an API, `pairs` say which side goes first. Without them it is the provider.

        `calls` are the edges that neither the checkouts nor config show.
        """
        if len(checkouts) < 2:
            return cls([list(checkouts)] if checkouts else [], {})
        from polyharness.repos.checkout_graph import graph_of_checkouts
        from polyharness_graph.ordering import waves

        graph = graph_of_checkouts(home, checkouts, apis=apis)
        if unread := sorted(
            {problem.repo for problem in graph.problems if problem.kind == "gap" and problem.ecosystem != "api"}
        ):
            progress.notice(
                f"Not every manifest in {', '.join(unread)} can be read, so the landing order may be incomplete."
            )
        needed = [Edge(*repos, "api", "", None, None) for repos in load_config(home).needed_repos(graph.repos)]
        pairs = [one for one in pairs if {one.provider, one.consumer} <= checkouts.keys()]
        edges = _as_deployed([*graph.edges, *needed, *calls], pairs)
        upstreams: dict[str, list[str]] = {}
        for consumer, producer in sorted({(edge.consumer, edge.producer) for edge in edges}):
            if consumer != producer and consumer in checkouts and producer in checkouts:
                upstreams.setdefault(consumer, []).append(producer)
        return cls(waves(checkouts, edges), upstreams, pairs)

    @classmethod
    def recorded(cls, session: Session) -> Self:
        """As at the latest `poly pr`."""
        event = session.latest(LandingOrderSet) or LandingOrderSet()
        return cls(event.waves, event.upstreams)

    def over(self, names: Collection[str]) -> Self:
        """With exactly `names`. Those that it lacks come last."""
        waves = [[name for name in wave if name in names] for wave in self.waves]
        unplaced = [name for name in names if not any(name in wave for wave in waves)]
        upstreams = {name: [up for up in ups if up in names] for name, ups in self.upstreams.items() if name in names}
        return type(self)([wave for wave in (*waves, unplaced) if wave], upstreams, self.pairs)

    @property
    def repos(self) -> list[str]:
        return [name for wave in self.waves for name in wave]

    def above(self, repo: str, *, stop_at: Collection[str] = ()) -> list[str]:
        """What `repo` depends on, however indirectly, looking no further than the repos in `stop_at`."""
        found, pending = set(), [repo]
        while pending:
            for upstream in self.upstreams.get(pending.pop(), ()):
                if upstream not in found:
                    found.add(upstream)
                    pending += [] if upstream in stop_at else [upstream]
        return [name for name in self.repos if name in found and name != repo]

    def lands_before(self, repo: str, among: Collection[str]) -> list[str]:
        """The nearest in `among` that it must wait for: upstreams outside its cycle, or in a revert its consumers."""
        earlier = {name for wave in takewhile(lambda wave: repo not in wave, self.waves) for name in wave}
        upstreams = self.above(repo, stop_at=among)
        return [
            name
            for name in self.repos
            if name in among and name in earlier and (name in upstreams or repo in self.above(name, stop_at=among))
        ]


def _pairs_now(session: Session, checkouts: Mapping[str, Path]) -> list[MixedPair]:
    """The latest verdict may be of an edit that has been undone since."""
    if not any(one.pairs for one in session.every(Verified)):
        return []
    return recorded_pairs(session, working_trees(checkouts))


def _as_deployed(edges: list[Edge], pairs: Sequence[MixedPair]) -> list[Edge]:
    """With the API edges of each pair turned so that the side that must go first is the producer."""
    paired = {(pair.provider, pair.consumer) for pair in pairs}
    others = [edge for edge in edges if edge.kind not in SERVICE_KINDS or (edge.producer, edge.consumer) not in paired]
    known = [(edge.producer, edge.consumer) for edge in others]
    steps = with_preferred([*known, *required_steps(pairs)], sorted(paired))[len(known) :]
    return [*others, *(Edge(then, first, "manual", "", None, None) for first, then in steps)]


def _broken_calls(home: Home, session: Session, checkouts: Mapping[str, Path]) -> list[Edge]:
    """A call that is no longer answered makes no edge, and it is the one that must hold its provider back."""
    from polyharness.contracts.api import impact_of

    return [
        Edge(use.repo, change.repo, "api", loss.name, use.file, use.line)
        for change in (impact_of(home, session, checkouts).repos if len(checkouts) > 1 else ())
        for loss in change.losses
        for use in loss.uses
        if use.repo in checkouts and not (loss.package or use.is_unlikely)
    ]
