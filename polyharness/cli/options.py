"""Options that many commands take, and arguments that are prose."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from polyharness.base.errors import UsageError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
Repos = Annotated[
    list[str] | None, typer.Option("--repo", "-r", metavar="REPO", help="Only this repo. Can be repeated.")
]
SessionRef = Annotated[
    str | None,
    typer.Option(
        "--session",
        "-s",
        metavar="ID",
        help="A session's id or name. Defaults to the current folder's session, or your only open one.",
    ),
]
NoSetup = Annotated[bool, typer.Option("--no-setup", help="Do not install dependencies.")]
_TRUST_HELP = "Install dependencies without asking, even though that runs other people's code."
Trust = Annotated[bool, typer.Option("--trust", help=_TRUST_HELP)]
TrustTheirs = Annotated[bool, typer.Option("--trust", help="Run someone else's code without asking.")]
TrustOrYes = Annotated[bool, typer.Option("--trust", "--yes", "-y", help=_TRUST_HELP)]
References = Annotated[
    list[str] | None,
    typer.Option("--ref", metavar="SESSION", help="Give agents the summary of this earlier session. Can be repeated."),
]
_SHORT_WITH_NUMBER = re.compile(r"(-\w)\d+")


def named_session(argument: str | None, option: str | None) -> str | None:
    """For a command that takes its session either way. An unset shell variable must not mean the current one."""
    names = {name for name in (argument, option) if name is not None}
    if len(names) > 1:
        raise UsageError(f"Two sessions were given: {argument} and {option}.", hint="Give only one.")
    if "" in names:
        raise UsageError(
            "The session's name is empty.", hint="Give an id or a name, or omit it to use the current folder's session."
        )
    return next(iter(names), None)


class PlainTextCommand(TyperCommand):
    """Its arguments may begin with a dash: `-bash: make: command not found`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (one for one in self.get_params(ctx) if isinstance(one, TyperOption))
        takes_value = {name: not one.is_flag for one in options for name in (*one.opts, *one.secondary_opts)}
        return super().parse_args(ctx, _text_last(args, takes_value))


def _text_last(arguments: Sequence[str], takes_value: Mapping[str, bool]) -> list[str]:
    """The options, `--`, and then the text. Among other words, a lone one with a dash is left to fail as a typo."""
    options: list[str] = []
    text: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            break
        if takes_value.get(argument):
            if (value := next(rest, None)) is None:
                return list(arguments)
            options += [argument, value]
        elif _option_in(argument) in takes_value:
            options.append(argument)
        else:
            text.append(argument)
    escaped = list(rest)
    if len(text) + len(escaped) > 1 and any(re.fullmatch(r"--?[^\s-]\S*", word) for word in text):
        return list(arguments)
    return [*options, "--", *text, *escaped]


def _option_in(argument: str) -> str:
    """The name in `--limit=5` or `-n5`."""
    short = _SHORT_WITH_NUMBER.fullmatch(argument)
    return short[1] if short else argument.partition("=")[0] if argument.startswith("--") else argument
