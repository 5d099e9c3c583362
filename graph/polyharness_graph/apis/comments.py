"""Searching source of any language for what is not in a comment or a docstring."""

import re
from collections.abc import Iterator

from polyharness_graph.apis.signs import Sign
from polyharness_graph.apis.syntax import SourceFile

_COMMENT = re.compile(r"^\s*(?:[#*;%]|/\*|--|<!--)|(?:^|[\s;,])(?://|# )")


class CodeSearch:
    """Made only in a file that shows the `sign`, which is the pattern itself unless one is given."""

    def __init__(self, pattern: str, sign: str = "") -> None:
        self._pattern = pattern
        self._sign = Sign(sign or pattern)

    def matches(self, source: SourceFile) -> Iterator[tuple[re.Match[str], int]]:
        """Each with its line."""
        text, line, quotes, counted = source.text, 1, 0, 0
        for match in re.finditer(self._pattern, text) if source.shows(self._sign) else ():
            start = match.start()
            line += text.count("\n", counted, start)
            quotes += text.count('"""', counted, start)
            counted = start
            if quotes % 2 == 0 and not _COMMENT.search(text[max(text.rfind("\n", 0, start) + 1, start - 500) : start]):
                yield match, line
