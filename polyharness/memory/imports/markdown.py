"""A folder of Markdown: decision records, post-mortems, a wiki."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import decode
from polyharness.memory.document import Document, Section, derived_id
from polyharness.memory.imports.importer import Imported

_SUFFIXES = (".md", ".markdown", ".mdx")
_LARGEST_BYTES = 2_000_000
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?\n)---[ \t]*\n", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title: *(.+)", re.MULTILINE)
_HEADING = re.compile(r"#{1,6}[ \t]+(.+)")


@dataclass(frozen=True)
class MarkdownImporter:
    folder: Path
    """Absolute."""
    mirrors = True

    @property
    def source(self) -> str:
        return f"markdown:{self.folder}"

    def documents(self, revisions: Mapping[str, str | None], report: Imported) -> Iterator[Document]:
        if not self.folder.is_dir():
            raise PolyError(f"{self.folder} is not a folder.", hint="Name a folder that contains Markdown files.")
        for path in self._files(report):
            name = path.relative_to(self.folder).as_posix()
            try:
                if isinstance(result := _read(path, name), str):
                    report.skip(result, name)
                else:
                    yield result
            except OSError:
                report.skip("unreadable", name)

    def _files(self, report: Imported) -> Iterator[Path]:
        walk = os.walk(self.folder, onerror=lambda error: report.skip("unreadable", str(error.filename)))
        for parent, folders, files in walk:
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
            yield from (Path(parent, name) for name in sorted(files) if name.lower().endswith(_SUFFIXES))


def _read(path: Path, name: str) -> Document | str:
    """A document, or the reason why the file is none."""
    if path.is_symlink() or not path.is_file():
        return "a link or a special file"
    if (status := path.stat()).st_size > _LARGEST_BYTES:
        return "larger than 2 MB"
    text = "\n".join(decode(path.read_bytes()).splitlines()) + "\n"
    if "\0" in text or not text.strip():
        return "empty or not text"
    front = _FRONT_MATTER.match(text)
    named = front and _TITLE_FIELD.search(front[1])
    parts = [part for part in _split(text[front.end() if front else 0 :]) if part.label or part.text]
    first, *rest = parts or [Section(label="", text="")]
    return Document(
        id=derived_id("markdown", str(path)),
        kind="markdown",
        title=named[1].strip("\"' ") if named else first.label or path.stem,
        text=f"{first.label}\n{first.text}" if named else first.text,
        sections=[Section(label="", text=f"{part.label}: {part.text}") for part in rest],
        paths=[name],
        time=status.st_mtime if 0 <= status.st_mtime <= time.time() else None,
        location=str(path),
    )


def _split(text: str) -> Iterator[Section]:
    """At its headings. A `#` in a block of code is a comment."""
    heading, lines, in_code = "", list[str](), False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if not in_code and (found := _HEADING.match(line)):
            yield Section(label=heading, text="\n".join(lines).strip())
            heading, lines = found[1].strip("# "), []
        else:
            lines.append(line)
    yield Section(label=heading, text="\n".join(lines).strip())
