"""The lines of a caller that use one field or parameter. With no types to go by, that takes its name and its place."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from polyharness_graph.contracts.model import Use
from polyharness_graph.contracts.outline import SOURCES, lines_of, outline_of
from polyharness_graph.contracts.revision import Revision

Harm = Literal["reads", "sends", "omits", "calls"]
"""What a caller must do with a member to be harmed. With `calls`, any call is."""

_MOST_NAMESAKES = 5
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_COMMENT = re.compile(r"\s*(?://|#|/?\*)")
# HTTP clients, errors and collections have members of these names.
_COMMONPLACE = re.compile(r"status|data|body|text|json|ok|url|headers|method|length|size|message|error|get|list|code")


class Member(NamedTuple):
    word: str
    harm: Harm
    doubt: str | None = None
    within: str = ""
    """The field that leads to it. A caller that never names that does not reach it."""


class Site(NamedTuple):
    """Where a caller calls an operation that has the member."""

    project: str | None
    file: str
    line: int


class Vocabulary(NamedTuple):
    """The names of members, which tell how much a word in the caller proves."""

    nearby: Collection[str] = ()
    """Of other members of the same operation."""
    elsewhere: Collection[str] = ()
    """Of other members of the whole API."""
    gained: Collection[str] = ()
    """Those that only the operation's new form has. A caller that knows one has been adapted."""


class Words:
    """The names of one operation's members. What is sent is not mistaken for what is read, so they are kept apart."""

    def __init__(self) -> None:
        self._before: set[str] = set()
        self.after: set[str] = set()
        self._counts: Counter[tuple[bool, str]] = Counter()

    def add(self, before: Collection[str], after: Collection[str], *, is_request: bool) -> None:
        self._before.update(before)
        self.after.update(after)
        self._counts.update((is_request, word) for word in after)

    def around(self, member: Member, everywhere: Collection[str], *, is_gone: bool) -> Vocabulary:
        namesakes = self._counts[member.harm != "reads", member.word] - (not is_gone)
        return Vocabulary([member.word] if namesakes > 0 else [], everywhere, self.after - self._before)


def member_uses(caller: Revision, sites: Sequence[Site], member: Member, known: Vocabulary) -> Iterator[Use]:
    if member.harm == "calls":
        yield from (Use(caller.repo, site.file, site.line, member.doubt) for site in sites)
        return
    pattern = _pattern(member.word, member.harm)
    projects = {site.project for site in sites}
    outer = re.compile(spellings(member.within))
    if member.within and not any(any(lines_with(caller, one, member.within, outer)) for one in projects):
        return
    found = [place for project in projects for place in lines_with(caller, project, member.word, pattern)]
    if member.harm == "omits":
        doubt = member.doubt or ("another file may supply it" if found else None)
        sending = {file for file, _ in found}
        yield from (Use(caller.repo, site.file, site.line, doubt) for site in sites if site.file not in sending)
        return

    @cache
    def has_adapted(file: str) -> bool:
        return any(_pattern(new, member.harm).search(caller.text(file)) for new in known.gained if new != member.word)

    def use(file: str, line: int) -> Use:
        doubt = _doubt(caller, sites, member, known, file, line)
        if not doubt and any(map(has_adapted, [file, *calling])):
            doubt = "the caller also knows the new form"
        return Use(caller.repo, file, line, member.doubt or doubt)

    calling = {site.file for site in sites}
    far = [place for place in found if place[0] not in calling and _doubt(caller, sites, member, known, *place)]
    if len(far) > _MOST_NAMESAKES:
        found = sorted(set(found) - set(far))
        crowded = f"too many lines have a {member.word} to tell which belong to this call"
        yield from (Use(caller.repo, site.file, site.line, crowded) for site in sites)
    yield from (use(*place) for place in found)


def lines_with(caller: Revision, project: str | None, word: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, int]]:
    """Generated code names every member, used or not, so it is left out."""
    needle = max(_PART.findall(word), key=len, default=word).lower()
    for path in caller.product_files(SOURCES, project):
        if needle in (text := caller.text(path)).lower() and not caller.is_generated(path):
            for number, line in enumerate(text.split("\n"), start=1):
                if needle in line.lower() and pattern.search(line) and not _COMMENT.match(line):
                    yield path, number


def spellings(word: str) -> str:
    """A pattern for `unit_price` as each language writes it."""
    parts = [part.lower() for part in _PART.findall(word)] or [word]
    pascal = "".join(map(str.capitalize, parts))
    camel = parts[0] + pascal[len(parts[0]) :]
    return f"(?:{'|'.join(map(re.escape, sorted({word, '_'.join(parts), camel, pascal})))})"


def is_compound(word: str) -> bool:
    return len(_PART.findall(word)) > 1


@lru_cache(maxsize=4096)
def _pattern(word: str, harm: Harm) -> re.Pattern[str]:
    name, exact = spellings(word), re.escape(word)
    quoted = rf"""["'`]{exact}(?:,\w+)?["'`]"""
    if harm == "reads":
        unpacked = rf"\{{[^{{}}]*\b{exact}\b[^{{}}]*\}}\s*(?:=|\)\s*=>)"
        return re.compile(rf"(?:\.|->)(?:[gG]et|has)?{name}(?:List)?\b|{quoted}(?!\s*:)|{unpacked}")
    keyed = rf"(?:^|[{{(,])\s*{name}\s*(?::|=(?!=))|(?:^|[{{,])\s*{exact}\s*(?:,\s*$|,[^()]*\}}|\}})"
    constant = rf"|\b{exact}\b" if word.isupper() else ""
    return re.compile(rf"{quoted}|[?&]{exact}=|{keyed}|\.(?:set|add|addAll){name}\(|\.{name}\s*=(?!=){constant}")


def _doubt(
    caller: Revision, sites: Sequence[Site], member: Member, known: Vocabulary, file: str, line: int
) -> str | None:
    """The further a line is from the call, the rarer the word must be."""
    word, text = member.word, caller.text(file)
    namesake = f"this may be another {word}"
    if word in known.nearby or _COMMONPLACE.fullmatch(word):
        return namesake
    calls = [site.line for site in sites if site.file == file]
    function = outline.function_at(line) if calls and (outline := outline_of(file, text)) else None
    if line in calls or (function and any(call in lines_of(function) for call in calls)):
        return None
    return None if word not in known.elsewhere and (calls or is_compound(word)) else namesake
