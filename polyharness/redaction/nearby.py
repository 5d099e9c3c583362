"""Secrets in a syntax that no rule knows. The less a word could be anything else, the less has to point to it."""

import re
from collections.abc import Iterator

from polyharness.redaction.spans import Span, lower_case
from polyharness.redaction.values import has_a_number, is_chosen, is_digest, is_key, is_made_up

_RULE = "password in text"
_SECRET_WORDS = r"passw|passphrase|pass\b|pwd|\bpw\b|secret|credential|api[ _-]?key|keystore|bcrypt|\bpsk\b|\beap\b"
_LOGIN_WORDS = (
    r"log ?in|sign ?in|auth(?!or\b)|user|root|admin|crypt|connect|client|\bkey\b|token|sql|ssh|cert|account|basic"
    r"|btoa|buffer\.from|wifi|smtp|imap|ldap| config "
)
CUES = f"{_SECRET_WORDS}|{_LOGIN_WORDS}"
_CUE = re.compile(f"(?P<secret>{_SECRET_WORDS})|{_LOGIN_WORDS}")
_REACH = 100
_WORD_START = r"""(?<![^\s"'`({\[>,:=])"""
_WORD_END = r"""(?![^\s"'`)}\]>,;\\])"""
_WORD = re.compile(rf"""{_WORD_START}[^\s"'`(){{}}\[\]<>,;:=/\\|]{{8,64}}+{_WORD_END}""")
_QUOTED_BASE64 = re.compile(r"""(?<=[(,] ["'])[A-Za-z0-9+/]{39,86}+={0,2}(?=["'])""")
_SYMBOL_IN_WORD = re.compile(r"[!@#$%^&*](?<=\w.)")
_WITH_SYMBOLS = re.compile(rf"{_WORD_START}[A-Za-z0-9][\w!@#$%^&*?+-]{{7,39}}+(?=\.?{_WORD_END})")
_LABELLED = re.compile(r"""(?:=|["' ]:|:[ "'])[ \t]?["'`]?\Z""")
_AN_ID = re.compile(r"(?i)(?:id|ids|commit|sha\d*|hash|request|fingerprint|version|data|\biv|tag|public key)\W{1,4}\Z")
_DATA = re.compile(r"""(?:[(,] ?["']|\w:|(?:admin|root)["']: ?["'])\Z""")
_NOT_A_PASSWORD = re.compile(
    r"%[0-9A-F]{2}|%\d*[sdvqx]|&#?\w+$|@v?\d+[.\d]*$|@\w+\.[a-z]|^[$@#*&]|#L?\d+$|\$\w*\$|\*\*|\w@[0-9a-f]{6,}$"
    r"|^[A-Za-z_]+\d?[*%^&$]+\w{1,4}$|^\w+\$\d+$|^\d+[*%^]"
)


def nearby_spans(text: str) -> Iterator[Span]:
    yield from _anywhere(text)
    lowered, position = lower_case(text), 0
    while cue := _CUE.search(lowered, position):
        reach = text[cue.end() : cue.end() + _REACH].partition("\n")[0]
        # A later word about secrets says more than this one may, so it gets a look of its own.
        later = None if cue["secret"] else re.search(_SECRET_WORDS, lower_case(reach))
        position = cue.end() + (later.start() if later else len(reach))
        for pattern in (_WORD, _QUOTED_BASE64):
            for word in pattern.finditer(text, cue.end(), position + 90):
                value, before = word[0].rstrip("."), text[max(0, word.start() - 14) : word.start()]
                if word.start() < position and _is_secret(value, before, is_about_secrets=bool(cue["secret"])):
                    yield Span(word.start(), word.start() + len(value), _RULE)


def _anywhere(text: str) -> Iterator[Span]:
    """What the usual rules for passwords lead to: capitals, small letters, digits and a symbol, in one short word."""
    position = 0
    while symbol := _SYMBOL_IN_WORD.search(text, position):
        position = symbol.end()
        for word in _WITH_SYMBOLS.finditer(text, max(0, symbol.start() - 40), symbol.end() + 42):
            if word.start() < symbol.start() < word.end():
                position = word.end()
                if re.search(r"[!#]|\w@\w*\d", word[0]) and _has_all_kinds(word[0]):
                    yield Span(*word.span(), _RULE)


def _is_secret(word: str, before: str, *, is_about_secrets: bool) -> bool:
    if _has_all_kinds(word):
        return True
    if not re.search(r"\d", word) or _NOT_A_PASSWORD.search(word) or is_digest(word):
        return False
    is_data = _DATA.search(before) is not None
    if (_LABELLED.search(before) and not is_data) or _AN_ID.search(before):
        return False
    if is_key(word):
        return _is_mixed(word) or before.endswith(('"', "'"))
    return (is_data or is_about_secrets) and _is_mixed(word) and is_chosen(word)


def _has_all_kinds(word: str) -> bool:
    has_them = re.search(r"[!@#$%^&*]", word) and _is_mixed(word) and has_a_number(word)
    return bool(has_them) and not _NOT_A_PASSWORD.search(word) and is_made_up(word)


def _is_mixed(word: str) -> bool:
    return word.isascii() and word not in (word.lower(), word.upper())
