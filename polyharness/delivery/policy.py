"""How a session lands, folded from its log. Pull requests, CI and landing learn of rollouts and reverts only here."""

from dataclasses import dataclass
from typing import Self

from polyharness.session.events.landing import RevertOpened
from polyharness.session.rollout import Rollout
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts


@dataclass(frozen=True)
class LandingPolicy:
    all_or_nothing: bool = True
    """Whether one repo that cannot land stops them all. Otherwise it is passed over, with those that land after it."""
    awaits_releases: bool = True
    """Whether consumers move to their upstreams' new releases."""
    not_proposed: frozenset[str] = frozenset()
    """Repos whose work is not up for landing. They keep none of the others from being green."""
    unordered: frozenset[str] = frozenset()
    """Those of them that have no place in the landing order. One that another repo's change breaks keeps its say."""
    may_change_apis: bool = True
    """Whether it matters to the order who calls whom. It does not where only ranges and lockfiles move."""

    @classmethod
    def of(cls, session: Session) -> Self:
        if (rollout := Rollout.of(session)) is None:
            # In a revert, each consumer goes back to a release that exists.
            return cls(awaits_releases=session.latest(RevertOpened) is None)
        # A rollout's repos each take the same change, and need nothing of each other.
        held = frozenset(name for name, target in rollout.targets.items() if target.pull is None)
        verdicts = latest_verdicts(session)
        unordered = frozenset(name for name in held if name not in verdicts or set(verdicts[name].owners) <= {name})
        edits_code = bool(rollout.recipe.script or rollout.recipe.prompt or session.turns)
        return cls(
            all_or_nothing=False,
            awaits_releases=False,
            not_proposed=held,
            unordered=unordered,
            may_change_apis=edits_code,
        )
