"""Bringing earlier work into memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.agents.transcripts import READERS
from polyharness.config import load_config
from polyharness.errors import PolyError, UsageError, did_you_mean
from polyharness.files import remove_tree
from polyharness.home import Home
from polyharness.memory.embedding import load_model
from polyharness.memory.imports.archive import Archive, archives_in, conversation_log, imports_folder
from polyharness.memory.imports.conversations import ConversationImporter
from polyharness.memory.imports.importer import Imported, Importer, run_import
from polyharness.memory.imports.markdown import MarkdownImporter
from polyharness.memory.imports.records import RecordsImporter
from polyharness.memory.recall import erase, recall
from polyharness.progress import SILENT, Progress


@dataclass(frozen=True)
class Failure:
    source: str
    error: PolyError


@dataclass(frozen=True)
class ImportResult:
    imported: list[Imported]
    failures: list[Failure]


@dataclass(frozen=True)
class ImportedSource:
    source: str
    documents: int


def import_sources(
    home: Home,
    *,
    agents: Sequence[str] = (),
    records: Sequence[Path] = (),
    markdown: Sequence[Path] = (),
    progress: Progress = SILENT,
) -> ImportResult:
    """One source's failure does not stop the rest."""
    importers: list[Importer] = [
        *(ConversationImporter(home, agent) for agent in _agents(agents)),
        *(RecordsImporter(path.expanduser()) for path in records),
        *(MarkdownImporter(folder.expanduser().resolve()) for folder in markdown),
    ]
    model = load_model(home, load_config(home).search, download=True, progress=progress)
    result = ImportResult([], [])
    for importer in importers:
        try:
            result.imported.append(run_import(home, importer, model, progress))
        except PolyError as error:
            result.failures.append(Failure(importer.source, error))
    if result.failures and not result.imported:
        raise result.failures[0].error
    recall(home, lambda index: None, model=model, embed_all=True, progress=progress)
    return result


def list_imports(home: Home) -> list[ImportedSource]:
    archives = archives_in(imports_folder(home))
    return [ImportedSource(archive.source(), sum(1 for _ in archive.lines())) for archive in archives]


def remove_import(home: Home, source: str) -> ImportedSource:
    """From this machine. What was shared stays in the store."""
    archive, count = find_archive(home, source), 0
    for document, _ in archive.lines():
        count += 1
        if document.kind == "conversation":
            remove_tree(conversation_log(home, document.id).folder)
    archive.path.unlink()
    erase(home)
    return ImportedSource(source, count)


def find_archive(home: Home, source: str) -> Archive:
    if (archive := Archive.of(home, source)).path.exists():
        return archive
    known = (archive.source() for archive in archives_in(imports_folder(home)))
    hint = did_you_mean(source, known, otherwise="`poly import --list` shows the sources.")
    raise PolyError(f"Nothing was imported from {source}.", hint=hint)


def _agents(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in READERS:
            hint = did_you_mean(name, READERS, otherwise=f"Name one of {', '.join(READERS)}.")
            raise UsageError(f"poly cannot read the history of {name}.", hint=hint)
    return list(dict.fromkeys(names))
