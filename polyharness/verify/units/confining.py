"""A worker's sandbox is its own config's business. A unit can insist on one, and nothing in it can open one."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.config.file import machine_settings
from polyharness.config.repos import RepoSettings
from polyharness.config.services import ServiceSettings
from polyharness.runner.sandbox.choosing import Lack, find_sandbox
from polyharness.runner.sandbox.confinement import commands_in

# They act on the sandbox's own program, before it has confined anything.
_OF_THE_LOADER = ("LD_", "DYLD_")
_TURNED_OFF = Lack("it is turned off", "Set `sandbox` to auto in the worker's config.toml, and unset its POLY_SANDBOX.")


def is_confined_here(settings: RepoSettings, *, is_required: bool) -> bool:
    """Raises if the sender requires a sandbox, and this worker would run without."""
    machine = machine_settings(settings)
    found = find_sandbox(machine.home) if machine.sandbox != "off" else _TURNED_OFF
    if isinstance(found, Lack) and is_required:
        raise PolyError(f"You require a sandbox, and on this worker {found.reason}.", hint=found.remedy)
    return not isinstance(found, Lack)


def confined_as_own(
    merged: RepoSettings,
    own: RepoSettings,
    services: Iterable[ServiceSettings],
    own_services: Iterable[ServiceSettings],
) -> RepoSettings:
    """A person's commands may read the paths that they name. Here, only those in the worker's own config may."""
    machine, own_services = machine_settings(own), list(own_services)
    if machine.sandbox != "off":
        brought = _loader_variables(merged, services) - _loader_variables(own, own_services)
        if brought:
            raise PolyError(
                f"A worker that has a sandbox reads {min(brought)[0]} only from its own config.",
                hint="Set it in the config.toml of each worker, or run without --on.",
            )
    words = [*commands_in(own), *(text for one in own_services for text in (one.start, str(one.ready)))]
    return merged.on(replace(machine, own_commands=frozenset(words)))


def tell_if_unconfined(worker: str, settings: RepoSettings, *, was_confined: bool) -> None:
    if not was_confined and machine_settings(settings).sandbox != "off" and current_job().is_first("bare worker"):
        progress.notice(
            f"The worker {worker} runs the repos' code without a sandbox, and other workers may too. To prevent "
            'that, set `sandbox = "required"` in config.toml.'
        )


def _loader_variables(settings: RepoSettings, services: Iterable[ServiceSettings]) -> set[tuple[str, str]]:
    tables: list[Mapping[str, str]] = [settings.env, *(one.env for one in settings.projects.values())]
    tables += [one.env for one in services]
    return {(name, value) for table in tables for name, value in table.items() if name.startswith(_OF_THE_LOADER)}
