"""Which side of an API can be deployed first, and the order that follows from it. Nothing is run."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from polyharness.session.events.verification import MixedPair, Verified
from polyharness.session.state import Session
from polyharness.session.verdicts import every_verdict, holds_for, latest_verdicts

Step = tuple[str, str]
"""A repo, and one that goes after it."""


def recorded_pairs(session: Session, trees: Mapping[str, str] | None = None) -> list[MixedPair]:
    """From the verdicts that hold for `trees`, or else from each repo's latest.

    A later verdict on the same code may come from a machine with no `[services]`, and takes no tested pair away.
    """
    holding = [one for one in every_verdict(session) if trees is not None and holds_for(one, trees)]
    judged = {one.repo for one in holding}
    verdicts = [*holding, *(one for name, one in latest_verdicts(session).items() if name not in judged)]
    pairs = sorted((pair for verdict in verdicts for pair in verdict.pairs), key=lambda pair: pair.tested)
    best = {(pair.provider, pair.consumer): pair for pair in pairs}
    return [best[repos] for repos in sorted(best) if set(repos) <= session.repos.keys()]


def recorded_needs(session: Session) -> list[Step]:
    """Each provider with a repo whose tests have needed it. The log says so on a machine whose config does not."""
    found = {(provider, one.repo) for one in session.every(Verified) for provider in one.providers}
    return sorted(repos for repos in found if set(repos) <= session.repos.keys())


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
    return _in_waves(repos, with_preferred(required_steps(pairs), ((pair.provider, pair.consumer) for pair in pairs)))


def kept_safe(waves: list[list[str]], pairs: Iterable[MixedPair]) -> list[list[str]] | None:
    """`waves`, with no more changes than the pairs require. None if no order is known to be safe."""
    number = {repo: at for at, wave in enumerate(waves) for repo in wave}
    required = [step for step in required_steps(pairs) if set(step) <= number.keys()]
    if all(number[first] < number[then] for first, then in required):
        return waves
    given = ((first, then) for first in number for then in number if number[first] < number[then])
    return _in_waves(number, with_preferred(required, given))


def _in_waves(repos: Iterable[str], steps: Iterable[Step]) -> list[list[str]] | None:
    sorter = TopologicalSorter({repo: list[str]() for repo in repos})
    for first, then in steps:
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
