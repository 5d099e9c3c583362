"""Conventional commits: the level that a message declares, and a message that declares a level."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from polyharness.ecosystems.release_tools import Level, ReleaseTool

_TYPES = "feat|fix|perf|revert|deps|build|chore|ci|docs|refactor|style|test"
_HEADER = re.compile(rf"(?P<type>{_TYPES})(?P<scope>\([^()\n]*\))?(?P<mark>!?): (?P<text>\S.*)")
_FOOTER = re.compile(r"^BREAKING[ -]CHANGE: .*", re.MULTILINE)
_LEVELS = {"feat": Level.MINOR, "fix": Level.PATCH, "perf": Level.PATCH}


def level_meant(message: str) -> Level | None:
    """None if it is not conventional. A tool may read less into it."""
    header = _HEADER.match(message)
    if footer_of(message) or (header and header["mark"]):
        return Level.MAJOR
    return _LEVELS.get(header["type"], Level.NONE) if header else None


def level_read(tool: ReleaseTool, messages: Iterable[str]) -> Level:
    """What the tool makes of them."""

    def read(message: str) -> Level:
        header = _HEADER.match(message)
        is_garbled = header and header["mark"] and not tool.reads_mark and not footer_of(message)
        return Level.NONE if is_garbled else level_meant(message) or Level.NONE

    return max(map(read, messages), default=Level.NONE)


def footer_of(message: str) -> str | None:
    return found[0] if (found := _FOOTER.search(message.partition("\n")[2])) else None


def without_type(subject: str) -> str:
    """As a sentence starts."""
    return header["text"][:1].upper() + header["text"][1:] if (header := _HEADER.match(subject)) else subject


@dataclass(frozen=True)
class Convention:
    tool: ReleaseTool
    level: Level
    scope: str = ""

    def title(self, text: str) -> str:
        """The person's own type and scope stay, unless they declare too little."""
        if header := _HEADER.fullmatch(text):
            kind, scope, text = header["type"], header["scope"] or "", header["text"]
        else:
            kind, scope = "chore", f"({self.scope})" if self.scope else ""
            text = text[0].lower() + text[1:] if re.match(r"[A-Z][a-z]+\b", text) else text  # As commit linters ask.
        level = max(self.level, Level.MAJOR if header and header["mark"] else Level.NONE)
        if _LEVELS.get(kind, Level.NONE) < level and not (header and level == Level.MAJOR):
            kind = "fix" if level == Level.PATCH else "feat"
        return f"{kind}{scope}{'!' * (level == Level.MAJOR and self.tool.reads_mark)}: {text}"

    def message(self, text: str) -> str:
        subject, _, body = text.strip().partition("\n")
        is_breaking = Level.MAJOR in (self.level, level_meant(text))
        footer = f"BREAKING CHANGE: {without_type(subject)}" if is_breaking and not footer_of(text) else ""
        return "\n\n".join(filter(None, (self.title(subject), body.strip(), footer)))
