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
    """For a consumer that passes, with each provider that has changed as well and that its tests have called."""
    ran_with = (name for name in candidate.ran_with if name in change.changed_upstreams(consumer))
    providers = list(ran_with) if change.subjects[consumer].changed else []
    mixing = _Mixing(change, consumer, candidate, run)
    return [MixedPair(name, consumer, mixing.ahead(name), mixing.behind(name), tested=True) for name in providers]


def with_compared_pairs(local: LocalSession, change: Change, verdicts: list[RepoVerdict]) -> list[RepoVerdict]:
    """Where nothing ran two changed repos together, their contracts say which can go first."""
    changed = {name for name, subject in change.subjects.items() if subject.changed and subject.linkable}
    apart = {
        one.repo: changed.intersection(one.compared_with) - set(one.ran_with) for one in verdicts if one.repo in changed
    }
    trees = {name: subject.head_tree for name, subject in change.subjects.items()}
    found = (
        [one for one in skews(local, trees) if one.provider in apart.get(one.caller, ())] if any(apart.values()) else []
    )
    return [
        replace(one, pairs=[*one.pairs, *(_compared(skew) for skew in found if skew.caller == one.repo)])
        for one in verdicts
    ]


def _compared(skew: Skew) -> MixedPair:
    answers = [False if lacking else skew.is_certain or None for lacking in (skew.base_uses_lost, skew.head_uses_new)]
    return MixedPair(skew.provider, skew.caller, answers[0], answers[1], tested=False)


class _Mixing:
    def __init__(self, change: Change, consumer: str, candidate: Outcome, run: Run) -> None:
        self._change, self._consumer, self._candidate, self._run = change, consumer, candidate, run
        self._providers = [name for name in candidate.ran_with if name in change.upstreams[consumer]]

    def ahead(self, provider: str) -> bool | None:
        """Whether the consumer's base works with that head: with all the new providers, or with those that it needs."""
        needed = [name for name in self._providers if name in (provider, *self._change.upstreams[provider])]
        return self._base_with(self._providers, provider) or self._base_with(needed, provider)

    def behind(self, provider: str) -> bool | None:
        """Whether the consumer's head works with that base. A provider that needs it stays behind with it."""
        old = [name for name in self._providers if provider in (name, *self._change.upstreams[name])]
        states = self._change.states(self._consumer, "head", others="head")
        outcome = self._run(f"head with old {provider}", {**states, **dict.fromkeys(old, "base")})
        return _works(outcome, provider, lambda: self._candidate)

    def _base_with(self, heads: Collection[str], provider: str) -> bool | None:
        def run(name: str, heads: Collection[str]) -> Outcome:
            return self._run(name, self._change.states(self._consumer, "base", heads=heads))

        return _works(run(f"base with {', '.join(heads)}", heads), provider, lambda: run("control", ()))


def _works(mixed: Outcome, provider: str, matching: Callable[[], Outcome]) -> bool | None:
    """`matching` has the same tests, with the provider that they were written for. None if `mixed` shows nothing."""
    if mixed.error:
        return None
    if not mixed.passed or mixed.skips:
        usual = matching()
        new = None if usual.error else mixed.new_failures(usual)
        if new is None or new:
            return None if new is None else False
        if mixed.passes < usual.passes:
            return None
    return True if provider in mixed.ran_with else None
