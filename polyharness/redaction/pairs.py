"""Secrets that are known by the name beside them, in any language or format.

A name is found first, and then each way of giving it a value is tried on the text that follows. Every try reads a
bounded stretch, so time stays linear.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from polyharness.redaction.names import CUES, Holds, what_it_holds
from polyharness.redaction.spans import Span, lower_case
from polyharness.redaction.syntax import Value, value_at
from polyharness.redaction.values import is_digest, is_expression, is_key, is_made_up, is_password, is_secret

_LONGEST_NAME = 80
_CUE = re.compile(CUES)
_NAME_PART = re.compile(rf"[\w.-]{{0,{_LONGEST_NAME}}}")
_WORD_BEFORE = re.compile(r"(?i)\b(?:api|access|secret|private|license|unseal|recovery|master|public|host|seed) $")

_GAP = r"[ \t]{0,80}+"
_QUOTE = r"""\\{0,3}+["'`]"""
_BREAK = r"(?:\s|\\[nrt]|(?!)){0,120}+"
_CLOSED = rf"(?:{_QUOTE})?[\])]?\*{{0,2}}"
_TYPE = (
    r"(?:\??:[ \t]?[&\w][\w.&'\[\]<>|?, ]{0,40}?|[ \t]+(?:As )?\[?\]?(?i:string|byte|text)|\[\w{0,20}\]"
    r"| \{ get;[ \w;]{0,20}\})"
)
_SIGN = r"(?:={2,3}|!==?|:{1,2}=|::(?= )|=>|<-|->|\?\??=|\|\|=|[=\uff1a]|:(?![:?+]))\*{0,2}"
_CONVERSIONS = "str|string|secret|bytes|from|of|some|encode|decode|sensitive|crypt|md5|hash"
# What may stand between the sign and a quoted value: `SecretStr(`, `[]byte(`, `(`, a line break.
_WRAPPER = (
    rf"(?:(?:new )?(?:\[\]byte|(?i:[\w.:]{{0,30}}(?:{_CONVERSIONS})))?"
    rf"[(\[]|\\)?{_BREAK}(?=[@a-zA-Z]{{0,2}}{_QUOTE})"
)
_BLOCK = rf"(?:[|>][-+]?|<<[-~]?['\"]?[A-Z]{{3,12}}['\"]?)\r?\n{_GAP}|q{{1,2}}\{{|\[\["
_IS_CONTENT = r"(?![@:])(?=[^\n]{1,200}?</|\S{200}|\S{1,200}+[ \t]{0,9}(?:\r?\n|\Z))"
_VALUE_WORD = r"(?i:(?:parameter|default|string)?_?value|val|default|content|body|secret-string)"
_OTHER_ENTRY = (
    r"(?!\b(?i:name|key|variable)\b[\"']?[ \t]*[:=>\"]"
    r"|[{}][,\s]{0,20}[{}]|/>|\n[ \t]{0,40}(?:-[ \t]|\}|\n))"
)


@dataclass(frozen=True)
class _Form:
    """A way from the end of a name to the start of its value."""

    rule: str
    link: str
    is_certain: bool = True
    """Whether a literal there is the name's value for certain."""
    after: str = ""
    """What has to come just before the name."""
    is_data: bool = False
    """Whether the value is a literal even without quotes."""

    def link_from(self, text: str, start: int, end: int) -> re.Match[str] | None:
        """For the name that lies between `start` and `end`."""
        before, link = self._patterns
        return link.match(text, end) if not before or before.search(text[max(0, start - 40) : start]) else None

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str] | None, re.Pattern[str]]:
        return re.compile(rf"(?:{self.after})\Z") if self.after else None, re.compile(self.link)


