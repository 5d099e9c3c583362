"""Finding by experiment whether a red consumer only waits on an upstream.

`poly verify` has shown that it passes with the upstreams' heads. The other half is that it fails with their releases.
That costs a test run, so it is made only for a head whose CI is red, and only once.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.delivery.ci.check_names import is_about_something_else
from polyharness.delivery.ci.status import PullStatus
from polyharness.forges import Check
from polyharness.handoff.trust import require_trust
from polyharness.runner.excerpts import cut_to_failure, failure_lines
from polyharness.runner.logs import log_tail
from polyharness.runner.running import CommandError, TimeLimitError
from polyharness.session.events.delivery import ChecksExplained
from polyharness.verify.change import Change
from polyharness.verify.experiments import ExperimentRunner
from polyharness.verify.outcome import Outcome, ids_of
from polyharness.verify.status import experiments_folder
from polyharness.verify.subjects import outside_providers, session_subjects

_STEP_LINES = 2_000
_FAILURES_LOGGED = 100


def accounts_for(trial: ChecksExplained, check: str, log: str | None) -> bool:
    """The log decides where there is one. Otherwise the check's name can only rule it out."""
    cannot_install = trial.with_releases == "cannot_install"
    if not cannot_install and trial.with_releases != "fails":
        return False
    if log:
        step = cut_to_failure(log, _STEP_LINES)
        words = set(re.findall(r"\w+", step))
        # A step that fails for any reason can list the package among those that it installed.
        blamed = cut_to_failure(log) if cannot_install else "\n".join(failure_lines(step))
        if names_any(blamed, trial.packages) or any(own and own <= words for own in map(_words_of, trial.failures)):
            return True
        if cannot_install or trial.failures:
            return False
    return not is_about_something_else(check, style_too=not cannot_install)


def names_any(text: str, packages: Iterable[str]) -> bool:
    spellings = ("[-_.]".join(map(re.escape, re.split("[-_.]", name))) for name in packages if name)
    return any(re.search(rf"(?<![\w/-]){one}(?![\w-])", text, re.IGNORECASE) for one in spellings)


def _words_of(test: str) -> set[str]:
    """Of its own name, less its file and groups, which each runner writes in its own way."""
    name = re.split("::| > ", test)[-1].partition("[")[0]
    if "/" in name and " " not in name:
        name = re.sub(r"\.(py|[cm]?[jt]sx?)$", "", name.rpartition("/")[2])
    return set(re.findall(r"\w+", name if " " in name else name.rpartition(".")[2]))


def explained(pull_status: PullStatus, *, skipping: Collection[str] = ()) -> PullStatus:
    """`pull_status`, with the evidence that its red consumers lack."""
    if not (names := [name for name in pull_status.judge.unexplained() if name not in skipping]):
        return pull_status
    for name, event in for_each(names, lambda name: _explain(pull_status, name), workers=2).items():
        if isinstance(event, PolyError):
            progress.notice(
                f"{name} could not be tested with its released upstreams. {event.message} {event.hint or ''}"
            )
        else:
            pull_status.local.record(event)
    return replace(pull_status, session=pull_status.local.state())


def _explain(pull_status: PullStatus, name: str) -> ChecksExplained:
    trial = pull_status.judge.evidence[name].trial or _try_with_releases(pull_status, name)

    def waits(check: Check) -> bool:
        log = None
        with suppress(PolyError):
            log = pull_status.work[name].remote.log(check)
        return accounts_for(trial, check.name, log)

    return ChecksExplained(
        **trial.model_dump(include={"repo", "head_sha", "with_releases", "failures", "packages"}),
        waits=trial.waits
        | {one.name: waits(one) for one in pull_status.failed_checks(name) if one.name not in trial.waits},
    )


def _try_with_releases(pull_status: PullStatus, name: str) -> ChecksExplained:
    local, session = pull_status.local, pull_status.session
    work, pull = pull_status.work[name], pull_status.readings[name].pull
    local.require_workspace()
    require_trust(local)
    subjects = session_subjects(local, session)
    assert pull is not None
    subjects[name] = replace(subjects[name], head_tree=work.git.tree_of(pull.head_sha))
    subjects |= outside_providers(local, subjects, [name])
    change = Change.read(local.home, subjects, session.plan.breaking)
    experiments = ExperimentRunner(change, name, experiments_folder(local) / subjects[name].folder)
    with experiments.held(afresh=False):
        change = experiments.with_hidden_upstreams()
        needs = change.needs(name, change.states(name, "head", others="head"))
        packages = sorted({need.package or subjects[need.repo].folder for need in needs})
        # With nothing to link or to start, the run that passed was this very experiment.
        released = change.states(name, "head", others="released")
        outcome = experiments.run_afresh(released) if needs or change.neighbours(name) else Outcome()
    return ChecksExplained(
        repo=name,
        head_sha=pull.head_sha,
        with_releases=_in_a_word(outcome, packages),
        failures=ids_of(outcome.failures)[:_FAILURES_LOGGED],
        packages=packages,
    )


def _in_a_word(outcome: Outcome, packages: list[str]) -> str:
    """Raises if it shows nothing. An install that fails for some other package shows nothing."""
    if outcome.error is None or isinstance(outcome.error, TimeLimitError):
        return "passes" if outcome.passed else "fails"
    if isinstance(outcome.error, CommandError) and outcome.log and names_any(log_tail(outcome.log, lines=40), packages):
        return "cannot_install"
    raise outcome.error
