"""Conventional commits: the level that a message declares, and a message that declares a level."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from polyharness.ecosystems.release_tools import Level, ReleaseTool

_TYPES = "feat|fix|perf|revert|deps|build|chore|ci|docs|refactor|style|test"
_HEADER = re.compile(rf"(?P<type>{_TYPES})(?P<scope>\([^()\n]*\))?(?P<mark>!?): (?P<text>\S.*)")
_ANY_HEADER = re.compile(_HEADER.pattern.replace(_TYPES, r"\w+"))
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
    return max((_level_of(tool, message) for message in messages), default=Level.NONE)


def _level_of(tool: ReleaseTool, message: str) -> Level:
    header = _ANY_HEADER.match(message)
    if header and header["mark"] and not tool.reads_mark:  # It makes nothing of that line.
        header = None
    is_breaking = bool(footer_of(message) or (header and header["mark"]))
    parts = (header["type"], (header["scope"] or "")[1:-1], header["text"]) if header else ("", "", "")
    level = None
    for rule in tool.rules:
        pairs = zip(parts, (rule.type, rule.scope, rule.subject), strict=True)
        fits = all(pattern is None or (part and fnmatchcase(part, pattern)) for part, pattern in pairs)
        if fits and (is_breaking or not rule.needs_breaking) and level != Level.MAJOR:
            # A rule against a release overrides those before it.
            level = max(rule.level, level or Level.NONE) if rule.level else Level.NONE
    if level is not None:
        return level
    return Level.MAJOR if is_breaking else _LEVELS.get(parts[0], Level.NONE)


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
        header = _ANY_HEADER.fullmatch(text)
        header = header if header and header["type"] in (*_TYPES.split("|"), *self._own_types) else None
        if header:
            kind, scope, text = header["type"], header["scope"] or "", header["text"]
        else:
            kind, scope = "chore", f"({self.scope})" if self.scope else ""
            text = text[0].lower() + text[1:] if re.match(r"[A-Z][a-z]+\b", text) else text  # As commit linters ask.
        level = max(self.level, Level.MAJOR if header and header["mark"] else Level.NONE)

        def worded(kind: str) -> str:
            return f"{kind}{scope}{'!' * (level == Level.MAJOR and self.tool.reads_mark)}: {text}"

        def read(kind: str) -> Level:
            return _level_of(self.tool, worded(kind) + "\n\nBREAKING CHANGE: " * (level == Level.MAJOR))

        if read(kind) >= level and (header or level != Level.MAJOR):
            return worded(kind)
        usual = "fix" if level == Level.PATCH else "feat"
        return worded(next((one for one in (usual, *self._own_types, kind) if read(one) == level), usual))

    def is_heard(self, text: str) -> bool:
        """A repo's own rules can leave no wording that makes such a release."""
        return _level_of(self.tool, self.message(text)) >= self.level

    @property
    def _own_types(self) -> list[str]:
        return [rule.type for rule in self.tool.rules if rule.type and rule.type.isalnum()]

    def message(self, text: str) -> str:
        subject, _, body = text.strip().partition("\n")
        is_breaking = Level.MAJOR in (self.level, level_meant(text))
        footer = f"BREAKING CHANGE: {without_type(subject)}" if is_breaking and not footer_of(text) else ""
        return "\n\n".join(filter(None, (self.title(subject), body.strip(), footer)))
