"""What an importer is, and how its documents get into an archive: redacted, embedded, and never twice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.memory.document import Document
from polyharness.memory.embedding import Model, usable_vectors
from polyharness.memory.imports.archive import Archive, as_line
from polyharness.redaction import Redactor

_MOST_NAMES = 100


@dataclass
class Skipped:
    reason: str
    count: int = 0
    names: list[str] = field(default_factory=list)
    """The first hundred."""


@dataclass
class Imported:
    source: str
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: list[Skipped] = field(default_factory=list)

    def skip(self, reason: str, name: str, count: int = 1) -> None:
        if (skipped := next((one for one in self.skipped if one.reason == reason), None)) is None:
            self.skipped.append(skipped := Skipped(reason))
        skipped.count += count
        if len(skipped.names) < _MOST_NAMES:
            skipped.names.append(name)


@dataclass(frozen=True)
class Gone:
    """A document that its source has been rid of on purpose."""

    key: str


class Importer(Protocol):
    @property
    def source(self) -> str:
        """Names the archive. Importing the same source again updates it."""

    @property
    def mirrors(self) -> bool:
        """Whether a document that has left the source should leave the archive too."""

    def documents(self, revisions: Mapping[str, str | None], report: Imported) -> Iterator[Document | Gone]:
        """Not yet redacted. One whose revision is in `revisions` can be counted as unchanged and left out."""


def run_import(home: Home, importer: Importer, model: Model | None) -> Imported:
    archive, report = Archive.of(home, importer.source), Imported(importer.source)
    redact = Redactor.for_machine(home).redact
    with archive.held(home):
        lines, revisions, seen = {}, {}, set()
        for document, line in archive.lines():
            lines[document.key], revisions[document.key] = line, document.revision
        before = dict(lines)
        try:
            for raw in importer.documents(revisions, report):
                if isinstance(raw, Gone):
                    report.removed += lines.pop(raw.key, None) is not None
                    continue
                document = raw.cleaned(redact)
                if document.key in seen:
                    report.skip("an id that was already read", document.id)
                    continue
                seen.add(document.key)
                progress.step(f"Importing {importer.source}", done=len(seen))
                lines[document.key] = _line(document, lines.get(document.key), model, report)
            if importer.mirrors:
                lines = {key: line for key, line in lines.items() if key in seen}
                report.removed = len(before.keys() - seen)
        finally:  # An import that is cut short keeps what it has done.
            if lines != before:
                archive.write(importer.source, lines.values())
    return report


def _line(document: Document, old_line: bytes | None, model: Model | None, report: Imported) -> bytes:
    old = Document.model_validate_json(old_line) if old_line else None
    if old is None:
        report.added += 1
    elif old.with_vectors(None) == document:
        report.unchanged += 1
    else:
        report.updated += 1
    if old and usable_vectors(old) and old.meanings() == document.meanings():
        return as_line(document.with_vectors(old.vectors))
    return as_line(document.with_vectors(model.vectors(document) if model else None))
