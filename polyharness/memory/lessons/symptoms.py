"""Whether a log shows the error that a lesson describes, though in another repo and on another machine."""

import re
from functools import lru_cache

from polyharness.memory.lessons.records import Finding
from polyharness.memory.words import terms
from polyharness.runner.excerpts import errors_in, failure_lines

_MOST_LINES = 8
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PARTICULARS = re.compile(
    r"""<(?:repo|package|host|session|name|path|email)>     # What publishing took out.
    | (?<![\w.@])(?:[A-Za-z]:\\|~?/)[^\s'"`]+               # An absolute path.
    | (?<![\w./-])[\w./-]+\.\w+(?::\d+|\(\d+,\d+\))[:\d]*   # A file and a line.
    | (?::|\b(?:line|column|position|pid)\ )\d+ | \b\d+(?:\.\d+)+\w* | \b\d+\ ?m?s\b
    | \b0x[0-9a-f]+\b | \b(?=[a-f]*\d)[0-9a-f]{8,}\b
    | (?<![\w.'"`@/-])[a-z_]\w*\.(?=\w+\ is\ not\ )         # What this repo calls the object.
    """,
    re.VERBOSE,
)
# Words that any failure can have.
_COMMON = re.compile(
    r"""\w*(error|exception)s?|assert\w*|fail\w*|expect\w*|actual|received|got|want|equals?|true|false|none|null|tests?
    |exit\w*|code|status|command|process|completed|job|build|step|fatal|panic\w*|err|\w|\d+""",
    re.VERBOSE,
)


def error_lines(log: str) -> list[str]:
    """Those that say best what went wrong."""
    return list(dict.fromkeys([*errors_in(log), *failure_lines(_COLOUR.sub("", log))]))[:_MOST_LINES]


def is_telling(error: str) -> bool:
    """`AssertionError: 2 != 1` is not: it says nothing of its cause."""
    words = _words(error)
    telling = [word for word in words if terms(word, or_stop_words=False) and not _COMMON.fullmatch(word)]
    return bool(telling) and len(words) > 1


def describes(finding: Finding, log: str) -> bool:
    """Every word of its error must be in one line. A lesson that names no error can quote a whole one instead."""
    if not finding.error:
        said = _words(" ".join(filter(None, (finding.text, finding.when, finding.evidence))))
        return any(is_telling(line) and _words(line) <= said for line in errors_in(log))
    wanted = _words(finding.error)
    # An error that any repo can have counts only for a lesson that says where it holds.
    is_placed = bool(wanted and finding.repos)
    return (is_placed or is_telling(finding.error)) and any(wanted <= line for line in _lines(log))


@lru_cache(maxsize=4)
def _lines(log: str) -> list[set[str]]:
    """With all their words, as a lesson may keep a file's name or a number that is dropped from others."""
    lines = (*errors_in(log), *_COLOUR.sub("", log).splitlines())
    return [{word.strip("_") for word in re.findall(r"\w+", line.lower())} for line in lines]


def _words(text: str) -> set[str]:
    return {word.strip("_") for word in re.findall(r"\w+", _PARTICULARS.sub(" ", text).lower())} - {""}
