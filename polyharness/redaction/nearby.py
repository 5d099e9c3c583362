"""Secrets in a syntax that no rule knows. The less a word could be anything else, the less has to point to it."""

import re
from collections.abc import Iterator

from polyharness.redaction.spans import Span, lower_case
from polyharness.redaction.values import has_a_number, is_chosen, is_digest, is_key, is_made_up, is_passphrase
from polyharness.redaction.words import is_common_word, is_random

_RULE = "password in text"
_SECRET_WORDS = (
    r"passw|passphrase|pass\b|pwd|\bpw\b|secret|credential|api[ _-]?key|keystore|bcrypt|\bpsk\b|\beap\b"
    r"|(?:en|de)crypt|(?:seed|recovery) phrase|mnemonic|(?:wi-?fi|shared|pragma|pragma re) ?key|snmp"
    r"|(?:api|access|auth|personal|my) token|\bcreds\b|keychain"
    r"|kennwort|contrase|senha|wachtwoord|mot de passe|пароль|密码|密碼|パスワード|비밀번호"
)
_LOGIN_WORDS = (
    r"log ?in|sign ?in|auth(?!or\b)|user|root|admin|crypt|connect|client|\bkey\b|token|sql|ssh|cert|account|basic"
    r"|btoa|buffer\.from|wifi|smtp|imap|ldap| config "
)
CUES = f"{_SECRET_WORDS}|{_LOGIN_WORDS}"
_CUE = re.compile(f"(?P<secret>{_SECRET_WORDS})|{_LOGIN_WORDS}")
_REACH = 100
_CJK = "\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_WORD_START = rf"""(?<![^\s"'`({{\[>,:={_CJK}])"""
_WORD_END = rf"""(?![^\s"'`)}}\]>,;\\<{_CJK}])"""
_WORD = re.compile(rf"""{_WORD_START}[^\s"'`(){{}}\[\]<>,;:=/\\|{_CJK}]{{7,64}}+{_WORD_END}""")
_TWELVE_WORDS = re.compile(
    r"""(?:(?<=[:=] )|(?<=is )|(?<=['"]))[a-z]{3,8}(?: [a-z]{3,8}){11}(?:(?: [a-z]{3,8}){12})?\b"""
)
_NEXT_LINE = re.compile(
    r"""[^\n]{0,100}(?::|\b(?:is|was|follows|below))[ \t]*\n\s{0,40}"""
    r"""["'`]?(?P<word>[^\s"'`]{7,64}+)["'`]?[ \t\r]*(?:\n|\Z)"""
)
_HANDED_OVER = re.compile(
    r"""(?:\b(?:is|was|it's|es|est|ist|é|lautet|to|be|and|with|use|try|token|as \w+ /)"""
    r"""| -p| :|->|[→\u203a»是は는])[ :]*["'`]?\Z"""
)
_NEXT_ELEMENT = re.compile(r"""[^\n]{0,100}>\s{1,40}<[\w:]{1,40}(?: [^<>\n]{0,80})?>(?P<word>[^\s<]{7,64}+)<""")
_IN_A_SENTENCE = re.compile(r"[A-Za-z.,] [a-z]{2,9}: \Z")
_GIVEN = re.compile(r"""(?:[,=(] ?'|'')\Z|\w>\Z""")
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
                value, before = word[0].rstrip("."), _before(text, word.start())
                if word.start() < position and _is_secret(value, before, is_about_secrets=bool(cue["secret"])):
                    yield Span(word.start(), word.start() + len(value), _RULE)
        if cue["secret"]:
            yield from _further_off(text, cue)


def _further_off(text: str, cue: re.Match[str]) -> Iterator[Span]:
    """A seed phrase, or a value that is alone on the next line."""
    words = _TWELVE_WORDS.search(text, cue.end(), cue.end() + 300) if re.search("phrase|mnemonic", cue[0]) else None
    if words and "\n" not in text[cue.end() : words.start()] and is_passphrase(words[0]):
        yield Span(*words.span(), _RULE)
    for pattern in (_NEXT_LINE, _NEXT_ELEMENT):
        if (line := pattern.match(text, cue.end())) and _is_secret(line["word"], " is ", is_about_secrets=True):
            yield Span(*line.span("word"), _RULE)


def _before(text: str, position: int) -> str:
    return text[max(0, position - 14) : position]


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
    if _NOT_A_PASSWORD.search(word) or _AN_ID.search(before) or (is_digest(word) and not before.endswith(" token ")):
        return False
    if is_about_secrets and (_HANDED_OVER.search(before) or _GIVEN.search(before)) and _could_be_typed(word):
        return True
    if len(word) < 8 or not re.search(r"\d", word):
        return False
    is_data = _DATA.search(before) is not None
    is_labelled = _LABELLED.search(before) and not (is_data or _IN_A_SENTENCE.search(before))
    if is_key(word):
        return (_is_mixed(word) and is_about_secrets) if is_labelled else _is_mixed(word) or before.endswith(('"', "'"))
    return not is_labelled and (is_data or is_about_secrets) and _is_mixed(word) and is_chosen(word)


def _could_be_typed(word: str) -> bool:
    """A weak password, which only its place tells from a name: a word with a number, or four that make no sense."""
    if numbered := re.fullmatch(r"([A-Za-z]{5,})\d{2,4}", word):
        return is_common_word(numbered[1]) and has_a_number(word) and is_made_up(word)
    if not word.isascii() or re.fullmatch(r"[A-Za-z_]+(?:\.[A-Za-z_]+)+", word):
        return False
    return (is_random(word) or word.count("-") >= 3 or is_chosen(word)) and is_made_up(word)


def _has_all_kinds(word: str) -> bool:
    has_them = re.search(r"[!@#$%^&*]", word) and _is_mixed(word) and has_a_number(word)
    return bool(has_them) and not _NOT_A_PASSWORD.search(word) and is_made_up(word)


def _is_mixed(word: str) -> bool:
    return word.isascii() and word not in (word.lower(), word.upper())
