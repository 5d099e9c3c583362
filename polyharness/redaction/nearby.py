"""Secrets in a syntax that no rule knows: a word that can hardly be anything else, soon after talk of logging in."""

import re
from collections.abc import Iterator

from polyharness.redaction.spans import Span, lower_case
from polyharness.redaction.values import is_digest, is_key, is_made_up

_RULE = "password in text"
_SECRET_WORDS = (
    r"passw|passphrase|pass\b|pwd|\bpw\b|secret|credential|api[ _-]?key|keystore|bcrypt|addlogin|\bpsk\b|\beap\b"
)
_LOGIN_WORDS = r"log ?in|sign ?in|auth(?!or\b)|user|root|admin|crypt|connect|client|\bkey\b|token|sql|ssh|cert|account"
CUES = f"{_SECRET_WORDS}|{_LOGIN_WORDS}"
_CUE = re.compile(f"(?P<secret>{_SECRET_WORDS})|{_LOGIN_WORDS}")
_REACH = 100
_WORD = re.compile(r"""(?<![^\s"'`({\[>,:=])[^\s"'`(){}\[\]<>,;:=/\\|]{8,64}+(?![^\s"'`)}\]>,;\\])""")
_LABELLED = re.compile(r"""(?:[:=]|\b(?:ids?|commit|sha|hash|request|fingerprint|version))[ \t]?["'`]?\Z""", re.I)
_ARGUMENT = re.compile(r"""[(,] ?["']\Z""")
_NOT_A_PASSWORD = re.compile(
    r"%[0-9A-F]{2}|%\d*[sdvqx]|&#?\w+$|@v?\d+[.\d]*$|@\w+\.[a-z]|^[$@#*&]|#L?\d+$|\$\w*\$|\*\*|\w@[0-9a-f]{6,}$"
)


def nearby_spans(text: str) -> Iterator[Span]:
    lowered, position = lower_case(text), 0
    while cue := _CUE.search(lowered, position):
        reach = text[cue.end() : cue.end() + _REACH].partition("\n")[0]
        # A later word about secrets says more than this one may, so it gets a look of its own.
        later = None if cue["secret"] else re.search(_SECRET_WORDS, lower_case(reach))
        position = cue.end() + (later.start() if later else len(reach))
        for word in _WORD.finditer(text, cue.end(), position + 65):
            value, before = word[0].rstrip("."), text[max(0, word.start() - 14) : word.start()]
            if word.start() < position and _is_unmistakable(value, before, is_about_secrets=bool(cue["secret"])):
                yield Span(word.start(), word.start() + len(value), _RULE)


def _is_unmistakable(word: str, before: str, *, is_about_secrets: bool) -> bool:
    if not (re.search(r"\d", word) and word.isascii()) or _NOT_A_PASSWORD.search(word):
        return False
    is_mixed = word not in (word.lower(), word.upper())
    if is_mixed and re.search(r"[!@#$%^&*]", word):
        return is_made_up(word)
    if _LABELLED.search(before) or is_digest(word):
        return False
    if _ARGUMENT.search(before):
        return is_key(word) or (is_about_secrets and is_mixed and is_made_up(word))
    return is_about_secrets and is_mixed and is_key(word)
