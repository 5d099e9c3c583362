"""Secrets that are known by a heading some way above them: a table's column, a cookie header, a file's name."""

import base64
import binascii
import re
from collections.abc import Iterator

from polyharness.redaction.files import is_key_file
from polyharness.redaction.names import Holds, what_it_holds
from polyharness.redaction.spans import Span, lower_case, matches_near
from polyharness.redaction.values import is_key, is_made_up, is_secret, is_stand_in

LONGEST_BLOCK = 2000
"""How far below its heading a secret is still found."""
CUES = r"cookie|kind: secret|insert into|cat "

_COOKIES = re.compile(r"""(?i)(?:cookies?\\?["']?[ \t]{0,3}[:=,]|--cookie|\bcurl [^\n]{0,200}?-b)[ \t]{0,3}\\?["']?""")
_COOKIE = re.compile(r"""[ \t]?(?P<name>[\w.-]{1,80})=(?P<value>[^\s;"'\\]*+);?""")
_ANALYTICS = re.compile(r"_ga|_gid|_fbp|_hj|__utm|ajs_")
_KUBERNETES_SECRET = re.compile(
    r"kind: Secret\r?\n(?:(?!---|kind:).{0,200}\n){0,20}?[ +]{0,12}(?P<field>data|stringData):[ \r]*\n"
)
_KUBERNETES_ENTRY = re.compile(
    r"""\+?[ \t]{1,16}(?P<name>[\w.-]{1,80}): ["']?(?P<value>[^\s"']++)["']?[ \r]*(?:\n|\Z)"""
)
_INSERT = re.compile(r"(?i)insert into \S{1,80} ?\((?P<columns>[^()]{1,400})\)\s{1,20}values")
_SQL_ROW = re.compile(r"[\s,]{0,40}\(")
_SQL_CELL = re.compile(
    r"\s{0,20}(?:\w{0,20}\(?'(?P<text>[^'\n]{0,200})'[^,()\n]{0,20}|[^,'()\n]{0,80}(?:\(\))?)\s{0,20}(?P<end>[,)])"
)
_PRINTED_FILE = re.compile(
    r"\bcat (?P<path>[\w~./-]{1,200}+)\r?\n(?P<content>(?:(?![$>] )[^\n]{1,300}+(?:\n|\Z)){1,8})"
)
_HEADING = re.compile(r"(?m)^(?=[\w \"|,;\t-]{5,300}+\r?\n).*?(?:pass|pwd|secret|token|key).*\n")
LONGEST_KEY = 10_000
_RULE = "private key"
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[nr]|(?!))*+"
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,80}|[-+>]?[A-Za-z0-9+/=]{16,}+)|(?!))++"
    r"(?:[-+>\sA-Za-z0-9/=\\]{0,40}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?"
)
_MARKER = re.compile(r"-----(?:BEGIN|(?P<end>END)) (?:[A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1)-----")
# It reads the same backwards. A gap holds no marker, and a line of hex digits is a hash.
_LINES = re.compile(r"(?s)(?:(?:(?!-----).){0,160}?(?![0-9a-f]{60})[A-Za-z0-9+/=]{60,}+|(?!))++")
_OTHER_FORMATS = (
    re.compile(r"Private-Lines: \d{1,3}\s{1,2}((?:[A-Za-z0-9+/=]{4,}+(?:\r?\n(?!Private-MAC))?|(?!))++)"),
    re.compile(r"-----BEGIN OpenVPN Static key V1-----\s{1,2}((?:\s{0,2}[0-9a-f]{32}|(?!))++)"),
    # A PEM file in base64, as Kubernetes holds it: `-----BEGIN`, and then `PRIVATE` at any of three alignments.
    re.compile(r"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,24}?(?:UFJJVkFU|BSSVZBVE|QUklWQVRF)[A-Za-z0-9+/=]++)"),
)


def block_spans(text: str) -> Iterator[Span]:
    lowered = lower_case(text)
    yield from _cookies(text, lowered)
    yield from _kubernetes_secrets(text)
    yield from _inserted_rows(text, lowered)
    yield from _tables(text, lowered)
    yield from _printed_files(text)


def _printed_files(text: str) -> Iterator[Span]:
    """As a terminal shows a file that is a secret by its name."""
    for shown in _PRINTED_FILE.finditer(text):
        if is_key_file(shown["path"], shown["content"].encode(errors="replace")):
            for word in re.compile(r"[^\s:,\"']++").finditer(text, *shown.span("content")):
                if is_made_up(word[0][:200]):
                    yield Span(*word.span(), "key file")


