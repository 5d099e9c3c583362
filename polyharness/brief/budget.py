"""Fitting sections of text into a number of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from polyharness.base.text import estimate_tokens


@dataclass(frozen=True)
class BriefSection:
    title: str
    items: Sequence[str]
    share: float
    """The part of the budget that it gets before any section gets more."""
    keep: Literal["first", "last", "ends"] = "first"
    """Which items stay when not all fit."""
    more: str = "read_trace"
    """Where the rest can be found."""


def fit(sections: Sequence[BriefSection], tokens: int) -> str:
    """Each section gets one item, then its share. What is still unused goes to them in their order."""
    drafts = [_Draft(section) for section in sections if section.items]
    left = tokens
    for draft in drafts:
        left -= draft.grow(left, items=1)
    for draft in drafts:
        left -= draft.grow(min(left, int(tokens * draft.section.share) - draft.cost))
    for draft in drafts:
        left -= draft.grow(left)
    return "\n\n".join(draft.text() for draft in drafts if draft.kept)


def quoted(text: str, tokens: int) -> str:
    """Someone's text, cut to size, with later lines indented so that none can pass for a heading."""
    indented = "\n  ".join(text.strip().splitlines())
    if estimate_tokens(indented) <= tokens:
        return indented
    return indented.encode(errors="replace")[: max(0, tokens - 2) * 7 // 2].decode(errors="ignore").rstrip() + "…"


class _Draft:
    def __init__(self, section: BriefSection) -> None:
        self.section = section
        self.kept: set[int] = set()
        self.cost = 0
        self._waiting = _by_priority(len(section.items), section.keep)[::-1]

    def grow(self, tokens: int, *, items: int | None = None) -> int:
        """Take more items, up to `items` in all, and return what they cost."""
        spent = 0
        while self._waiting and len(self.kept) != items:
            cost = estimate_tokens(self.section.items[self._waiting[-1]] + "\n")
            if not self.kept:
                cost += estimate_tokens(f"## {self.section.title}\n{self._omission(len(self.section.items))}\n\n")
            if spent + cost > tokens:
                break
            spent += cost
            self.kept.add(self._waiting.pop())
        self.cost += spent
        return spent

    def text(self) -> str:
        lines = [f"## {self.section.title}", *(self.section.items[index] for index in sorted(self.kept))]
        return "\n".join([*lines, self._omission(len(self._waiting))] if self._waiting else lines)

    def _omission(self, count: int) -> str:
        return f"({count} more: see {self.section.more})"


def _by_priority(count: int, keep: str) -> list[int]:
    forwards, backwards = range(count), range(count - 1, -1, -1)
    if keep == "ends":
        return list(dict.fromkeys(chain.from_iterable(zip(forwards, backwards, strict=True))))
    return list(forwards if keep == "first" else backwards)
