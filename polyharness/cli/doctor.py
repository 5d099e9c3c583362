"""`poly doctor`."""

from itertools import groupby

import typer

from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import ExitCode, Piece, emit, say, table
from polyharness.home import Home
from polyharness.operations.doctor import Diagnosis, diagnose
from polyharness.text import plural

commands = typer.Typer()

_STYLES = {"ok": "green", "absent": "dim", "warning": "yellow", "problem": "bold red"}


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check git, agents, config, stores, tokens, toolchains and disk, and say how to mend what is missing."""
    with terminal.progress() as progress:
        diagnosis = diagnose(Home.from_environment(), progress)
    emit(diagnosis, as_json, _show)
    if not diagnosis.ok:
        raise typer.Exit(ExitCode.FAILED)


def _show(diagnosis: Diagnosis) -> None:
    rows: list[list[Piece]] = []
    for area, findings in groupby(diagnosis.checks, key=lambda finding: finding.area):
        for index, finding in enumerate(findings):
            state = (finding.state, _STYLES[finding.state])
            rows.append([("" if index else area, "bold"), finding.name, state, finding.detail])
            if finding.fix:
                rows.append(["", "", "", (finding.fix, "cyan")])
    table((), rows)
    states = [finding.state for finding in diagnosis.checks]
    counts = [plural(states.count(state), state) for state in ("problem", "warning") if state in states]
    say()
    say(f"{' and '.join(counts)}." if counts else "Nothing needs mending.")
