"""Verdicts and experiments as text."""

import re
from collections import Counter

from polyharness.base.text import listed, plural
from polyharness.cli.output import Piece, say, table
from polyharness.runner.logs import log_tail
from polyharness.session.deployment import deploy_order
from polyharness.session.events.verification import BrokenUse
from polyharness.verify.api import DryRun
from polyharness.verify.change import describe
from polyharness.verify.report import (
    CAUSED_BY_THE_SESSION,
    Experiment,
    RepoVerdict,
    Verification,
    VerificationWithServices,
)
from polyharness.verify.status import verdict_label

_LINKS_SHOWN = 3
_FAILURES_SHOWN = 8
_RUN_NAMES = {"candidate": "with changes", "control": "without changes"}
_THROWAWAY_FOLDER = re.compile(r"/\S*/(stand|kept)-[0-9a-f]+/repos/")


def show_verification(result: Verification) -> None:
    show_verdicts(result.repos)
    if isinstance(result, VerificationWithServices):
        _show_deployment(result)
    if any(repo.verdict in CAUSED_BY_THE_SESSION for repo in result.repos):
        say("\n`poly fix` sends each failure to the agent of the repo that has to fix it.")


def show_verdicts(repos: list[RepoVerdict]) -> None:
    for repo in repos:
        is_settled = repo.verdict == "pass" and not repo.owners and repo.breaks_base is not None
        if not is_settled or any(one.path for one in repo.experiments):
            _show_details(repo)
        elif repo.known_failures or repo.notes or repo.unchecked:
            _show_summary(repo)
            say()
    table(["repo", "verdict", "who fixes it", "linked to", "steps"], map(_row, repos))
    if any(verdict_label(repo.verdict, repo.breaks_base) != repo.verdict for repo in repos):
        say(("\nbreaks_base: without its own change, that repo would fail with its upstreams' changes.", "dim"))


def _show_deployment(result: VerificationWithServices) -> None:
    pairs = [pair for repo in result.repos for pair in repo.pairs]
    if not pairs:
        return
    if result.deploy_order:
        say(("\nOrder of deployment: ", "bold"), ", then ".join(" and ".join(wave) for wave in result.deploy_order))
    elif result.state == "passed" or deploy_order((), pairs) is None:
        say(("\nNo order of deployment is safe, ", "bold yellow"), "so `poly land` will stop and let you decide.")
        say("To make one safe, have one side work with both the old and the new version of the other.")
    else:
        say(("\nThe order of deployment so far", "bold"))
    for pair in pairs:
        say(f"  {pair}")


def show_dry_run(plan: DryRun) -> None:
    rows = (
        [
            repo.repo,
            "yes" if repo.changed else "no",
            ", ".join(repo.upstreams) or "-",
            str(len(repo.experiments)),
            "; ".join(repo.commands) or ("none found", "yellow"),
        ]
        for repo in plan.repos
    )
    table(["repo", "changed", "would link", "test runs if all pass", "test command"], rows)
    for repo in (repo for repo in plan.repos if repo.choices):
        say((f"\n{repo.repo}", "bold"))
        for one in repo.choices:
            say("  ", "" if one.project == "." else f"{one.project}: ", one.what, (f"  ({one.why})", "dim"))


def show_experiment(experiment: Experiment) -> None:
    if experiment.log:
        say(experiment.log.read_text(errors="replace"))
    say(f"{describe(experiment.states)}: ", _result(experiment))
    _show_proofs(experiment)
    if experiment.error:
        say("  ", experiment.error.message, " ", experiment.error.hint or "")
    if experiment.path:
        _field("kept in", str(experiment.path))


def _show_summary(repo: RepoVerdict) -> None:
    say((f"{repo.repo}: ", "bold"), _verdict(repo))
    say("  ", repo.reason)
    _show_some(("✗", "red"), _without_repeats(repo.new_failures))
    _show_some(("✗", "red"), _by_file(repo.broken_uses))
    _show_some(("known", "yellow"), repo.known_failures)
    _show_some(("not run", "yellow"), [f"{one.path}: {one.reason}" for one in repo.unchecked])
    if repo.error and "\n" not in repo.error:  # The end of a service's log is shown as a log.
        _field("error", _THROWAWAY_FOLDER.sub("…/", repo.error))
    for note in repo.notes:
        _field("note", note)


