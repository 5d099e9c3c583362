"""Running a session's services in its own checkouts, for a person or an agent."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError
from polyharness.base.home import Cached
from polyharness.base.job import current_job
from polyharness.config import Config, load_config
from polyharness.config.services import ServiceSettings
from polyharness.handoff.trust import require_trust
from polyharness.linking.api import set_up
from polyharness.linking.installation import Installation
from polyharness.linking.links import refresh_links
from polyharness.linking.setup_state import read_state
from polyharness.linking.testing import build
from polyharness.runner.logs import start_afresh
from polyharness.services import record
from polyharness.services.errors import not_in_session
from polyharness.services.record import Running, RunningService
from polyharness.services.stack import Placed, Stack, homes, running
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import workspace_in_use
from polyharness.session.state import Session

_LOOKING_SECONDS = 0.2


def services_of(config: Config, session: Session, names: Sequence[str] = ()) -> dict[str, ServiceSettings]:
    """Those named, or else those that the session's repos hold or need, each with what it needs in turn."""
    repos = list(session.repos.values())
    held = [name for name, one in config.services.items() if one.repo_among(repos)]
    return config.services_for(names or [*held, *(need for repo in repos for need in config.for_repo(repo).needs)])


def logs_of(local: LocalSession, names: Sequence[str] = ()) -> dict[str, Path]:
    services = services_of(load_config(local.home), local.state(), names)
    return {name: record.logs_folder(local) / f"{name}.log" for name in services}


@contextmanager
def up(local: LocalSession, names: Sequence[str] = (), *, detached: bool = False) -> Iterator[tuple[Running, Stack]]:
    """All are ready inside. A service keeps its port from one run to the next, if that is free."""
    require_trust(local)
    local.require_workspace()
    with ExitStack() as held:
        held.enter_context(workspace_in_use(local))
        try:
            held.enter_context(record.holding(local, seconds=1))
        except BusyError as error:
            hint = "See their addresses with `poly up --detach`, or stop them with `poly up --stop`."
            raise PolyError("This session's services are already running.", hint=hint) from error
        held.callback(record.forget, local)
        (starting := Running([], os.getpid(), detached)).save(local)
        stack = held.enter_context(running(_placed(local, names), counted=False, seed=local.id))
        services = [
            RunningService(name, one.repo, one.address, stack.variables([name]), one.runner.log, one.is_exposed)
            for name, one in stack.services.items()
        ]
        (ready := replace(starting, services=services)).save(local)
        yield ready, stack


def watch(stack: Stack) -> None:
    """Until one of them ends, which is an error, or the job is cancelled."""
    while True:
        stack.check_alive("unexpectedly")
        current_job().pause(_LOOKING_SECONDS)


def _placed(local: LocalSession, names: Sequence[str]) -> dict[str, Placed]:
    session, config = local.state(), load_config(local.home)
    if not (services := services_of(config, session, names)):
        raise PolyError("No service is configured for this session's repos.", hint="`poly up --propose` finds them.")
    repos = {}
    for name, settings in services.items():
        if repo := settings.repo_among(session.repos.values()):
            repos[name] = repo.name
        elif settings.repo:
            raise not_in_session(name, settings.repo)
    users = {need: repo.name for repo in session.repos.values() for need in config.for_repo(repo).needs}
    where = homes(services, repos, lambda name: users.get(name) or next(iter(session.repos)))
    installations = {name: _installation(local, session, config, name) for name in dict.fromkeys(where.values())}
    _make_ready(local, [installations[name] for name in dict.fromkeys(repos.values())])
    runners = {name: installations[where[name]].runner(PurePosixPath(services[name].folder)) for name in services}
    logs = logs_of(local, names)
    return {
        name: Placed(one, repos.get(name), replace(runners[name], log=logs[name])) for name, one in services.items()
    }


def _installation(local: LocalSession, session: Session, config: Config, name: str) -> Installation:
    repo, tools = session.repos[name], local.home.cached(Cached.TOOLS)
    log = record.logs_folder(local) / "builds" / f"{repo.folder}.log"
    beside = list(local.checkouts(session).values())  # Its live links lead there.
    return Installation(name, local.checkout(repo), config.for_repo(repo), log, tools=tools, beside=beside)


def _make_ready(local: LocalSession, installations: list[Installation]) -> None:
    """Installed, linked and built, as an experiment would have them."""
    session = local.state()
    new = [one.repo for one in installations if not read_state(one.checkout).installed]
    for result in set_up(local, new).repos if new else ():
        if result.state == "failed" and result.error:
            raise PolyError(f"{result.repo} cannot be set up: {result.error.message}", hint=result.error.hint)
    refresh_links(local, *session.repos)
    for installation in installations:
        progress.step(f"Building {installation.repo}")
        start_afresh(installation.log)
        if failed := build(installation):
            progress.notice(f"`{failed[0]}` fails in {installation.repo}. The log is {installation.log}.")
