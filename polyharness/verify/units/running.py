"""Running a unit, with this machine's own credentials, config and caches, and no session."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree, write_atomically
from polyharness.base.home import Cached, Home
from polyharness.config import load_config
from polyharness.git import Git
from polyharness.linking.testing import NoTestsError
from polyharness.repos.address import Address
from polyharness.verify.change import Change, RepoUnderTest
from polyharness.verify.environment import TestEnvironment
from polyharness.verify.facts import FactsByRepo
from polyharness.verify.report import Experiment
from polyharness.verify.request import Request
from polyharness.verify.trials import PACKAGES
from polyharness.verify.units.confining import confined_as_own, is_confined_here
from polyharness.verify.units.model import Complaint, SentExperiment, SentRepo, SentVerdict, Unit, UnitResult
from polyharness.verify.units.parcels import unwrap
from polyharness.verify.units.settings import about_variables, services_here, settings_here

_LOG_BYTES = 2**19


def answer(home: Home, content: bytes, packs: Mapping[str, bytes]) -> bytes:
    """`run_unit`, for a transport that carries bytes."""
    return run_unit(home, Unit.decode(content, packs=dict(packs))).encode()


def run_unit(home: Home, unit: Unit) -> UnitResult:
    """Raises a PolyError where no experiment can start, as for a repo that this machine cannot fetch."""
    with held_folder(home, unit.work) as folder:
        change = _change(home, unit, folder)
        is_required = any(one.settings.requires_sandbox for one in unit.repos)
        was_confined = is_confined_here(change.settings(unit.repo), is_required=is_required)
        _forget_packages(folder, unit.afresh)
        request = Request(
            folder,
            {unit.repo: unit.accepted},
            arguments=unit.arguments,
            cache=not unit.afresh,
            accept_known=unit.accept_known,
            tidy=unit.tidy,
        )
        found = request.judge(change, unit.repo)
        notes = [
            note for one in unit.repos for note in about_variables(one.name, one.settings, change.settings(one.name))
        ]
        fields = {name: getattr(found, name) for name in SentVerdict.model_fields}
        log = found.experiments[0].log if found.experiments else None
        return UnitResult(
            repo=unit.repo,
            trees={name: (one.base_tree, one.head_tree) for name, one in change.subjects.items()},
            verdict=SentVerdict(**fields | {"notes": found.notes + notes}),
            experiments=list(map(_sent, found.experiments)),
            installed=(TestEnvironment(log.parent).installed() if log else None) or [],
            was_confined=was_confined,
        )


@contextmanager
def held_folder(home: Home, name: str) -> Iterator[Path]:
    """In the worker's cache. `poly clean` leaves it alone meanwhile."""
    folder = home.cached(Cached.UNITS).resolve() / name
    with locked(lock := folder.with_name(f"{folder.name}.lock"), shared=True):
        os.utime(lock)  # `poly clean` reads this as its last use.
        yield folder


def _change(home: Home, unit: Unit, folder: Path) -> Change:
    own = load_config(home)
    config = own.model_copy(update={"services": services_here(unit.services, own)})
    if unit.repo not in (one.name for one in unit.repos):
        raise PolyError(f"The task sent to the worker does not say where {unit.repo} is.")
    subjects = {one.name: _fetched(home, unit, one, folder) for one in unit.repos}
    settings = {}
    for one in unit.repos:
        merged = settings_here(one.name, one.settings, its_own := own.for_repo(subjects[one.name]))
        settings[one.name] = confined_as_own(merged, its_own, config.services.values(), own.services.values())
    beside = {one.name: one.beside for one in unit.repos}
    return Change(config, subjects, FactsByRepo(unit.facts), unit.breaking, home.cached(Cached.TOOLS), beside, settings)


def _fetched(home: Home, unit: Unit, sent: SentRepo, folder: Path) -> RepoUnderTest:
    path = folder / ".repos" / Address.parse(sent.parcel.url).key
    with locked(path.with_name(f"{path.name}.lock"), quiet=True):
        unwrap(home, sent.parcel, unit.packs, path, sent.head)
    base, head = (Git(path).tree_of(commit) for commit in (sent.base, sent.head))
    if (base, head) != sent.trees:
        raise PolyError(f"The worker's copy of {sent.name} is not the code that was sent.")
    return RepoUnderTest(
        sent.name, sent.parcel.url, sent.folder, path, sent.base, base, head, sent.linkable, sent.lands
    )


def _forget_packages(folder: Path, run: str | None) -> None:
    """Once for a run, since its other units may be using what the first has built."""
    if run:
        with locked(folder / f"{PACKAGES}.lock", quiet=True):
            if not (mark := folder / PACKAGES / f".{run}").exists():
                remove_tree(folder / PACKAGES)
                write_atomically(mark, "")


def _sent(experiment: Experiment) -> SentExperiment:
    error = experiment.error
    complaint = error and Complaint(
        message=error.message, hint=error.hint, finds_no_tests=isinstance(error, NoTestsError)
    )
    fields = {name: getattr(experiment, name) for name in SentExperiment.model_fields}
    return SentExperiment(**fields | {"error": complaint, "log": experiment.log and end_of(experiment.log)})


def end_of(log: Path) -> str | None:
    """It was redacted as it was written."""
    with suppress(OSError), log.open("rb") as file:
        if skipped := file.seek(max(log.stat().st_size - _LOG_BYTES, 0)):
            file.readline(_LOG_BYTES // 2)
        start = "… The start of this log was too long to send.\n" if skipped else ""
        return start + file.read().decode(errors="replace")
    return None
