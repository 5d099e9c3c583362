"""Which side of an API can be deployed first, and the order that follows from it. Nothing is run."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter

from polyharness.session.events.verification import MixedPair
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts

Step = tuple[str, str]
"""A repo, and one that goes after it."""


def recorded_pairs(session: Session) -> list[MixedPair]:
    pairs = (pair for verdict in latest_verdicts(session).values() for pair in verdict.pairs)
    return [pair for pair in pairs if {pair.provider, pair.consumer} <= session.repos.keys()]


def required_steps(pairs: Iterable[MixedPair]) -> list[Step]:
    """Where neither side is known to be safe as the first, each must go before the other."""
    steps: list[Step] = []
    for pair in pairs:
        steps += [] if pair.consumer_first else [(pair.provider, pair.consumer)]
        steps += [] if pair.provider_first else [(pair.consumer, pair.provider)]
    return steps


def with_preferred(required: Iterable[Step], preferred: Iterable[Step]) -> list[Step]:
    """As many of the `preferred` as make no new cycle."""
    steps = list(required)
    for first, then in preferred:
        reached = [then]
        for repo in reached:
            reached += sorted({later for earlier, later in steps if earlier == repo} - set(reached))
        steps += [] if first in reached else [(first, then)]
    return steps


def deploy_order(repos: Collection[str], pairs: Collection[MixedPair]) -> list[list[str]] | None:
    """In waves, a provider first where either can be. None if no order is known to be safe."""
    sorter = TopologicalSorter({repo: list[str]() for repo in repos})
    for first, then in with_preferred(required_steps(pairs), ((pair.provider, pair.consumer) for pair in pairs)):
        sorter.add(then, first)
    try:
        sorter.prepare()
    except CycleError:
        return None
    waves = []
    while wave := sorted(sorter.get_ready()):
        waves.append(wave)
        sorter.done(*wave)
    return waves