_ASSIGNED, _PAIRED, _FLAG, _PROSE = "assigned secret", "named secret", "password on a command line", "password in text"
_FORMS = (
    # ${DB_PASSWORD:-x}
    _Form(_ASSIGNED, r":[-=]?(?![?+])", after=r"\$\{", is_data=True),
    # password: str = "x"
    _Form(_ASSIGNED, rf"{_TYPE}{_GAP}={_GAP}{_WRAPPER}"),
    # password = x, "password": "x", 'password' => 'x'
    _Form(_ASSIGNED, rf"{_CLOSED}{_GAP}{_SIGN}{_GAP}(?:{_WRAPPER}|{_BLOCK})?"),
    # env.PASSWORD || "x"
    _Form(_ASSIGNED, rf"{_CLOSED}{_GAP}(?:\|\||\?\?|\?:|or\b){_GAP}(?={_QUOTE})"),
    # {password, "x"}
    _Form(_ASSIGNED, rf", (?={_QUOTE})", after=r"\{", is_certain=False),
    # ["--password", "x"]
    _Form(_ASSIGNED, rf"{_QUOTE}\]?,{_BREAK}(?:default ?= ?)?(?={_QUOTE})", is_certain=False),
    # getenv("PASSWORD", "x")
    _Form(_ASSIGNED, rf"{_QUOTE},{_GAP}(?={_QUOTE})", after=rf"(?i:define|env|get|put|set\w*|fetch)\( ?{_QUOTE}"),
    # setPassword("x"), field("password").fill("x")
    _Form(
        _ASSIGNED,
        rf"(?:[\]'\"]{{1,3}}\)+\.(?:fill|type|send_?[kK]eys|unwrap_or))?\({_BREAK}(?={_QUOTE})",
        is_certain=False,
    ),
    # ENV PASSWORD x
    _Form(
        _ASSIGNED, r"[ \t]{1,40}+", after=r"(?:\b(?:ENV|ARG|setenv|SetEnv|setx)|[#%]define|\bset -\w+) +", is_data=True
    ),
    # storePassword "x", WITH PASSWORD 'x'
    _Form(_ASSIGNED, rf"[ \t]{{1,40}}+(?=N?{_QUOTE})", after=r"(?:^|\n)[ \t]*|:|(?i:with|encrypted|login|\w\") "),
    # <password>x, <entry key="password">x
    _Form(
        _PAIRED,
        rf"(?:{_QUOTE})?(?: [^<>\n]{{0,120}})?>{_BREAK}(?:<!\[CDATA\[)?{_IS_CONTENT}",
        after=r"(?<![?P])<[\w:]*|=\\?[\"']",
        is_data=True,
    ),
    # <name>password</name><value>x
    _Form(
        _PAIRED, rf"(?:</[\w:-]{{1,20}}|{_QUOTE}[^<>\n]{{0,80}})>{_BREAK}<(?i:[\w-]{{0,12}}value|string)>", is_data=True
    ),
    # name: password, and then value: x
    _Form(
        _PAIRED,
        rf"(?s:{_OTHER_ENTRY}.){{1,200}}?(?<![\w.]){_VALUE_WORD}(?:(?:{_QUOTE})?{_GAP}[:=]{_GAP}|(?<=--value) )",
        after=r"(?i:name|key|id|variable|env|type)\\?[\"']?[ \t]*[:= ][ \t]*\\?[\"']?(?:[\w/:]*[/:])?",
        is_data=True,
    ),
    # password: { value: x }
    _Form(
        _PAIRED,
        rf"{_CLOSED} ?[:=]{_GAP}[{{\r\n](?s:{_OTHER_ENTRY}.){{0,200}}?(?<![\w.]){_VALUE_WORD}{_CLOSED}{_GAP}[:=]{_GAP}",
        is_certain=False,
    ),
    # secret set PASSWORD --body x
    _Form(_FLAG, r"[^\n|;&]{0,120}? (?:--(?:value|body|secret-string)|-b)[ =]", after=r"(?:set|name|id|create) [\w/]*"),
    # --password x
    _Form(_FLAG, rf"(?:{_QUOTE})?(?:[ \t]|\\\r?\n){{1,40}}+(?!-)", is_certain=False),
    # smtp_password,x as a row, and Api-Key:[x] as Go prints it
    _Form(_PAIRED, r"[,;\t](?=[^\s,;]{6,200}+\r?(?:\n|\Z))", after=r"(?:^|\n)", is_certain=False),
    _Form(_PAIRED, r":\[(?=[^\s\]]{6,200}+\][ \]])", is_certain=False),
    # | password | x |
    _Form(_PAIRED, rf"[`*]{{0,2}}[ \t]{{1,80}}+[|│] {_GAP}(?!b64)", is_certain=False),
    # "tokens": { "git.example": "x" }
    _Form(_PAIRED, rf"{_CLOSED}: ?\{{{_BREAK}{_QUOTE}[\w-]{{1,40}}\.[\w.:-]{{1,80}}{_QUOTE}: ?", is_certain=False),
    # password:, and x alone on the next line
    _Form(_PAIRED, rf"{_CLOSED}:{_GAP}\r?\n{_BREAK}(?:- )?(?=\S{{6,200}}+{_GAP}(?:\r?\n|\Z))", is_certain=False),
    # the password for staging is x
    _Form(
        _PROSE,
        r"(?: (?:for|of|to|on|is generated for)(?: [\w@.'`/-]{1,40}){1,5}?| \([^()\n]{1,40}\)| \d)?"
        r"(?:(?: (?:is|was|to|be|been|has|should|will|now|still|just|set|changed|reset|ist|lautet|es|est)){1,4}:?|'s"
        r"|:| [-\u2013\u2014=])"
        r" \**(?:[A-Za-z][a-z0-9_@.-]{1,60} ?/ ?(?=[^\s/]{6,64}+(?!/)))?",
        is_certain=False,
    ),
)
_VALUE_FIRST = re.compile(rf"(?<![\w.])[vV]alue(?:{_QUOTE})?{_GAP}[:=]{_GAP}")
_NAME_SECOND = re.compile(
    rf"{_CLOSED},?{_BREAK}(?:{_QUOTE})?(?i:name|key){_CLOSED}{_GAP}[:=]{_GAP}(?:{_QUOTE})?([\w./-]{{1,80}}+)"
)
_ENDS_A_SETTING = re.compile(r"[ \t]*(?:\r?\n|\Z|\\n|[#\"'&]|;(?:\w|[\"']|\Z))")
_CALL_OR_MEMBER = re.compile(r".*[()\[\]{>]|[A-Za-z_]+\d?(?:\.[A-Za-z_]+\d?)+|\w+[(\[<].*")
_PHRASE = re.compile(r"(?m)[A-Za-z]{2,20}(?: [A-Za-z]{2,20}){3,23}(?=\r?$)")
_NEXT_SETTING = re.compile(r"[A-Za-z_.-]+(?:=[^=]|:[\d.]+$)")
_SCHEME = re.compile(
    r"(?i)(?:bearer|basic|token|digest|aws4[\w-]{1,20}|bot|ssws|splunk|ntlm|negotiate|oauth|[\w-]{0,20}key)[ \t]+"
)


