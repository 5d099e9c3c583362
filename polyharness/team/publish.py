"""The scheduled job: index the organisation, and put in the store all that spares a newcomer the same work."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.progress import SILENT, Progress
from polyharness.base.text import plural
from polyharness.config import load_config
from polyharness.memory.embedding import Model, load_model
from polyharness.memory.repo_contents import describe_repos
from polyharness.memory.syncing import chosen_store
from polyharness.redaction import Redactor
from polyharness.repos.index import check_corrections, index
from polyharness.repos.indexing import Failure
from polyharness.repos.published.manifest import About
from polyharness.repos.sources import load_sources
from polyharness.repos.team_graph import own_index
from polyharness.stores.admission import Admission, Ask, by_calling
from polyharness.stores.editions import Editions, WritableEditions, open_editions, writing_editions
from polyharness.team import graph
from polyharness.team.choosing import Choice, allowed_in, choose
from polyharness.team.config import fetch_shared, publish_shared, read_shared
from polyharness.team.sessions import publish_sessions
from polyharness_graph.index import Index


@dataclass
class Publication:
    store: str
    vectors: bool
    config: bool
    failed: list[Failure]
    """Repos and sources that could not be indexed. The rest is published."""
    repos: int = 0
    withheld: int = 0
    """Repos that config ties to another store."""
    indexed_at: datetime | None = None
    sessions: int = 0


def publish(
    home: Home,
    *,
    store: str | None = None,
    config_file: Path | None = None,
    refresh: bool = True,
    force: bool = False,
    ask: Ask = by_calling,
    progress: Progress = SILENT,
) -> Publication:
    """Only repos that this machine indexed itself are published, and only those that `store` may hold."""
    config = load_config(home)
    location = chosen_store(config, store)
    Redactor.for_machine(home).check_scanner()
    admission = Admission(home, config, location, progress)
    admission.readers()  # Before the indexing, which can take long.
    shared = read_shared(home, location, config_file) if config_file else None
    sources = shared.config.sources if shared else []
    failed = index(home, sources, progress=progress).failed if refresh and (sources or load_sources(home)) else []
    model = load_model(home, config.search, download=True, progress=progress)
    result = Publication(location.url, model is not None, shared is not None, failed)
    with open_editions(home, location) as published:
        # The store's config need not be accepted for this: its ties can only hold more back.
        is_allowed = allowed_in(location, config, shared or fetch_shared(location, published))
    own = own_index(home, progress) or Index()
    choice = choose(home, own, sources, failed, is_allowed, progress)
    with writing_editions(admission, choice.repos, ask) as editions:
        if shared and choice.repos:
            check_corrections(shared.config.graph, config_file, [repo.name for repo in own.repos()], progress)
        if choice.repos or choice.withheld:
            if not force:
                _refuse_to_gut(editions, len(choice.repos))
            result.indexed_at = _put_graph(home, editions, own, choice, model, progress)
            result.repos, result.withheld = len(choice.repos), choice.withheld
        else:
            progress.notice("Nothing is indexed here, so the graph is left as it is. List `sources` in --config.")
        if shared:
            publish_shared(editions, shared)
        result.sessions = publish_sessions(home, location, editions, model, force=force, progress=progress)
    return result


def _refuse_to_gut(editions: Editions, count: int) -> None:
    """An expired token, or a run on someone's laptop, would otherwise take the graph away from everyone."""
    entry = editions.newest(graph.FOLDER)
    if entry and isinstance(before := entry.summary.get("repos"), int) and 2 * count < before:
        raise PolyError(
            f"The published graph has {plural(before, 'repo')}, and this one would have only {count:,}.",
            hint="Check the sources and the token. If that is as it should be, pass --force.",
        )


def _put_graph(
    home: Home, editions: WritableEditions, own: Index, choice: Choice, model: Model | None, progress: Progress
) -> datetime:
    """Returns when it was indexed."""
    redact = cache(Redactor.for_machine(home).redact)
    gaps = [gap.model_copy(update={"reason": redact(gap.reason)}) for gap in choice.gaps]
    about = About(indexed_at=own.state("indexed_at") or time.time(), gaps=gaps)
    descriptions = describe_repos(home, own, model, progress)
    files = graph.graph_files(own, choice.repos, about, descriptions, redact, progress)
    editions.put(graph.FOLDER, {"repos": len(choice.repos)}, files)
    return datetime.fromtimestamp(about.indexed_at, UTC)
