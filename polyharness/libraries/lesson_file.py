"""One lesson as Markdown. docs/reference/lessons.md describes the format."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from polyharness.base.errors import UsageError, did_you_mean
from polyharness.base.text import decode, shorten, visible
from polyharness.memory.lesson_writing import split_package
from polyharness.memory.lessons.accepted import Wording
from polyharness.memory.lessons.records import LONGEST_FIELD
from polyharness.runner.excerpts import first_error

_SECTIONS = ("Lesson", "When", "Package", "Error", "Evidence", "Origin", "Confirmations", "Corrections", "Retired")
_HEADING = re.compile(r"\s{0,3}(#+(?=\s)|##+)(.*)")
_FENCE = re.compile(r"\s{0,3}(`{3,}(?=[^`]*$)|~{3,})")
_CODE = re.compile(r"(`[^`]+`)")
_STARTS_A_BLOCK = ("#", "```", "~~~", "---")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+")
_REMARK = re.compile(r"(?:(\d{4}-\d\d-\d\d)[,:]?\s*)?([^:]*):?\s*(.*)")
# It never backtracks, or one long number would stop every subscriber's sync.
_VERSIONS = re.compile(r"(?:\d[\w.+-]*|[\s.,<>=!~^*|()\[\]vx-]|(?!))++")
_RETIRED = re.compile(r"^\s{0,3}#+\s*retired\W*$", re.IGNORECASE | re.MULTILINE)


class BrokenLessonError(ValueError):
    """Its message follows the file's name."""


@dataclass(frozen=True)
class Remark:
    date: str
    by: str
    text: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (", ".join(filter(None, (self.date, self.by.replace(":", "")))), self.text)))


@dataclass(frozen=True)
class LessonFile:
    wording: Wording
    confirmations: tuple[Remark, ...] = ()
    corrections: tuple[Remark, ...] = ()
    retired: str | None = None

    @property
    def confirmed_by(self) -> list[str]:
        """Each name once, and only for what the lesson has said since its last correction."""
        since = max((remark.date for remark in self.corrections), default="")
        return list(dict.fromkeys(remark.by for remark in self.confirmations if remark.by and remark.date >= since))


@dataclass(frozen=True)
class _Line:
    text: str
    is_code: bool = False


def parse(content: bytes) -> LessonFile:
    """Nothing is rendered: markup stays as it was typed, and hidden characters are spelled out."""
    sections = _sections(_text_of(content))
    fields = {
        name: _field(name, sections.get(name, [])) for name in ("Lesson", "When", "Package", "Evidence", "Origin")
    }
    if not fields["Lesson"]:
        raise BrokenLessonError("does not start with its lesson")
    if not fields["Origin"]:
        raise BrokenLessonError("has no `## Origin`, which says who learnt it")
    package, version = _package(fields["Package"])
    wording = Wording(
        text=fields["Lesson"],
        when=fields["When"],
        error=_error(sections.get("Error", [])),
        evidence=fields["Evidence"],
        package=package,
        version=version,
        origin=fields["Origin"],
    )
    confirmations, corrections = (tuple(_remarks(sections.get(name, []))) for name in ("Confirmations", "Corrections"))
    return LessonFile(
        wording, confirmations, corrections, _joined(sections["Retired"]) if "Retired" in sections else None
    )


def says_retired(content: bytes) -> bool:
    """For a file that cannot be parsed. A slip elsewhere in it must not keep a wrong lesson alive."""
    return _RETIRED.search("\n".join(decode(content).splitlines())) is not None


def render(file: LessonFile) -> str:
    wording = file.wording
    fence = "`" * max([2, *map(len, re.findall("`+", wording.error or ""))]) + "`"
    between = "" if not wording.version or wording.version[0] in "<>=!~^" else "@"
    sections = {
        "Retired": None if file.retired is None else _escaped(file.retired) or "It no longer holds.",
        "When": wording.when and _escaped(wording.when),
        "Package": wording.package and f"`{wording.package}{between}{wording.version or ''}`",
        "Error": wording.error and f"{fence}\n{wording.error}\n{fence}",
        "Evidence": wording.evidence and _escaped(wording.evidence),
        "Origin": _escaped(wording.origin),
        "Confirmations": "\n".join(f"- {_escaped(str(remark))}" for remark in file.confirmations),
        "Corrections": "\n".join(f"- {_escaped(str(remark))}" for remark in file.corrections),
    }
    return (
        "\n\n".join([_escaped(wording.text), *(f"## {name}\n\n{body}" for name, body in sections.items() if body)])
        + "\n"
    )


