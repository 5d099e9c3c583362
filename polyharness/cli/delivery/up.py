"""`poly up`."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.errors import PolyError, UsageError
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, SessionRef, Yes
from polyharness.cli.output import emit, say, table
from polyharness.cli.trusting import session_to_run_in
from polyharness.services.record import Running, stop_services
from polyharness.session.local import LocalSession

if TYPE_CHECKING:
    from polyharness.services.proposal import ServicesProposal

commands = typer.Typer()

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue")


@commands.command()
def up(
    services: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SERVICE...]", help="Start only these services, and the services that they need."),
    ] = None,
    detach: Annotated[
        bool,
        typer.Option("--detach", "-d", help="Print the services' addresses, and leave them running in the background."),
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the running services.")] = False,
    propose: Annotated[
        bool, typer.Option("--propose", help="Detect services and propose config for them, without starting any.")
    ] = False,
    session: SessionRef = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run the session's services and show their logs. Each session gets its own ports."""
    if detach + stop + propose > 1 or (services and (stop or propose)):
        raise UsageError(
            "--stop and --propose cannot be combined with each other, with --detach or with service names.",
            hint="Remove the other arguments.",
        )
    if stop:
        stopped = stop_services(meant_session(session))
        emit({"stopped": stopped}, as_json, lambda _: say("Stopped." if stopped else "No service is running."))
    elif propose:
        proposal = _propose(meant_session(session), yes=yes, may_only_show=True)
        emit(proposal, as_json, lambda _: None)
    else:
        _up(session_to_run_in(session), services or [], detach=detach, yes=yes, as_json=as_json)


def _up(local: LocalSession, names: list[str], *, detach: bool, yes: bool, as_json: bool) -> None:
    from polyharness.services import up as operations
    from polyharness.services.detached import up_detached

    if not operations.logs_of(local, names):
        _propose(local, yes=yes, may_only_show=False)
    if detach:
        with terminal.waiting("Starting the services"):
            running = up_detached(local, names)
        emit(running, as_json, _show)
        return
    logs = {} if Running.of(local) else operations.logs_of(local, names)
    with suppress(KeyboardInterrupt), _following(logs, stderr=as_json), operations.up(local, names) as (running, stack):
        emit(running, as_json, _show)
        operations.watch(stack)


def _propose(local: LocalSession, *, yes: bool, may_only_show: bool) -> "ServicesProposal":
    from polyharness.services.proposal import accept_services, propose_services

    with terminal.progress():
        proposal = propose_services(local)
    if not (proposal.services or proposal.needs):
        message = "poly found no service to add in this session's compose files, Procfiles and scripts."
        raise PolyError(message, hint="Add `[services.NAME]` to config.toml, as docs/reference/services.md shows.")
    say(proposal.text, "\n", stderr=True)
    if may_only_show and not (yes or terminal.is_interactive()):
        say("Add that to config.toml with `poly up --propose --yes`.", stderr=True)
        return proposal
    terminal.confirm(f"Add that to {local.home.config_file}? Its commands will run on this machine.", given=yes)
    accept_services(local, proposal)
    say(f"Added to {local.home.config_file}.", stderr=True)
    return proposal


def _show(running: Running) -> None:
    def variables(values: Mapping[str, str]) -> str:
        return " ".join(f"{name}={value}" for name, value in values.items())

    table(
        ["service", "address", "variables"],
        ([one.name, one.address, variables(one.variables)] for one in running.services),
    )
    for one in (one for one in running.services if one.exposed):
        say((f"Other machines can reach {one.name}. To prevent that, have its `start` listen on $HOST.", "yellow"))
    where = running.services[0].log.parent
    say(
        (
            f"The logs are in {where}. Stop the services with {'`poly up --stop`' if running.detached else 'Ctrl-C'}.",
            "dim",
        )
    )


@contextmanager
def _following(logs: Mapping[str, Path], *, stderr: bool) -> Iterator[None]:
    """Print each new line of each log under its service's name."""
    done, width = threading.Event(), max(map(len, logs), default=0)
    read, colours = dict.fromkeys(logs, 0), dict(zip(logs, cycle(_COLOURS)))

    def print_news() -> None:
        for name, log in logs.items():
            with suppress(OSError), log.open("rb") as file:
                file.seek(read[name])
                whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
                read[name] += len(whole_lines)
                for line in whole_lines.decode(errors="replace").splitlines():
                    say((f"{name:{width}} | ", colours[name]), line, stderr=stderr)

    def follow() -> None:
        while not done.wait(0.1):
            print_news()
        print_news()

    for log in logs.values():
        log.unlink(missing_ok=True)
    (thread := threading.Thread(target=follow, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
