"""What `poly verify` answers."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.ecosystems.base import Proof
from polyharness.session.deployment import deploy_order
from polyharness.session.events.verification import BrokenUse, MixedPair, StepResult, Unchecked
from polyharness.verify.change import Change, States
from polyharness.verify.judging import Verdict
from polyharness.verify.outcome import Outcome, ids_of

CAUSED_BY_THE_SESSION: tuple[Verdict, ...] = ("own_change", "needs_adapting", "upstream_break")


@dataclass(frozen=True)
class Experiment:
    name: str
    states: States
    passed: bool | None
    """None when it shows nothing, and `error` says why."""
    failures: list[str]
    failed_checks: list[str]
    """Its other steps that failed, such as `build`."""
    link_proof: list[Proof]
    error: PolyError | None
    log: Path | None
    reproduce: str
    cached: bool
    path: Path | None
    """Its checkout, when it was kept."""
    tests_passed: int = 0
    """Where its runners count them."""

    @classmethod
    def of(cls, name: str, states: States, outcome: Outcome, reproduce: str) -> Self:
        error = outcome.error or (outcome.silence if outcome.passed else None)
        return cls(
            name=name,
            states=states,
            passed=None if error else outcome.passed,
            failures=ids_of(outcome.test_failures),
            failed_checks=list(
                dict.fromkeys(one.step for one in outcome.suites if not one.passed and one.step != "test")
            ),
            link_proof=outcome.proofs,
            error=error,
            log=outcome.log,
            reproduce=reproduce,
            cached=outcome.cached,
            path=outcome.folder,
            tests_passed=outcome.passes,
        )


@dataclass(frozen=True)
class RepoVerdict:
    repo: str
    verdict: Verdict
    reason: str
    hint: str | None = None
    owners: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    new_failures: list[str] = field(default_factory=list)
    breaks_base: bool | None = False
    upstreams: list[str] = field(default_factory=list)
    in_session: bool = True
    experiments: list[Experiment] = field(default_factory=list)
    steps: list[StepResult] = field(default_factory=list)
    """Of the candidate."""
    unchecked: list[Unchecked] = field(default_factory=list)
    known_failures: list[str] = field(default_factory=list)
    """The tests that fail in the control too."""
    broken_uses: list[BrokenUse] = field(default_factory=list)
    compared_with: dict[str, str | None] = field(default_factory=dict)
    """The repos on the other side of a contract. One outside the session has the commit at which it was searched."""
    error: str | None = None
    """What the failing step said first."""
    notes: list[str] = field(default_factory=list)
    """What poly had to do to get it to run."""
    ran_with: list[str] = field(default_factory=list)
    """The repos whose API its tests were seen to call."""
    pairs: list[MixedPair] = field(default_factory=list)
    worker: str | None = None
    """Where its experiments ran, if not on this machine."""


@dataclass(frozen=True)
class Verification:
    state: Literal["passed", "failed"]
    repos: list[RepoVerdict]


@dataclass(frozen=True)
class VerificationWithServices(Verification):
    deploy_order: list[list[str]] | None
    """The changed repos that call or serve each other, in waves. None if no order is known to be safe."""


def verification_of(change: Change, repos: list[RepoVerdict]) -> Verification:
    state: Literal["passed", "failed"] = "passed" if all(one.verdict == "pass" for one in repos) else "failed"
    tested = [one for one in repos if one.repo in change.subjects]
    providers = {one.repo: {*change.providers(one.repo).values(), *one.ran_with} - {one.repo} for one in tested}
    if not (consumers := [one for one in tested if providers[one.repo] or one.pairs]):
        return Verification(state, repos)
    involved = {name for one in consumers for name in (one.repo, *providers[one.repo])}
    changed = [name for name in sorted(involved) if change.subjects[name].changed]
    pairs = [pair for one in consumers for pair in one.pairs]
    # A consumer cannot go ahead of a provider whose package it waits for.
    is_stuck = any(not one.provider_first and one.provider in change.linked_providers(one.consumer) for one in pairs)
    is_known = not is_stuck and all(one.verdict == "pass" for one in consumers)
    return VerificationWithServices(state, repos, deploy_order(changed, pairs) if is_known else None)


def passed_upstream(change: Change, found: RepoVerdict, everyone: Mapping[str, RepoVerdict]) -> RepoVerdict:
    """A repo that meets a breaking change only through others cannot adapt to it until they have."""
    if found.verdict != "needs_adapting" or any(change.uses_directly(found.repo, cause) for cause in found.causes):
        return found
    between = [
        one.repo
        for one in map(everyone.get, found.upstreams)
        if one and one.verdict == "needs_adapting"
        if any(change.uses_directly(one.repo, cause) for cause in found.causes if cause in one.causes)
    ]
    reason = (
        f"{found.reason} It depends on that change only through other repos, and {', '.join(between)} must adapt first."
    )
    return replace(found, owners=between, reason=reason) if between else found


def reproducing(session: str, repo: str, states: States, arguments: Sequence[str], *, outside: bool) -> str:
    words = ["poly", "verify", "-s", session, "--repo", repo, *(["--downstream"] if outside else ())]
    words += [word for name, state in states.items() for word in ("--at", f"{name}={state}")]
    return shlex.join([*words, *(["--", *arguments] if arguments else ())])
