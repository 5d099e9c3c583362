"""The scheduled job: index the organisation, and put in the store all that spares a newcomer the same work."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from polyharness.config import Config, load_config
from polyharness.config.repos import ReposConfig
from polyharness.config.shared import Shared
from polyharness.errors import PolyError
from polyharness.handoff.binding import refuse_public
from polyharness.home import Home
from polyharness.memory.embedding import Model, load_model
from polyharness.memory.repo_contents import describe_repos
from polyharness.operations.graph.index import index
from polyharness.operations.memory.syncing import chosen_store
from polyharness.operations.team import graph
from polyharness.operations.team.config import fetch_shared, publish_shared, read_shared
from polyharness.operations.team.sessions import publish_sessions
from polyharness.progress import SILENT, Progress
from polyharness.redaction import Redactor
from polyharness.repos.address import Address, looks_like_address
from polyharness.repos.indexing import Failure
from polyharness.repos.published.manifest import About, Gap, RepoLine
from polyharness.repos.sources import load_sources
from polyharness.repos.team_graph import own_index
from polyharness.stores import Location
from polyharness.stores.configured import may_hold
from polyharness.stores.editions import Editions, open_editions
from polyharness.text import plural
from polyharness_graph.index import Index
from polyharness_graph.model import Repo

MayPublish = Callable[[str, str | None], bool]


@dataclass
class Publication:
    store: str
    failed: list[Failure]
    """Repos and sources that could not be indexed. The rest is published."""
    repos: int = 0
    withheld: int = 0
    """Repos that config ties to another store."""
    indexed_at: datetime | None = None
    sessions: int = 0
    vectors: bool = False
    config: bool = False


def publish(
    home: Home,
    *,
    store: str | None = None,
    config_file: Path | None = None,
    refresh: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
) -> Publication:
    """Only repos that this machine indexed itself are published, and only those that `store` may hold."""
    config, redactor = load_config(home), Redactor.for_machine(home)
    location = chosen_store(config, store)
    redactor.check_scanner()
    refuse_public(config, location, progress)
    shared = read_shared(home, location, config_file) if config_file else None
    sources = [*(source.location for source in load_sources(home)), *(shared.config.sources if shared else ())]
    result = Publication(location.url, index(home, sources, progress=progress).failed if refresh and sources else [])
    model = load_model(home, config.search, download=True, progress=progress)
    with open_editions(home, location) as editions:
        if (own := own_index(home, progress)) and own.repos():
            # The store's config need not be accepted for this: its ties can only hold more back.
            may_publish = _ties(config, shared or fetch_shared(location, editions), location)
            repos = _chosen(own, may_publish, result, progress)
            if not force:
                _refuse_to_gut(editions, len(repos))
            about = _about(own, may_publish, redactor)
            _put_graph(home, editions, own, repos, about, model, redactor, progress)
            result.repos, result.indexed_at = len(repos), datetime.fromtimestamp(about.indexed_at, UTC)
        else:
            progress.notice("Nothing is indexed here, so the graph is left as it is. List `sources` in --config.")
        if shared:
            publish_shared(editions, shared)
        result.sessions = publish_sessions(home, location, editions, model, force=force, progress=progress)
    result.vectors, result.config = model is not None, shared is not None
    return result


def _ties(config: Config, shared: Shared | None, location: Location) -> MayPublish:
    """A tie in either config holds, under any of the repo's names: a clone `ledger` is also `acme/ledger`."""
    configs = [config, *([ReposConfig(repos=shared.config.repos)] if shared else [])]
    allows = cache(lambda tie: may_hold(config, location, tie))

    def may_publish(name: str, url: str | None) -> bool:
        names = {name}
        with suppress(PolyError):
            names.add(Address.parse(url).name if url else name)
        return all(allows(one.for_repo(name).store) for one in configs for name in names)

    return may_publish


def _chosen(own: Index, may_publish: MayPublish, result: Publication, progress: Progress) -> list[Repo]:
    repos = []
    for repo in own.repos():
        if not may_publish(repo.name, repo.url):
            result.withheld += 1
        elif RepoLine.can_hold(repo):
            repos.append(repo)
        else:
            progress.notice(f"{repo.name} is left out: poly does not take such a name or address from a store.")
    return repos


def _refuse_to_gut(editions: Editions, count: int) -> None:
    """An expired token, or a run on someone's laptop, would otherwise take the graph away from everyone."""
    entry = editions.newest(graph.FOLDER)
    if entry and isinstance(before := entry.summary.get("repos"), int) and 2 * count < before:
        raise PolyError(
            f"The published graph has {plural(before, 'repo')}, and this one would have only {count:,}.",
            hint="Check the sources and the token. If that is as it should be, pass --force.",
        )


def _about(own: Index, may_publish: MayPublish, redactor: Redactor) -> About:
    urls = {repo.name: repo.url for repo in own.repos()}
    gaps = [
        Gap(repo=one.repo, reason=redactor.redact(one.reason), ecosystem=one.ecosystem)
        for one in own.gaps()
        if may_publish(one.repo, one.repo if looks_like_address(one.repo) else urls.get(one.repo))
    ]
    return About(indexed_at=own.state("indexed_at") or time.time(), gaps=gaps)


def _put_graph(
    home: Home,
    editions: Editions,
    own: Index,
    repos: list[Repo],
    about: About,
    model: Model | None,
    redactor: Redactor,
    progress: Progress,
) -> None:
    descriptions = describe_repos(home, own, model, progress)
    files = graph.graph_files(own, repos, about, descriptions, cache(redactor.redact), progress)
    editions.put(graph.FOLDER, {"repos": len(repos)}, files)
