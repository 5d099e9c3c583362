"""`poly doctor`."""

from itertools import groupby
from typing import Annotated

import typer

from polyharness.agents.adapters import offer
from polyharness.agents.catalogue import Agent, find_agent, installed_agent
from polyharness.agents.checkup import log_in, login_methods
from polyharness.base.errors import UsageError, did_you_mean
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.agents.adapter_offer import install, with_adapter
from polyharness.cli.options import AsJson, Yes
from polyharness.cli.output import ExitCode, Piece, emit, say, table
from polyharness.machine.doctor import Diagnosis, DoctorCheck, diagnose

commands = typer.Typer()

_STYLES = {"ok": "green", "absent": "dim", "warning": "yellow", "problem": "bold red"}


@commands.command()
def doctor(
    fix: Annotated[
        bool, typer.Option("--fix", help="Install the tested version of a missing or broken adapter.")
    ] = False,
    login: Annotated[str | None, typer.Option(metavar="AGENT", help="Sign in to this agent first.")] = None,
    method: Annotated[str | None, typer.Option(metavar="ID", help="With --login, the sign-in method to use.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Check git, agents, config, stores, tokens, toolchains and disk, and say how to fix what is missing."""
    home = Home.from_environment()
    if method and not login:
        raise UsageError("--method needs --login.", hint="Name the agent too, as in `poly doctor --login codex`.")
    if login:
        _log_in(home, with_adapter(lambda: installed_agent(home, login), yes=yes), method)
    diagnosis = _diagnose(home)
    if fix and _install_adapters(home, diagnosis, yes=yes):
        diagnosis = _diagnose(home)
    emit(diagnosis, as_json, _show)
    if not diagnosis.ok:
        raise typer.Exit(ExitCode.FAILED)


def _diagnose(home: Home) -> Diagnosis:
    with terminal.progress():
        return diagnose(home)


def _install_adapters(home: Home, diagnosis: Diagnosis, *, yes: bool) -> bool:
    """Whether any was installed."""
    agents = [find_agent(home, one.name) for one in diagnosis.checks if one.agent and one.agent.can_be_fixed]
    if not agents:
        say("There is no adapter that poly can install now. Each agent's row says what it is missing.", stderr=True)
    elif not terminal.is_interactive():
        terminal.confirm(" ".join(map(offer, agents)), given=yes)
    wanted = [agent for agent in agents if yes or terminal.agrees(offer(agent))]
    for agent in wanted:
        install(agent)
    return bool(wanted)


def _log_in(home: Home, agent: Agent, wanted: str | None) -> None:
    with terminal.waiting(f"Starting {agent.title}"):
        methods = {method.id: method for method in login_methods(agent)}
    if wanted is None and len(methods) > 1:
        names = [method.name for method in methods.values()]
        wanted = [*methods][terminal.choose("How will you sign in?", names, flag=f"--method {'|'.join(methods)}")]
    if wanted and wanted not in methods:
        hint = did_you_mean(wanted, methods, otherwise=f"It offers {', '.join(methods)}.")
        raise UsageError(f"{agent.title} has no sign-in method called {wanted}.", hint=hint)
    method = methods[wanted or next(iter(methods))]
    if method.command and not terminal.is_interactive():
        raise UsageError(f"Signing in to {agent.title} needs a terminal.", hint=agent.login)
    say(f"Signing in to {agent.title}: {method.name}", stderr=True)
    log_in(home, agent, method, lambda line: say(line, stderr=True))


def _briefly(checks: list[DoctorCheck]) -> list[DoctorCheck]:
    """Someone who has an agent need not read how to install all the others."""
    absent = [one for one in checks if one.agent and one.state == "absent"]
    if not absent or len(absent) == sum(one.agent is not None for one in checks):
        return checks
    others = DoctorCheck("agents", "others", "absent", f"Not installed: {', '.join(one.name for one in absent)}.")
    last = max(index for index, one in enumerate(checks) if one.agent)
    return [one for one in (*checks[: last + 1], others, *checks[last + 1 :]) if one not in absent]


def _show(diagnosis: Diagnosis) -> None:
    rows: list[list[Piece]] = []
    for area, findings in groupby(_briefly(diagnosis.checks), key=lambda finding: finding.area):
        for index, finding in enumerate(findings):
            state = (finding.state, _STYLES[finding.state])
            rows.append([("" if index else area, "bold"), finding.name, state, finding.detail])
            if finding.fix:
                rows.append(["", "", "", (finding.fix, "cyan")])
    table((), rows)
    states = [finding.state for finding in diagnosis.checks]
    counts = [plural(states.count(state), state) for state in ("problem", "warning") if state in states]
    say()
    say(f"{' and '.join(counts)}." if counts else "Nothing needs fixing.")
