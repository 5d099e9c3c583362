"""A result as a comment or a job's summary. All that a consumer printed, or that a shard's file says, stays text."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import quote

from polyharness.base.text import plural, printable, shorten
from polyharness.contracts.wording import place, unsure
from polyharness.delivery.downstream import wording
from polyharness.delivery.downstream.result import Consumer, Downstream, Line

_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536.
_MOST_LINES, _MOST_TESTS, _MOST_REMARKS = 10, 5, 20
_SIGNS = {"passed": "✅", "declared": "⚠️", "failed": "❌", "incomplete": "❔"}
_PLAIN_URL = re.compile(r"https?://(?P<host>[\w.-]+(:\d+)?)/[\w./%+~-]*", re.ASCII)
# A forge makes links, mentions, formulas and commands of such words, whatever backslashes they have.
_PLAIN_WORD = re.compile(r"\(?(?!www\.)\w[A-Za-z0-9'/.,-]*[).,:;]{0,2}(?<!_)")


def as_markdown(result: Downstream, hosts: Collection[str] = (), job_url: str | None = None) -> str:
    """Only files on `hosts` are linked."""
    sign = "⚪" if result.state == "passed" and not wording.count_tested(result) else _SIGNS[result.state]
    top = [f"### {sign} {wording.headline(result)}"]
    top += [f"Consumers: {wording.tally(result)}."] if result.consumers else []
    top += [f"**Incomplete:** {_text(gap)}" for gap in result.gaps[:_MOST_REMARKS]]
    link = f" [The job]({job_url}) has the logs." if job_url and _PLAIN_URL.fullmatch(job_url) else ""
    end = [
        *map(_text, (*result.notes[:_MOST_REMARKS], *wording.advice(result))),
        _text(wording.what_was_tested(result)) + link,
    ]
    room, rows, shown = _MOST_CHARACTERS - len("".join(top + end).encode()), wording.rows(result), []
    for entry in ("\n".join(_entry(one, hosts)) for one in rows):
        if (room := room - len(entry.encode()) - 1) < 0:
            break
        shown.append(entry)
    if left_out := len(rows) - len(shown):
        shown.append(f"- And {left_out:,} more, which the job's log lists.")
    return "\n\n".join(filter(None, [*top, "\n".join(shown), *end])) + "\n"


def _entry(one: Consumer, hosts: Collection[str]) -> Iterator[str]:
    says_why = one.reason and one.verdict != "pass"
    name = _code(one.repo or "") if one.reason else _text(one.repo or "")
    yield f"- {name}: **{wording.LABELS[one.verdict]}**.{f' {_text(one.reason)}' if says_why else ''}"
    for line in one.lines[:_MOST_LINES]:
        yield f"  - {_place(one, line, hosts)} {_code(line.what)}{_text(unsure(line.doubt), before=' ')}"
    if more := len(one.lines[_MOST_LINES:]):
        yield f"  - And {plural(more, 'more line')}."
    if one.new_failures:
        more = len(one.new_failures[_MOST_TESTS:])
        names = ", ".join(map(_code, one.new_failures[:_MOST_TESTS]))
        yield f"  - Newly failing: {names}{f' and {more:,} more' * bool(more)}"
    if one.error and not one.lines:
        yield f"  - {_code(one.error)}"
    for remark in filter(None, (*one.notes[:_MOST_TESTS], one.hint)):
        yield f"  - {_text(remark)}"


def _place(one: Consumer, line: Line, hosts: Collection[str]) -> str:
    shown, url = _code(place(line.file, line.line)), f"{one.files_url}/{quote(line.file, errors='replace')}"
    is_linked = (found := _PLAIN_URL.fullmatch(url)) and found["host"] in hosts and "/../" not in url
    return f"[{shown}]({url}{f'#L{line.line}' * bool(line.line)})" if is_linked else shown


def _code(text: str) -> str:
    line = shorten(printable(text), 300)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`" if line else ""


def _text(text: str, *, before: str = "") -> str:
    """A sentence, in which whatever is not a plain word is set as code."""
    words = re.findall(r"`[^`]+`[.,:;]?(?!\S)|\S+", shorten(printable(text), 600))
    return before * bool(words) + " ".join(map(_word, words))


def _word(word: str) -> str:
    if found := re.fullmatch(r"`([^`]+)`([.,:;]?)", word):
        return _code(found[1]) + found[2]
    return word if _PLAIN_WORD.fullmatch(word) and not word.startswith(("_", "(_")) else _code(word)
