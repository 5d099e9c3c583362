"""Checking what a worker answers, and keeping it so that this machine need not test the same again."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from polyharness._version import __version__
from polyharness.base.errors import PolyError
from polyharness.base.files import appending, write_atomically
from polyharness.base.text import printable, shorten
from polyharness.linking.testing import NoTestsError
from polyharness.runner.logs import start_afresh
from polyharness.session.verdicts import digest_of
from polyharness.verify.change import Change
from polyharness.verify.report import Experiment, RepoVerdict
from polyharness.verify.request import RECEIVED, Request
from polyharness.verify.surroundings import digest
from polyharness.verify.units.model import Data, SentExperiment, UnitResult
from polyharness.verify.units.settings import travelling

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MOST_EXPERIMENTS = 1000
_RESULTS_KEPT = 4


class _Kept(Data):
    key: str
    worker: str
    accepted: list[str]
    was_accepting: bool
    result: UnitResult
    """Its logs are beside it."""


def checked(change: Change, repo: str, sent: Collection[str], content: bytes) -> UnitResult:
    """`sent` are the repos of its unit. Raises unless it is an answer to that very unit."""
    result = UnitResult.decode(content)
    found, experiments = result.verdict, result.experiments
    trees = {name: (change.subjects[name].base_tree, change.subjects[name].head_tree) for name in sent}
    named = {*found.owners, *found.causes, *found.upstreams, *found.ran_with}
    named.update(name for pair in found.pairs for name in (pair.provider, pair.consumer))
    named.update(name for one in experiments for name in one.states)
    has_run = bool(experiments) and experiments[0].passed is not None and bool(found.steps)
    if result.version != __version__:
        fault = f"is from poly {shorten(printable(result.version), 20)}, and this is {__version__}"
    elif (result.repo, result.trees) != (repo, trees):
        fault = "is not for the code that was sent"
    elif not named <= trees.keys() or not set(change.upstreams[repo]) <= set(found.upstreams):
        fault = "does not name the repos that were sent"
    elif len(experiments) > _MOST_EXPERIMENTS or (found.verdict == "pass" and not has_run):
        fault = "is missing test runs that its verdict needs"
    else:
        return result
    raise PolyError(f"The worker's answer {fault}, so it was ignored.")


def receive(change: Change, request: Request, result: UnitResult, worker: str) -> RepoVerdict:
    """Its logs get names of this machine's choosing. `change` must know what the result has installed."""
    repo, accepted = result.repo, set(request.accepted.get(result.repo, ()))
    file = request.folder_of(change, repo) / RECEIVED / f"{(key := _key(change, request, repo))}.json"
    file.unlink(missing_ok=True)
    _make_room(file.parent)
    for number, experiment in enumerate(result.experiments):
        if experiment.log is not None:
            keep_log(_log(file, number), experiment.log)
    emptied = [one.model_copy(update={"log": one.log and ""}) for one in result.experiments]
    result = result.model_copy(update={"experiments": emptied})
    # As on this machine, an experiment that could not run is tried again.
    if not any(one.error and not one.error.finds_no_tests for one in emptied):
        accepted.update(map(digest_of, result.verdict.known_failures) if request.accept_known else ())
        kept = _Kept(
            key=key, worker=worker, accepted=sorted(accepted), was_accepting=request.accept_known, result=result
        )
        write_atomically(file, kept.encode())
    return _verdict(request, result, worker, file)


def keep_log(path: Path, sent: str) -> None:
    start_afresh(path)
    with appending(path) as log:
        log.write(printable(_COLOUR.sub("", sent)))


def recall(change: Change, request: Request, repo: str) -> RepoVerdict | None:
    """A worker's verdict on the same trees and settings."""
    for file in (request.folder_of(change, repo) / RECEIVED).glob("*.json"):
        with suppress(OSError, PolyError):
            kept = _Kept.decode(file.read_bytes())
            known = set(map(digest_of, kept.result.verdict.known_failures))
            accepted = set(request.accepted.get(repo, ()))
            if request.accept_known and (kept.was_accepting or not known):
                accepted |= known
            elif request.accept_known and not known <= accepted:
                continue
            seen = change.with_installed(repo, kept.result.installed)
            if kept.accepted == sorted(accepted) and kept.key == _key(seen, request, repo):
                found = _verdict(request, kept.result, kept.worker, file)
                return replace(found, experiments=[replace(one, cached=True) for one in found.experiments])
    return None


def _key(change: Change, request: Request, repo: str) -> str:
    involved = [
        (one.name, one.base_tree, one.head_tree, one.linkable, one.lands, one.name in change.declared_breaking)
        for one in map(change.subjects.__getitem__, change.involved(repo))
    ]
    settings = [
        (travelling(one), one.copy_files, one.pass_env, one.sandbox_read, one.sandbox_write)
        for one in map(change.settings, change.involved(repo))
    ]
    return digest(__version__, involved, settings, change.upstreams[repo], change.services(repo), request.arguments)


def _make_room(folder: Path) -> None:
    logs = sorted(folder.glob("*-0.log"), key=lambda log: log.stat().st_mtime, reverse=True)
    for file in (file for log in logs[_RESULTS_KEPT:] for file in folder.glob(f"{log.name.partition('-')[0]}*")):
        file.unlink(missing_ok=True)


def _log(file: Path, number: int) -> Path:
    return file.with_name(f"{file.stem}-{number}.log")


def _verdict(request: Request, result: UnitResult, worker: str, file: Path) -> RepoVerdict:
    def experiment(number: int, sent: SentExperiment) -> Experiment:
        kind = NoTestsError if sent.error and sent.error.finds_no_tests else PolyError
        fields: dict[str, Any] = dict(sent) | {
            "error": sent.error and kind(sent.error.message, hint=sent.error.hint),
            "log": None if sent.log is None else _log(file, number),
        }
        return Experiment(**fields, reproduce=request.reproducing(result.repo, sent.states), path=None)

    experiments = [experiment(number, sent) for number, sent in enumerate(result.experiments)]
    found = RepoVerdict(result.repo, **dict(result.verdict), experiments=experiments, worker=worker)
    if found.verdict not in ("already_broken", "inconclusive"):
        return found
    where = f"It ran on {worker}, with that worker's tools and config.toml. After a change there, add --no-cache."
    return replace(found, hint=" ".join(filter(None, [found.hint, where])))
