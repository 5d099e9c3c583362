"""Searching source of any language for what is not in a comment or a docstring."""

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"^\s*(?:[#*;%]|/\*|--|<!--)|(?:^|[\s;,])(?://|# )")


def in_code(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each match with its line."""
    line, quotes, counted = 1, 0, 0
    for match in pattern.finditer(text):
        start = match.start()
        line, quotes, counted = (
            line + text.count("\n", counted, start),
            quotes + text.count('"""', counted, start),
            start,
        )
        if quotes % 2 == 0 and not _COMMENT.search(text[max(text.rfind("\n", 0, start) + 1, start - 500) : start]):
            yield match, line
