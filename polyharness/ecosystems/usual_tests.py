"""How people and agents start a project's tests by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base.arguments import Syntax


@dataclass(frozen=True)
class UsualTests:
    starts: Sequence[str]
    """The first words, in each of their spellings."""
    syntax: Syntax = field(default_factory=Syntax)
    """The options that only choose tests, or say how much to print."""
    takes_patterns: bool = False
    """Its operands are parts of tests' names. Otherwise they are files, or dotted names that begin with one."""


@dataclass(frozen=True)
class OwnTests:
    """The tests of one project."""

    folder: Path
    commands: Sequence[str]
    """As `verify` runs them."""
    usual: Sequence[UsualTests] = ()
