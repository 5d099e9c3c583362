"""Reading what `git diff` and its kin print, line by line."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

_HUNK = re.compile(rb"@@ -(\d+)\S* \+(\d+)(?:,(\d+))? @@")
# With diff.suppressBlankEmpty, an empty line of context has no sign.
_SIGNS: dict[bytes, Literal["+", "-", " "]] = {b"+": "+", b"-": "-", b" ": " ", b"": " "}


class PatchLine(NamedTuple):
    kind: Literal["file", "hunk", "+", "-", " ", "other"]
    """`file` and `hunk` are the lines that begin one."""
    raw: bytes
    """With its sign, and without its newline."""
    path: bytes
    """As git spells it on the latest `---` or `+++` line that names a file."""
    old: int
    new: int
    """The numbers that it has, or would have, in the file before and after."""
    length: int = 0
    """Of a hunk, in the file after."""


def patch_lines(patch: Iterable[bytes]) -> Iterator[PatchLine]:
    """It holds one line at a time. Inside a hunk, a line that looks like a header is one of the file's."""
    path, old, new, in_hunk = b"", 0, 0, False
    for line in patch:
        raw = line.removesuffix(b"\n")
        if in_hunk and (sign := _SIGNS.get(raw[:1])):
            yield PatchLine(sign, raw, path, old, new)
            old, new = old + (sign != "+"), new + (sign != "-")
        elif hunk := _HUNK.match(raw):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            yield PatchLine("hunk", raw, path, old, new, int(hunk[3] or 1))
        else:
            in_hunk = in_hunk and raw.startswith(b"\\")  # "\ No newline at end of file"
            if raw.startswith((b"--- ", b"+++ ")) and raw[4:] != b"/dev/null":
                path = raw[4:].rstrip(b"\t")
            yield PatchLine("file" if raw.startswith(b"diff --git ") else "other", raw, path, old, new)
