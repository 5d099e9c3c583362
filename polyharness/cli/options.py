"""Options that many commands take."""

from typing import Annotated

import typer

from polyharness.base.errors import UsageError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
Repos = Annotated[
    list[str] | None, typer.Option("--repo", "-r", metavar="REPO", help="Only this repo. Can be repeated.")
]
SessionRef = Annotated[
    str | None,
    typer.Option("--session", "-s", metavar="ID", help="A session's id or name. By default, the current folder's."),
]
NoSetup = Annotated[bool, typer.Option("--no-setup", help="Install no dependencies.")]
_TRUST_HELP = "Install without asking, though it runs other people's code."
Trust = Annotated[bool, typer.Option("--trust", help=_TRUST_HELP)]
TrustTheirs = Annotated[bool, typer.Option("--trust", help="Run someone else's code without asking.")]
TrustOrYes = Annotated[bool, typer.Option("--trust", "--yes", "-y", help=_TRUST_HELP)]
References = Annotated[
    list[str] | None, typer.Option("--ref", metavar="SESSION", help="Build on that session's summary. Can be repeated.")
]


def named_session(argument: str | None, option: str | None) -> str | None:
    """For a command that takes its session either way. An unset shell variable must not mean the current one."""
    names = {name for name in (argument, option) if name is not None}
    if len(names) > 1:
        raise UsageError(f"That names two sessions, {argument} and {option}.", hint="Give one.")
    if "" in names:
        raise UsageError("The session's name is empty.", hint="Give an id or a name, or none for this folder's.")
    return next(iter(names), None)