def one_line(text: str) -> str:
    return visible(unicodedata.normalize("NFC", " ".join(text.split())))


def _text_of(content: bytes) -> str:
    try:
        text = decode(content, errors="strict")
    except UnicodeDecodeError:
        raise BrokenLessonError("is not UTF-8 text") from None
    if "\0" in text:
        raise BrokenLessonError("is not text")
    if re.search(r"^<{7} ", text, re.MULTILINE):
        raise BrokenLessonError("has merge conflict markers")
    if text.lstrip().startswith(("---", "+++")):
        raise BrokenLessonError("starts with front matter. Give each field a heading, such as `## When`")
    return text


def _sections(text: str) -> dict[str, list[_Line]]:
    """An unknown heading is an error, or a misspelt `## When` would pass for a lesson that always holds."""
    sections: dict[str, list[_Line]] = {}
    lines = sections.setdefault("Lesson", [])
    fence = ""
    for number, line in enumerate(text.splitlines(), start=1):
        if fence:
            is_end = line.strip().startswith(fence) and not line.strip().strip(fence[0])
            lines += [] if is_end else [_Line(line, is_code=True)]
            fence = "" if is_end else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HEADING.fullmatch(line):
            title = " ".join(heading[2].split()).strip("#: ")
            if (name := title.capitalize()) in _SECTIONS:
                lines = sections.setdefault(name, [])
            elif len(sections) == 1 and not lines:
                lines.append(_Line(title if title.endswith((".", "?", "!")) else f"{title}."))
            else:
                hint = did_you_mean(title, _SECTIONS, otherwise=f"The headings are {', '.join(_SECTIONS[1:])}")
                raise BrokenLessonError(f"has an unknown heading at line {number}. {hint}")
        elif line.strip():
            lines.append(_Line(line))
    if fence:
        raise BrokenLessonError("has an unclosed code block")
    return sections


def _field(name: str, lines: Sequence[_Line]) -> str | None:
    return _within_limit(name, _joined(lines))


def _error(lines: Sequence[_Line]) -> str | None:
    if len(lines) > 1 and lines[0].is_code:  # A whole trace.
        return _within_limit("Error", one_line(first_error("\n".join(line.text for line in lines))))
    text = _joined(lines)
    is_a_span = lines and not lines[0].is_code and _CODE.fullmatch(text)
    return _within_limit("Error", text.strip("`") if is_a_span else text)


def _package(text: str | None) -> tuple[str | None, str | None]:
    problem = BrokenLessonError("needs one package under `## Package`, as in `ui@2` or `flask>=2,<3`")
    try:
        package, version = split_package(text and _BULLET.sub("", text, count=text[0] in "-*").replace("`", ""))
    except UsageError:
        raise problem from None
    if re.search(r"[\s,]", package or "") or (version and not _VERSIONS.fullmatch(version)):
        raise problem
    return package, version


def _within_limit(name: str, text: str) -> str | None:
    if len(text) > LONGEST_FIELD:
        raise BrokenLessonError(f"has {len(text):,} characters in its {name.lower()}, and the limit is {LONGEST_FIELD}")
    return text or None


def _remarks(lines: Sequence[_Line]) -> Iterator[Remark]:
    items: list[list[_Line]] = []
    for line in lines:
        if (bullet := _BULLET.match(line.text)) or not items:
            items.append([])
        items[-1].append(_Line(line.text[bullet.end() :]) if bullet else line)
    for found in filter(None, (_REMARK.fullmatch(_joined(item)) for item in items)):
        yield Remark(found[1] or "", shorten(found[2], 100), found[3])


def _joined(lines: Sequence[_Line]) -> str:
    return one_line(" ".join(line.text if line.is_code else _unescaped(line.text.strip()) for line in lines))


def _escaped(text: str) -> str:
    """So that a forge hides none of it as HTML, and none of it starts a section."""
    text = _outside_code(text, lambda part: re.sub(r"[\\<]", r"\\\g<0>", part))
    return f"\\{text}" if text.startswith((*_STARTS_A_BLOCK, "+++")) else text


def _unescaped(text: str) -> str:
    text = text[1:] if text[:1] == "\\" and text[1:].startswith((*_STARTS_A_BLOCK, "+++")) else text
    return _outside_code(text, lambda part: re.sub(r"\\([\\<])", r"\1", part)) if "\\" in text else text


def _outside_code(text: str, change: Callable[[str], str]) -> str:
    return "".join(part if number % 2 else change(part) for number, part in enumerate(_CODE.split(text)))