def _cookies(text: str, lowered: str) -> Iterator[Span]:
    for header in matches_near(_COOKIES, text, re.compile("cookie|curl "), lowered):
        position = header.end()
        while position < header.start() + LONGEST_BLOCK and (cookie := _COOKIE.match(text, position)):
            position = cookie.end()
            if is_key(cookie["value"][:200]) and not _ANALYTICS.match(cookie["name"]):
                yield Span(*cookie.span("value"), "cookie")


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    for secret in _KUBERNETES_SECRET.finditer(text):
        position = secret.end()
        while position < secret.start() + LONGEST_BLOCK and (entry := _KUBERNETES_ENTRY.match(text, position)):
            position, value = entry.end(), entry["value"][:200]
            plain = _from_base64(value) if secret["field"] == "data" else value
            if not entry["name"].endswith((".crt", ".pub")) and (is_made_up(plain) or _has_password(plain)):
                yield Span(*entry.span("value"), "Kubernetes Secret")


def _from_base64(value: str) -> str:
    try:
        return base64.b64decode(value, validate=True).decode().strip()
    except (binascii.Error, ValueError):
        return value


def _has_password(address: str) -> bool:
    password = re.search(r"://[^:/]*:([^@]+)@", address)
    return bool(password and not is_stand_in(password[1]))


def _inserted_rows(text: str, lowered: str) -> Iterator[Span]:
    for insert in matches_near(_INSERT, text, re.compile("insert into"), lowered):
        columns = [what_it_holds(name.strip()) for name in insert["columns"].split(",")]
        position, limit = insert.end(), insert.start() + LONGEST_BLOCK
        while any(columns) and (row := _SQL_ROW.match(text, position, limit)):
            position = row.end()
            for holds in columns:
                if not (cell := _SQL_CELL.match(text, position)):
                    break
                position = cell.end()
                if holds and cell["text"] and is_secret(cell["text"], holds, is_literal=True):
                    yield Span(*cell.span("text"), "password in SQL")


def _tables(text: str, lowered: str) -> Iterator[Span]:
    """CSV, and the tables of Markdown and of database clients."""
    for heading in _HEADING.finditer(lowered):
        separator = max("|,;\t", key=heading[0].count)
        columns = [what_it_holds(name.strip(' "\r\n')) for name in text[slice(*heading.span())].split(separator)]
        is_code = separator != "|" and (heading[0][0].isspace() or heading[0].rstrip().endswith(separator))
        if is_code or len(columns) < 2 or not {Holds.PASSWORD, Holds.KEY}.intersection(columns):
            continue
        position = heading.end()
        while position < heading.start() + LONGEST_BLOCK and not _HEADING.match(lowered, position):
            line = text[position : position + LONGEST_BLOCK].partition("\n")[0]
            if line.count(separator) == len(columns) - 1:
                yield from _cells(line.split(separator), columns, position)
            elif not line.startswith(("--", "+-")):
                break
            position += len(line) + 1


def _cells(cells: list[str], columns: list[Holds | None], position: int) -> Iterator[Span]:
    for cell, holds in zip(cells, columns, strict=True):
        value = cell.strip(' "`\r')
        if holds and is_secret(value[:200], holds, is_literal=False):
            start = position + cell.index(value)
            yield Span(start, start + len(value), "password in a table")
        position += len(cell) + 1


def private_key_spans(text: str) -> Iterator[Span]:
    yield from (Span(*found.span(), _RULE) for found in _WHOLE.finditer(text))
    yield from (Span(*found.span(1), _RULE) for pattern in _OTHER_FORMATS for found in pattern.finditer(text))
    yield from _heads_and_tails(text)


def _heads_and_tails(text: str) -> Iterator[Span]:
    """As a tool prints them: each line may follow a number or a file's name."""
    for marker in _MARKER.finditer(text):
        if marker["end"]:
            before = text[max(0, marker.start() - LONGEST_KEY) : marker.start()]
            if lines := _LINES.match(before[::-1]):
                yield Span(marker.start() - lines.end(), marker.end(), _RULE)
        elif lines := _LINES.match(text, marker.end(), marker.end() + LONGEST_KEY):
            yield Span(marker.start(), lines.end(), _RULE)
