"""One experiment's tests, with the services that they need running and the checkouts that they reach into in place."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

from polyharness.ecosystems.base import Proof
from polyharness.ecosystems.projects import ROOT
from polyharness.linking.installation import Installation
from polyharness.linking.testing import SuiteRuns, build
from polyharness.services.errors import ServiceError, not_in_session
from polyharness.services.stack import Placed, Stack, homes, running
from polyharness.verify.change import Change
from polyharness.verify.neighbours import Neighbour


def run_together(
    change: Change, others: list[Neighbour], run_tests: Callable[[Installation], SuiteRuns], installation: Installation
) -> SuiteRuns:
    needs, runner = installation.settings.needs, installation.runner(ROOT)
    neighbours = {other.trials.repo: other.built(installation.log) for other in others}
    if installation.repo in change.providers(installation.repo).values():
        build(installation)
    try:
        with (
            _beside(installation, neighbours),
            running(_placed(change, installation, neighbours), counted=True) as stack,
        ):
            for name, service in stack.services.items():
                runner.note(
                    f"The service {name} is ready on port {service.port.number}. Its log is {service.runner.log}."
                )
            served = replace(installation, addresses=stack.variables(needs), shared=stack.folders(needs))
            runs = run_tests(replace(served, around_tests=stack.counting))
            stack.check_alive("while the tests ran")
    except ServiceError as error:
        runner.note(f"{error.message} The end of its log:\n{error.said}")
        raise
    of_others = (name for name in needs if name in stack.relays and stack.services[name].repo != installation.repo)
    uncalled = [name for name in of_others if not stack.calls[name]]
    called = list(_proofs(stack))
    ran_with = sorted({*runs.ran_with, *(proof.repo for proof in called)} - {installation.repo})
    return replace(runs, proofs=runs.proofs + called, ran_with=ran_with, uncalled=uncalled)


def _placed(change: Change, installation: Installation, neighbours: Mapping[str, Installation]) -> dict[str, Placed]:
    services, repos = change.services(installation.repo), change.providers(installation.repo)
    installations, placed = {**neighbours, installation.repo: installation}, {}
    where = homes(services, repos, lambda name: installation.repo)
    for name, settings in services.items():
        if settings.repo and name not in repos:
            raise not_in_session(name, settings.repo)
        runner = installations[where[name]].runner(PurePosixPath(settings.folder))
        log = installation.log.with_suffix(f".{name}.log")
        placed[name] = Placed(settings, repos.get(name), replace(runner, log=log))
    return placed


@contextmanager
def _beside(installation: Installation, neighbours: Mapping[str, Installation]) -> Iterator[None]:
    """As in a workspace. One that is linked as a package is there already."""
    with ExitStack() as placed:
        for checkout in (neighbour.checkout for neighbour in neighbours.values()):
            if not (place := installation.checkout.with_name(checkout.name)).is_dir() or place.is_symlink():
                place.unlink(missing_ok=True)
                place.symlink_to(checkout)
                placed.callback(place.unlink, missing_ok=True)
        yield


def _proofs(stack: Stack) -> Iterator[Proof]:
    for name, service in stack.services.items():
        if service.repo and stack.calls[name]:
            yield Proof(
                service.repo, name, True, "the service was listening on its port, and was called while the tests ran"
            )