def pair_spans(text: str) -> Iterator[Span]:
    lowered, position = lower_case(text), 0
    while cue := _CUE.search(lowered, position):
        start, end = _name_around(text, *cue.span())
        position = end
        if (holds := what_it_holds(_with_word_before(text, start, end))) and (span := _paired(text, start, end, holds)):
            position = span.end
            yield span
    yield from _named_afterwards(text)


def _name_around(text: str, start: int, end: int) -> tuple[int, int]:
    before = _NAME_PART.match(text[max(0, start - _LONGEST_NAME) : start][::-1])
    after = _NAME_PART.match(text, end)
    start, end = start - len(before[0] if before else ""), end + len(after[0].rstrip(".-") if after else "")
    return start + (text[start - 1 : start + 1] in ("\\n", "\\t")), end


def _with_word_before(text: str, start: int, end: int) -> str:
    """Prose says `API key`."""
    word = _WORD_BEFORE.search(text, max(0, start - 10), start)
    return text[word.start() if word else start : end]


def _paired(text: str, start: int, end: int, holds: Holds) -> Span | None:
    name = text[start:end]
    for form in _FORMS:
        if not (link := form.link_from(text, start, end)) or not (value := value_at(text, link.end())):
            continue
        if scheme := _SCHEME.match(text, value.start):
            value = value_at(text, scheme.end()) or value
        if _is_secret(text, name, link[0], value, holds, form) and not _is_also_a_name(text, value):
            return value.span(text, form.rule)
        phrase = _PHRASE.match(text, value.start) if form.is_certain and holds is Holds.PASSWORD else None
        if phrase and is_password(phrase[0]):
            return Span(*phrase.span(), form.rule)
    return None


def _is_secret(text: str, name: str, link: str, value: Value, holds: Holds, form: _Form) -> bool:
    if not value.is_quoted and is_expression(value.text):
        return False
    if form.is_certain:
        is_literal = value.is_quoted or form.is_data or _is_setting(text, name, link, value)
        return is_secret(value.text, holds, is_literal=is_literal)
    if holds is Holds.PASSWORD or "/" in link:
        return is_made_up(value.text) and not _NEXT_SETTING.match(value.text)
    if name.startswith("-") or name.isupper():
        return is_secret(value.text, holds, is_literal=False)
    # `token` is also just a word, and a commit or an id may follow it.
    return is_key(value.text) and (not is_digest(value.text) or (holds is Holds.KEY and form.rule != _FLAG))


def _is_setting(text: str, name: str, link: str, value: Value) -> bool:
    """Whether a value without quotes is in a shell line, a config file or a connection string, and so is no code."""
    if _CALL_OR_MEMBER.fullmatch(value.text):
        return False
    if link == "=" and (name.isupper() or name.startswith("-")):
        return True
    is_one_word = value.text.isalnum() and value.text.islower()
    return is_one_word and (link == "=" or link.strip() == ":") and bool(_ENDS_A_SETTING.match(text, value.end))


def _is_also_a_name(text: str, value: Value) -> bool:
    """A development setup often has one word for its user, its database and its password."""
    named = rf"(?i)(?:user|username|db|database)\W{{1,4}}{value.text}\b"
    return value.text.isalpha() and bool(re.search(named, text[max(0, value.start - 300) : value.start]))


def _named_afterwards(text: str) -> Iterator[Span]:
    for link in _VALUE_FIRST.finditer(text):
        if (value := value_at(text, link.end())) and (name := _NAME_SECOND.match(text, value.end)):
            holds = what_it_holds(name[1])
            if holds and is_secret(value.text, holds, is_literal=True):
                yield value.span(text, _PAIRED)