def _without_repeats(failures: list[str]) -> list[str]:
    """Failures of the same name are numbered from the second on."""
    names = set(failures)
    counts = Counter(first if (first := re.sub(r" \(\d+\)$", "", one)) in names else one for one in failures)
    return [name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()]


def _by_file(uses: list[BrokenUse]) -> list[str]:
    """One loss that a file uses several times takes one line."""
    alike: dict[tuple[str, str, str], list[BrokenUse]] = {}
    for use in uses:
        alike.setdefault((use.repo, use.file, use.what), []).append(use)
    return [
        f"{first} (and {plural(len(more), 'more line')} in that file)" if more else str(first)
        for first, *more in alike.values()
    ]


def _show_some(mark: Piece, lines: list[str]) -> None:
    for line in lines[:_FAILURES_SHOWN]:
        say("    ", mark, " ", line)
    if len(lines) > _FAILURES_SHOWN:
        say((f"    and {len(lines) - _FAILURES_SHOWN} more", "dim"))


def _show_details(repo: RepoVerdict) -> None:
    _show_summary(repo)
    if repo.breaks_base is None:
        say("  poly could not tell whether the upstreams' changes would break this repo without its own change.")
    rows = (
        [_RUN_NAMES.get(one.name, one.name), describe(one.states), _result(one), str(one.path or "")]
        for one in repo.experiments
    )
    table([], rows, indent="  ")
    if telling := next((one for one in repo.experiments if not one.passed), None):
        _show_evidence(telling)
    if repo.worker:
        _field("tested on", repo.worker)
    if repo.hint:
        _field("hint", repo.hint)
    say()


def _show_evidence(experiment: Experiment) -> None:
    is_named = experiment.failures or (experiment.failed_checks and experiment.passed is not None)
    if experiment.log and not is_named and all(proof.proven for proof in experiment.link_proof):
        for line in log_tail(experiment.log, lines=10).replace(f"{experiment.log.parent}/repos/", "…/").splitlines():
            say((f"  | {line}", "dim"))
    _show_proofs(experiment)
    if experiment.log:
        _field("log", str(experiment.log))
        _field("reproduce", experiment.reproduce)


def _show_proofs(experiment: Experiment) -> None:
    proofs, proven = experiment.link_proof, [one.package for one in experiment.link_proof if one.proven]
    if len(proven) > _LINKS_SHOWN:
        _field("links", listed(proven, _LINKS_SHOWN))
        proofs = [one for one in proofs if not one.proven]
    for proof in proofs:
        evidence = _THROWAWAY_FOLDER.sub("…/", proof.evidence)
        _field("link" if proof.proven else "no link", f"{proof.package}: {evidence}")


def _field(name: str, text: str) -> None:
    say((f"  {name}: ", "cyan"), text)


def _row(repo: RepoVerdict) -> list[Piece]:
    not_ours = "not this session" if repo.verdict in ("upstream_drift", "already_broken") else "-"
    name = repo.repo if repo.in_session else f"{repo.repo} (outside)"
    owners, upstreams = ", ".join(repo.owners) or (not_ours, "dim"), (", ".join(repo.upstreams), "dim")
    return [name, _verdict(repo), owners, upstreams, "; ".join(map(str, repo.steps))]


def _verdict(repo: RepoVerdict) -> Piece:
    is_green = repo.verdict == "pass" and not repo.owners
    style = "green" if is_green else "bold red" if repo.verdict in CAUSED_BY_THE_SESSION else "yellow"
    return verdict_label(repo.verdict, repo.breaks_base), style


def _result(experiment: Experiment) -> Piece:
    cached = " (cached)" if experiment.cached else ""
    if experiment.passed is None:
        return "no result", "yellow"
    if experiment.passed:
        return f"passed{cached}", "green"
    tests = [plural(len(experiment.failures), "failure")] if experiment.failures else []
    return (", ".join([*tests, *(f"{step} failed" for step in experiment.failed_checks)]) or "failed") + cached, "red"
