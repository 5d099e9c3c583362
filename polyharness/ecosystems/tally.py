"""What a test run came to, and the means to read that from a runner's output."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

ANNOUNCED = r"^(?:[$>]|\w+ notice run) "
"""How a tool begins the line with a script that it is about to run."""
STOP_OPTION = r".* --?(bail|failfast|exitfirst)\b"
"""The rest of a command line that tells a runner to stop at the first failure."""


@dataclass(frozen=True)
class Tally:
    failures: frozenset[str]
    passes: int
    skips: int = 0
    unloaded: frozenset[str] = frozenset()
    """The failures that stand for a whole file which could not be loaded."""


def find_all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def add_up(pattern: str, lines: Iterable[str]) -> int:
    return sum(int(number) for line in lines for number in re.findall(pattern, line))
