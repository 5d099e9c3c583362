"""The mixed pairs of a provider and its consumer. Two repos are never deployed at the same instant."""

from collections.abc import Callable, Collection
from dataclasses import replace

from polyharness.contracts.api import skews
from polyharness.session.events.verification import MixedPair
from polyharness.session.local import LocalSession
from polyharness.verify.change import Change, States
from polyharness.verify.outcome import Outcome
from polyharness.verify.report import RepoVerdict
from polyharness_graph.contracts.model import Skew

Run = Callable[[str, States], Outcome]


def mixed_pairs(change: Change, consumer: str, candidate: Outcome, run: Run) -> list[MixedPair]:
    """For a consumer that passes and will be deployed anew, with each provider that has changed as well."""
    mixing, changed = _Mixing(change, consumer, candidate, run), change.changed_upstreams(consumer)
    providers = [name for name in mixing.providers if name in changed]
    if not (providers and _is_redeployed(change, consumer)):
        return []
    pairs = [MixedPair(name, consumer, mixing.ahead(name), mixing.behind(name), tested=True) for name in providers]
    # Only a failure shows that the tests reach a worker.
    return [
        one for one in pairs if one.provider in candidate.ran_with or False in (one.provider_first, one.consumer_first)
    ]


def _is_redeployed(change: Change, consumer: str) -> bool:
    """A new release of a client library changes what it sends and reads, as its own edit does."""
    subject = change.subjects[consumer]
    packages = (need.repo for need in change.needs(consumer, change.states(consumer, "base")) if need.ecosystem)
    return subject.changed or (subject.linkable and any(change.subjects[name].changed for name in packages))


def with_compared_pairs(local: LocalSession, change: Change, verdicts: list[RepoVerdict]) -> list[RepoVerdict]:
    """The contracts of two changed repos have a say in which can go first, and all of it if nothing ran them."""
    changed = {name for name, subject in change.subjects.items() if subject.changed and subject.linkable}
    others = {one.repo: changed.intersection(one.compared_with) for one in verdicts if one.repo in changed}
    trees = {name: subject.head_tree for name, subject in change.subjects.items()}
    found = skews(local, trees) if any(others.values()) else []
    compared = [_compared(skew) for skew in found if skew.provider in others.get(skew.caller, ())]
    return [_with_pairs(one, [pair for pair in compared if pair.consumer == one.repo]) for one in verdicts]


def _with_pairs(verdict: RepoVerdict, compared: list[MixedPair]) -> RepoVerdict:
    pairs = {one.provider: one for one in verdict.pairs}
    for one in compared:
        if tested := pairs.get(one.provider):
            # The tests need not make every call, so they cannot clear one that is sure to go unanswered.
            pairs[one.provider] = replace(
                tested,
                provider_first=False if one.provider_first is False else tested.provider_first,
                consumer_first=False if one.consumer_first is False else tested.consumer_first,
            )
        elif one.provider not in verdict.ran_with:
            is_unserved = verdict.verdict == "own_change" and one.provider in verdict.causes
            pairs[one.provider] = replace(one, consumer_first=False) if is_unserved else one
    return replace(verdict, pairs=list(pairs.values()))


def _compared(skew: Skew) -> MixedPair:
    sides = zip((skew.base_uses_lost, skew.head_uses_new), skew.is_certain, strict=True)
    answers = [False if lacking else is_certain or None for lacking, is_certain in sides]
    return MixedPair(skew.provider, skew.caller, answers[0], answers[1], tested=False)


class _Mixing:
    def __init__(self, change: Change, consumer: str, candidate: Outcome, run: Run) -> None:
        self._change, self._consumer, self._candidate, self._run = change, consumer, candidate, run
        services, repos = change.services(consumer), change.providers(consumer)
        workers = {repo for name, repo in repos.items() if services[name].ready is False}
        self.providers = [name for name in change.upstreams[consumer] if name in {*candidate.ran_with, *workers}]

    def ahead(self, provider: str) -> bool | None:
        """Whether the consumer's base works with that head: with all the new providers, or with those that it needs."""
        needed = [name for name in self.providers if name in (provider, *self._change.upstreams[provider])]
        return self._base_with(self.providers, provider) or self._base_with(needed, provider)

    def behind(self, provider: str) -> bool | None:
        """Whether the consumer's head works with that base. A provider that needs it stays behind with it."""
        old = [name for name in self.providers if provider in (name, *self._change.upstreams[name])]
        states = self._change.states(self._consumer, "head", others="head")
        outcome = self._run(f"head with old {provider}", {**states, **dict.fromkeys(old, "base")})
        return self._works(outcome, provider, lambda: self._candidate)

    def _base_with(self, heads: Collection[str], provider: str) -> bool | None:
        def run(name: str, heads: Collection[str]) -> Outcome:
            return self._run(name, self._change.states(self._consumer, "base", heads=heads))

        return self._works(run(f"base with {', '.join(heads)}", heads), provider, lambda: run("control", ()))

    def _works(self, mixed: Outcome, provider: str, matching: Callable[[], Outcome]) -> bool | None:
        """`matching` has the same tests with the provider that they were written for. None if `mixed` shows nothing."""
        if mixed.error:
            return None
        if not mixed.passed or mixed.skips:
            usual = matching()
            new = None if usual.error else mixed.new_failures(usual)
            if new is None or new:
                return None if new is None else False
            if mixed.passes < usual.passes:
                return None
        return None if provider in self._candidate.ran_with and provider not in mixed.ran_with else True
