"""The scheduled job: index the organisation, and put in the store all that spares a newcomer the same work."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.config import Config, load_config
from polyharness.config.patterns import NamedRepo
from polyharness.config.repos import ReposConfig
from polyharness.config.team import TeamConfig
from polyharness.indexing.api import check_corrections, index
from polyharness.memory.embedding import Model, load_model
from polyharness.memory.repo_contents import describe_repos
from polyharness.memory.store_copy import StoreCopy
from polyharness.memory.syncing import chosen_store
from polyharness.redaction import Redactor
from polyharness.repos.address import looks_like_address
from polyharness.repos.catalogue import by_name, load_members
from polyharness.repos.indexing import IndexFailure
from polyharness.repos.published.manifest import About, Gap, ManifestRepo
from polyharness.repos.sources import Source, load_sources
from polyharness.repos.team_graph import own_index
from polyharness.stores import Location
from polyharness.stores.admission import Admission, Ask, by_calling
from polyharness.stores.configured import has_ties, may_hold
from polyharness.stores.editions import Editions, WritableEditions, open_editions, writing_editions
from polyharness.team import graph
from polyharness.team.config import fetch_shared, publish_shared, read_shared
from polyharness.team.graph_files import GraphFiles
from polyharness.team.sessions import publish_sessions
from polyharness_graph.index import Index
from polyharness_graph.model import Repo

IsAllowed = Callable[[str, str | None], bool]
"""From a repo's name and URL."""


@dataclass
class RepoSelection:
    repos: list[Repo] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    withheld: int = 0


def allowed_in(location: Location, config: Config, shared: TeamConfig | None) -> IsAllowed:
    """A tie in either config holds."""
    configs = list(filter(has_ties, [config, *([ReposConfig(repos=shared.config.repos)] if shared else [])]))
    allows = cache(lambda tie: may_hold(config, location, tie))

    def is_allowed(name: str, url: str | None) -> bool:
        return all(allows(one.for_repo(NamedRepo(name, url)).store) for one in configs)

    return is_allowed


def choose(
    home: Home, own: Index, sources: Sequence[str], failed: Sequence[IndexFailure], is_allowed: IsAllowed
) -> RepoSelection:
    """With `sources`, only their repos: this machine may know others, which were never the team's or no longer are."""
    choice, strays = RepoSelection(), _outside(home, sources) if sources else set()
    repos = {repo.name: repo for repo in own.repos() if repo.name not in strays}
    for repo in repos.values():
        if not is_allowed(repo.name, repo.url):
            choice.withheld += 1
        elif ManifestRepo.can_hold(repo):
            choice.repos.append(repo)
        else:
            progress.notice(f"{repo.name} is not published, because readers would refuse its name or address.")
    gaps = {one.repo: Gap(repo=one.repo, reason=one.reason) for one in failed}
    gaps |= {one.repo: Gap(repo=one.repo, reason=one.reason, ecosystem=one.ecosystem) for one in own.gaps()}
    for name in sorted(gaps.keys() - strays):
        if is_allowed(name, repos[name].url if name in repos else name if looks_like_address(name) else None):
            choice.gaps.append(gaps[name])
    return choice


def _outside(home: Home, sources: Sequence[str]) -> set[str]:
    members, wanted = load_members(home) or [], {Source.parse(text).identity for text in sources}
    locations = {one for one in {member.source for member in members} if Source(one).identity in wanted}
    inside = {member.identity for member in members if member.source in locations}
    return {name for name, member in by_name(members).items() if member.identity not in inside}


@dataclass
class Publication:
    store: str
    vectors: bool
    config: bool
    failed: list[IndexFailure]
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
) -> Publication:
    """Only repos that this machine indexed itself are published, and only those that `store` may hold."""
    config = load_config(home)
    location = chosen_store(config, store)
    Redactor.for_machine(home).check_scanner()
    admission = Admission(home, config, location)
    admission.readers()  # Before the indexing, which can take long.
    shared = read_shared(home, location, config_file) if config_file else None
    sources = shared.config.sources if shared else []
    failed = index(home, sources).failed if refresh and (sources or load_sources(home)) else []
    model = load_model(home, config.search, download=True)
    result = Publication(location.url, model is not None, shared is not None, failed)
    with open_editions(home, location) as published:
        # The store's config need not be accepted for this: its ties can only hold more back.
        is_allowed = allowed_in(location, config, shared or fetch_shared(location, published))
    own = own_index(home) or Index()
    choice = choose(home, own, sources, failed, is_allowed)
    with writing_editions(admission, choice.repos, ask) as editions:
        if shared and choice.repos:
            check_corrections(shared.config.graph, config_file, [repo.name for repo in own.repos()])
        if choice.repos or choice.withheld:
            if not force:
                _refuse_to_gut(editions, len(choice.repos))
            result.indexed_at = _put_graph(home, location, editions, own, choice, model, force=force)
            result.repos, result.withheld = len(choice.repos), choice.withheld
        else:
            progress.notice("Nothing is indexed here, so the graph is unchanged. Add `sources` to the --config file.")
        if shared:
            publish_shared(editions, shared)
        result.sessions = publish_sessions(home, location, editions, model, force=force)
    return result


def _refuse_to_gut(editions: Editions, count: int) -> None:
    """An expired token, or a run on someone's laptop, would otherwise take the graph away from everyone."""
    entry = editions.newest(graph.FOLDER)
    if entry and isinstance(before := entry.summary.get("repos"), int) and 2 * count < before:
        raise PolyError(
            f"The published graph has {plural(before, 'repo')}, and this one would have only {count:,}.",
            hint="Check the sources and the token. If the smaller graph is intended, pass --force.",
        )


def _put_graph(
    home: Home,
    location: Location,
    editions: WritableEditions,
    own: Index,
    choice: RepoSelection,
    model: Model | None,
    *,
    force: bool,
) -> datetime:
    """Returns when it was indexed."""
    redactor = Redactor.for_machine(home)
    gaps = [gap.model_copy(update={"reason": redactor.redact(gap.reason)}) for gap in choice.gaps]
    about = About(indexed_at=own.state("indexed_at") or time.time(), gaps=gaps)
    graph_files = GraphFiles(StoreCopy.of(home, location).folder, own, describe_repos(home, own, model), redactor)
    files = chain(graph_files.of(choice.repos, afresh=force), [(graph.ABOUT, about.model_dump_json().encode())])
    editions.put(graph.FOLDER, {"repos": len(choice.repos)}, files)
    return datetime.fromtimestamp(about.indexed_at, UTC)
