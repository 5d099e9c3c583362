"""Bringing earlier work into memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.agents.transcripts.registry import READERS
from polyharness.base.errors import PolyError, UsageError, did_you_mean
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.memory.embedding import load_model
from polyharness.memory.imports.conversations import ConversationImporter
from polyharness.memory.imports.history import CommitImporter, PullRequestImporter
from polyharness.memory.imports.importer import Imported, Importer, run_import
from polyharness.memory.imports.markdown import MarkdownImporter
from polyharness.memory.imports.records import RecordsImporter
from polyharness.memory.recall import recall
from polyharness.repos.known import KnownRepo, find_repo, known_repos

DEFAULT_LIMIT = 1000


@dataclass(frozen=True)
class ImportFailure:
    source: str
    error: PolyError


@dataclass(frozen=True)
class ImportResult:
    imported: list[Imported]
    failures: list[ImportFailure]


def import_sources(
    home: Home,
    *,
    agents: Sequence[str] = (),
    records: Sequence[Path] = (),
    markdown: Sequence[Path] = (),
    commits: bool = False,
    pull_requests: bool = False,
    repos: Sequence[str] = (),
    limit: int = DEFAULT_LIMIT,
) -> ImportResult:
    """Commits and pull requests come from `repos`, or from all that are indexed. One failure does not stop the rest."""
    chosen = _repos(home, repos) if commits or pull_requests else []
    importers: list[Importer] = [
        *(ConversationImporter(home, agent) for agent in _agents(agents)),
        *(RecordsImporter(path.expanduser()) for path in records),
        *(MarkdownImporter(folder.expanduser().resolve()) for folder in markdown),
        *(CommitImporter(home, repo, limit) for repo in chosen if commits),
        *(PullRequestImporter(home, repo, limit) for repo in chosen if pull_requests),
    ]
    model = load_model(home, load_config(home).search, download=True)
    result = ImportResult([], [])
    for importer in importers:
        try:
            result.imported.append(run_import(home, importer, model))
        except PolyError as error:
            result.failures.append(ImportFailure(importer.source, error))
    if result.failures and not result.imported:
        raise result.failures[0].error
    recall(home, lambda index: None, model=model, embed_all=True)
    return result


def _repos(home: Home, names: Sequence[str]) -> list[KnownRepo]:
    repos = [find_repo(home, name) for name in names] or [
        repo for repo in known_repos(home, published=False) if repo.indexed
    ]
    if not repos:
        raise PolyError("Nothing is indexed.", hint="Run `poly index` first, or name a repo's URL with --repo.")
    return repos


def _agents(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in READERS:
            hint = did_you_mean(name, READERS, otherwise=f"Name one of {', '.join(READERS)}.")
            raise UsageError(f"poly cannot read the history of {name}.", hint=hint)
    return list(dict.fromkeys(names))
