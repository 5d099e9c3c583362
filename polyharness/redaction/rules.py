"""Rules for the secrets that the scanner misses. Every repeat is bounded or possessive, so time stays linear."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from polyharness.redaction.known_values import names_a_secret
from polyharness.redaction.spans import REDACTED, Span

_PLACEHOLDER = re.compile(r"^[$<{%]|\$[{(]|\{\{|\.\.\.|\*\*\*|xxxx|example|changeme|placeholder|^your[-_]", re.I)
_WORDS = re.compile(r"[A-Za-z]+([-_./:]+[A-Za-z]+)+")
_CODE = re.compile(r"[A-Za-z_]\w*((\.|::|->)\w+)+|[a-z]+\d*(_[a-z]+\d*)+|[A-Z]+\d*(_[A-Z]+\d*)+")
_SHA_OR_UUID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SECRET_WORD = r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?:api|access|secret|private|signing)[_-]?key)"
# A token can follow the two characters `\n`, as it does in JSON that was printed.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_KEY_MARKER = re.compile(r"-----(?:BEGIN|(?P<end>END)) [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
# It reads the same backwards. A gap holds no marker, and a line of hex digits is a hash.
_KEY_LINES = re.compile(r"(?s)(?:(?:(?!-----).){0,160}?(?![0-9a-f]{60})[A-Za-z0-9+/=]{60,}+)++")
_LONGEST_KEY = 10_000


def _is_literal(found: re.Match[str]) -> bool:
    return not _PLACEHOLDER.search(found["secret"]) and not found["secret"].startswith(REDACTED[:-1])


def _has_digit(found: re.Match[str]) -> bool:
    return _is_literal(found) and any(character.isdigit() for character in found["secret"])


def _is_assigned_secret(found: re.Match[str]) -> bool:
    """Code assigns names and expressions to `token` all day. Only a literal that looks made up counts."""
    value, name = found["secret"], found["name"]
    if _WORDS.fullmatch(value) or value.startswith(("/", "./", "~/", "http://", "https://")):
        return False
    if found["quote"]:
        return _is_literal(found) if name.lower().startswith("pass") else _has_digit(found)
    if name.isupper() and found["sign"] == "=":
        return _is_literal(found)
    return _has_digit(found) and not _CODE.fullmatch(value)


def _is_secret_variable(found: re.Match[str]) -> bool:
    value = found["secret"]
    is_made_up = _has_digit(found) and not (value.isdigit() or _CODE.fullmatch(value) or _SHA_OR_UUID.fullmatch(value))
    return names_a_secret(found["name"]) and is_made_up and not value.startswith(("/", "./", "~/", "http"))


@dataclass(frozen=True)
class Rule:
    name: str
    pattern: str
    accepts: Callable[[re.Match[str]], bool] = _is_literal

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


RULES = (
    Rule(
        "private key",
        r"(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:\s|\\[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,80}|[-+>]?[A-Za-z0-9+/=]{16,}+))++"
        r"(?:[-+>\sA-Za-z0-9/=\\]{0,40}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?)",
        accepts=bool,
    ),
    Rule(
        "access token",
        _WORD_START
        + r"(?P<secret>(?:sk-(?:ant|proj|svcacct|or)-|github_pat_|glpat-|xox[abeprs]-|pypi-AgE|AIza)[\w-]{20,}+"
        r"|(?:gh[opsur]_|npm_|hf_|sk-|[sr]k_(?:live|test)_|whsec_)[A-Za-z0-9]{24,}+"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"
        r"|eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}+)",
    ),
    Rule("password in a URL", r"://[^\s/:@'\"]{0,100}+:(?P<secret>[^\s/'\"]{3,300})@[\w\[]"),
    Rule("token in a URL", r"https?://(?P<secret>[\w-]{20,300}+)@\w", _has_digit),
    Rule(
        "authorization header",
        r"(?i)authorization\\?[\"']?\]?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:bearer|basic|token)\s{1,3}(?P<secret>[\w.+/=~-]{8,}+)",
        lambda found: _is_literal(found) and not _WORDS.fullmatch(found["secret"]),
    ),
    Rule(
        "password on a command line",
        rf"(?i)--(?:[a-z]{{1,12}}-){{0,2}}{_SECRET_WORD}[= ][\"']?(?P<secret>[^\s\"'`-][^\s\"'`]{{5,}}+)",
        _has_digit,
    ),
    Rule(
        "password on a command line",
        r"\bcurl\b[^\n]{0,200}? (?:-u|--user) [\"']?[\w.@-]{1,80}+:(?P<secret>[^\s\"']{4,}+)",
    ),
    Rule(
        "assigned secret",
        rf"(?P<name>(?i:{_SECRET_WORD}))\\?[\"']?\]?(?P<sign>[ \t]{{0,3}}(?::=|=>|[:=])[ \t]{{0,3}})"
        r"(?P<quote>\\?[\"'])?(?P<secret>(?(quote)[^\s\"'\\]{8,}+|[^\s\"'`\\,;()\[\]<>{}]{8,}+(?![(\[<{])))",
        _is_assigned_secret,
    ),
    Rule(  # An agent's write of a .env file is logged before the file is there to be read.
        "secret variable",
        _WORD_START + r"(?P<name>[A-Z][A-Z0-9_]{2,60}+)=\\?[\"']?(?P<secret>[^\s\"'`\\,;()\[\]<>{}]{8,}+)(?![(\[<{])",
        _is_secret_variable,
    ),
)


def rule_spans(text: str) -> Iterator[Span]:
    for rule in RULES:
        for found in rule.regex.finditer(text):
            if rule.accepts(found):
                yield Span(*found.span("secret"), rule.name)
    yield from _parts_of_keys(text)


def _parts_of_keys(text: str) -> Iterator[Span]:
    """The head or tail of a private key, as a tool prints it: each line may follow a number or a file's name."""
    for marker in _KEY_MARKER.finditer(text):
        if marker["end"]:
            before = text[max(0, marker.start() - _LONGEST_KEY) : marker.start()]
            if lines := _KEY_LINES.match(before[::-1]):
                yield Span(marker.start() - lines.end(), marker.end(), "private key")
        elif lines := _KEY_LINES.match(text, marker.end(), marker.end() + _LONGEST_KEY):
            yield Span(marker.start(), lines.end(), "private key")
