"""Commands whose arguments are prose, which may begin with a dash: `-bash: make: command not found`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperCommand, TyperOption

_SHORT_WITH_NUMBER = re.compile(r"(-\w)\d+")


class PlainTextCommand(TyperCommand):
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
