"""The repos that run beside a consumer's tests: its services' repos, and the checkouts that it reaches into.

Each consumer has installs of its own of them, so that consumers neither wait for each other nor share any file.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.linking.installation import Installation
from polyharness.linking.relations import State
from polyharness.linking.testing import build
from polyharness.verify.change import States
from polyharness.verify.trials import Trial, Trials

NEIGHBOURS = "beside"
"""In a consumer's folder."""


@dataclass(frozen=True)
class Neighbour:
    trials: Trials
    trial: Trial

    @classmethod
    def all_of(cls, consumer: Trials, states: States, *, as_deployed: bool) -> list[Self]:
        """Its base stands in for a release. If `as_deployed`, what is linked into it is at the same state as it is."""
        change, found = consumer.change, []
        for name in change.neighbours(consumer.repo):
            own: State = "head" if states.get(name) == "head" else "base"
            linked = {one: own if as_deployed else states.get(one, "base") for one in change.linked[name]}
            trials = replace(consumer, repo=name, folder=consumer.folder / NEIGHBOURS / change.subjects[name].folder)
            found.append(cls(trials, trials.at({name: own, **linked})))
        return found

    @property
    def key(self) -> tuple[str, str]:
        return self.trial.test_env.folder.name, self.trial.key

    def built(self, log: Path) -> Installation:
        """With nothing left of an earlier run. `log` is that of the consumer's experiment."""
        name, installation = self.trials.repo, replace(self.trial.installation, log=log)
        progress.step(f"Building {name} {self.trial.states[name]}")
        try:
            self.trials.prepare(replace(self.trial, installation=installation))
            build(installation)
        except PolyError as error:
            error.message = f"{name}, which runs beside it, cannot be set up: {error.message}"
            raise
        if unproven := next((proof for proof in installation.prove() if not proof.proven), None):
            raise installation.explain(unproven)
        return installation
