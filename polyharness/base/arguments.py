"""The part of a program's command line that is known to be harmless."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Arguments:
    options: list[tuple[str, str]] = field(default_factory=list)
    """Each with its value, which is empty for a flag."""
    operands: list[str] = field(default_factory=list)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


@dataclass(frozen=True)
class Syntax:
    """List only options that start no program and write no file. Names are separated by spaces."""

    flags: str = ""
    """`-N` stands for a number, and `--name=` for an option whose value must be attached."""
    valued: str = ""
    """Those that always take a value."""
    joins_letters: bool = True
    """Whether `-ab` means `-a -b`."""

    def read(self, words: Sequence[str]) -> Arguments | None:
        """None if any option is not listed."""
        arguments, rest = Arguments(), iter(words)
        for word in rest:
            if word == "--":
                arguments.operands.extend(rest)
            elif not word.startswith("-"):
                arguments.operands.append(word)
            elif options := self._options(word, rest):
                arguments.options.extend(options)
            else:
                return None
        # Some programs pass what follows `--` to another, and some take a value that looks like an option for one.
        values = (*arguments.operands, *(value for _, value in arguments.options))
        return None if any(re.match(r"-(?!\d+$)", value) for value in values) else arguments

    def _options(self, word: str, rest: Iterator[str]) -> list[tuple[str, str]] | None:
        flags, valued = self.flags.split(), self.valued.split()
        name, equals, value = word.partition("=")
        if word in valued:
            return [(word, next(rest, ""))]
        if word in flags or ("-N" in flags and word[1:].isdecimal()):
            return [(word, "")]
        if equals and (name in valued or f"{name}=" in flags):
            return [(name, value)]
        if not self.joins_letters or word.startswith("--"):
            return None
        options: list[tuple[str, str]] = []
        for place, letter in enumerate(word[1:], 2):
            if f"-{letter}" in valued:
                return [*options, (f"-{letter}", word[place:] or next(rest, ""))]
            if f"-{letter}" not in flags or letter == "N":
                return None
            options.append((f"-{letter}", ""))
        return options
