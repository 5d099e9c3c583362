"""What the person has allowed for the session. Each grant is stored as a key, which says what it covers."""

import hashlib
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from polyharness.agents.programs import WRITERS
from polyharness.base.text import plural

EVERYTHING, EDITS, TESTS = "all", "edits", "tests"

_EDITS_IN, _PREFIX = "edits:", "prefix:"
_FIXED = {
    EVERYTHING: "everything that agents ask of you, commands included",
    EDITS: "edits of source files, in all the session's repos",
    TESTS: "verify, and each repo's own test command",
}


@dataclass(frozen=True)
class Grant:
    id: str
    covers: str


def edits_in(repo: str) -> str:
    return f"{_EDITS_IN}{repo}"


def prefix(words: Sequence[str]) -> str:
    return f"{_PREFIX}{shlex.join(words)}"


def id_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:6]


def is_exact(key: str) -> bool:
    """Whether it is the digest of one call."""
    return key not in _FIXED and not key.startswith((_EDITS_IN, _PREFIX))


def describe(key: str, title: str = "this call") -> str:
    """`title` is that of the one call that an exact grant covers."""
    if key.startswith(_EDITS_IN):
        return f"edits of source files in {key.removeprefix(_EDITS_IN)}"
    if key.startswith(_PREFIX):
        words = key.removeprefix(_PREFIX)
        return f"`{words} …` {'inside' if words in WRITERS else 'on files of'} each agent's own repo"
    return _FIXED.get(key) or f"exactly {title}"


def in_order(keys: Iterable[str]) -> list[str]:
    """The widest first."""
    starts = (EVERYTHING, EDITS, TESTS, _PREFIX, "")
    return sorted(keys, key=lambda key: (next(n for n, start in enumerate(starts) if key.startswith(start)), key))


def summary(keys: Collection[str]) -> str:
    """In a few words."""
    if EVERYTHING in keys:
        return "everything"
    repos = [key.removeprefix(_EDITS_IN) for key in keys if key.startswith(_EDITS_IN)]
    others = len(set(keys) - set(_FIXED)) - len(repos)
    edits = "edits" if EDITS in keys else f"edits in {plural(len(repos), 'repo')}" * bool(repos)
    wide = [part for part in (edits, "tests" * (TESTS in keys)) if part]
    return ", ".join([*wide, *([f"+{others}" if wide else plural(others, "command")] if others else [])])
