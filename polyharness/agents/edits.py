"""An agent's edit as whole lines with their real numbers. Most agents report only the text that they replace."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from polyharness.session.events.trace import Edit

_LARGEST_FILE = 2_000_000
_CONTEXT = 3
_HUNK = re.compile(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@")


def in_place(edit: Edit, file: Path, *, is_made: bool = False, everywhere: bool = False) -> Edit:
    """With the lines around it, if the file shows where it goes. `everywhere` replaces each occurrence."""
    if edit.old is None:
        return edit.model_copy(update={"line": 1})
    if (text := text_of(file)) is None:
        return edit
    # An agent that does not ask may have made the edit by now.
    is_made = is_made or edit.old not in text or (edit.old in edit.new and edit.new in text)
    there, other = (edit.new, edit.old) if is_made else (edit.old, edit.new)
    if there == text:
        return edit.model_copy(update={"line": 1})
    if not there or not (text.count(there) == 1 or (everywhere and not is_made and there in text)):
        return edit
    context = 0 if file.name.startswith(".") else _CONTEXT  # The trace must not gain the rest of a `.env`.
    lines = re.findall(r".*\n|.+", text)
    first = max(0, text.count("\n", 0, text.index(there)) - context)
    last = text.count("\n", 0, text.rindex(there) + len(there)) + context
    now = "".join(lines[first : last + 1])
    old, new = (now.replace(there, other), now) if is_made else (now, now.replace(there, other))
    return Edit(path=edit.path, old=old, new=new, line=first + 1)


def text_of(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
            return file.read_text(encoding="utf-8", errors="replace")
    return None


def patch_of(edit: Edit, name: str) -> str:
    """A unified diff. If the edit's place is not known, its hunks have no numbers."""
    return "\n".join(
        [f"--- {'/dev/null' if edit.old is None else name}", f"+++ {name}", *(list(hunks_of(edit)) or ["@@"])]
    )


def hunks_of(edit: Edit) -> Iterator[str]:
    first = 1 if edit.old is None else edit.line
    diff = difflib.unified_diff(_lines(edit.old or ""), _lines(edit.new), lineterm="")
    for line in list(diff)[2:]:
        if not (hunk := _HUNK.fullmatch(line)):
            yield line
        elif first:
            yield f"@@ -{int(hunk[1]) + first - 1}{hunk[2] or ''} +{int(hunk[3]) + first - 1}{hunk[4] or ''} @@"
        else:
            yield "@@"


def _lines(text: str) -> list[str]:
    """As an editor counts them. `splitlines` would also break at a form feed."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
