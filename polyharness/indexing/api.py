"""Adding, refreshing and removing sources, and the open-source repos that theirs depend on directly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyharness.base import progress
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.base.text import plural
from polyharness.config import load_config
from polyharness.config.graph import AddedEdge, GraphSettings, RemovedEdge
from polyharness.repos.address import Address
from polyharness.repos.catalogue import by_name
from polyharness.repos.indexing import Indexer, IndexFailure, check_source, indexing, member_at
from polyharness.repos.sources import Source, load_sources, save_sources
from polyharness_graph.edges import is_repo_named
from polyharness_graph.model import Consumes, Edge, Problem, Produces


@dataclass(frozen=True)
class Indexed:
    sources: list[str]
    repos: int
    edges: int
    read: list[str]
    """The repos that were new or had changed."""
    removed: list[str]
    failed: list[IndexFailure]
    problems: list[Problem]


def index(
    home: Home,
    texts: Sequence[str] = (),
    *,
    archived: bool | None = None,
    forks: bool | None = None,
    upstreams: bool | None = None,
) -> Indexed:
    """Add these sources and index them, or with none refresh all. An option that is given stays set for them."""
    given = {"archived": archived, "forks": forks, "upstreams": upstreams}
    options = {name: value for name, value in given.items() if value is not None}
    corrections = load_config(home).graph
    with indexing(home) as indexer:
        earlier = {source.identity: source for source in load_sources(home)}
        if not texts and not earlier:
            hint = "Give a folder of repos, a git URL, github:ORG, gitlab:GROUP or gitea:HOST/ORG."
            raise PolyError("There is nothing to index yet.", hint=hint)
        named = _usable(indexer, texts, earlier) if texts else earlier
        chosen = {key: replace(earlier.get(key, new), location=new.location, **options) for key, new in named.items()}
        sources = earlier | chosen
        save_sources(home, list(sources.values()))  # First, so that `poly index` alone continues after Ctrl-C.
        listed = indexer.refresh(list(sources.values()), list(chosen.values()))
        kept = [source for key, source in sources.items() if key in earlier or _has_answered(indexer, source, listed)]
        save_sources(home, kept)
        indexer.keep_only(kept)
        indexer.save()
        if with_upstreams := [source for source in listed if source.upstreams]:
            index_upstreams(indexer, with_upstreams)
        if not any(source in kept and source in listed for source in chosen.values()):
            failure = indexer.changes.failed[0]
            raise PolyError(failure.reason, hint=failure.hint)
        check_corrections(corrections, "config.toml", [repo.name for repo in indexer.index.repos()])
        _say_clones_are_not_fetched(indexer)
        return _result(indexer, kept)


def remove_sources(home: Home, texts: Sequence[str]) -> Indexed:
    """Their repos leave the graph. The repos themselves are not touched."""
    with indexing(home) as indexer:
        sources = {source.identity: source for source in load_sources(home)}
        unwanted = {Source.parse(text).identity: text for text in texts}
        for text in (text for identity, text in unwanted.items() if identity not in sources):
            locations = [source.location for source in sources.values()]
            hint = did_you_mean(text, locations, otherwise="`poly index --list` shows the sources.")
            raise PolyError(f"{Source.parse(text).location} is not a source.", hint=hint)
        kept = [source for identity, source in sources.items() if identity not in unwanted]
        save_sources(home, kept)
        indexer.refresh(kept)
        indexer.save()
        return _result(indexer, kept)


def _usable(indexer: Indexer, texts: Sequence[str], earlier: dict[str, Source]) -> dict[str, Source]:
    sources, errors = {}, []
    for text in texts:
        try:
            source = Source.parse(text)
            if source.identity not in earlier:
                check_source(indexer.home, source)
            sources[source.identity] = source
        except PolyError as error:
            errors.append(error)
            without_credentials = text.rpartition("@")[2]
            indexer.changes.failed.append(IndexFailure(without_credentials, error.message, error.hint))
    if not sources:
        raise errors[0]
    return sources


def _has_answered(indexer: Indexer, source: Source, listed: Sequence[Source]) -> bool:
    """A new URL or organisation that cannot be reached is most likely a slip, and is not remembered."""
    if source.folder or source.organisation():
        return source in listed
    member = next(member for member in indexer.members if member.source == source.location)
    return member.sha is not None or member.label in indexer.changes.empty


def _say_clones_are_not_fetched(indexer: Indexer) -> None:
    """A fresh index of stale clones would pass for the state of their remotes."""
    remotes = {one.identity for one in indexer.members if one.folder is None or one.url == one.place}
    if clones := {one.identity for one in indexer.members} - remotes:
        advice = "To follow the remotes, run `git fetch` first, or index their URLs."
        progress.notice(f"{plural(len(clones), 'clone')} read as last fetched. {advice}")


def check_corrections(corrections: GraphSettings, file: object, repos: list[str]) -> None:
    edges: list[AddedEdge | RemovedEdge] = [*corrections.add, *corrections.remove]
    for pattern in dict.fromkeys(end for edge in edges for end in (edge.consumer, edge.producer)):
        if not any(is_repo_named(repo, pattern) for repo in repos):
            hint = did_you_mean(pattern, repos, otherwise="That edge has no effect.")
            progress.notice(f"[graph] in {file} names {pattern}, which is not indexed. {hint}")


def _result(indexer: Indexer, sources: Sequence[Source]) -> Indexed:
    changes, index = indexer.changes, indexer.index
    return Indexed(
        [source.location for source in sources],
        len(index.repos()),
        index.count(Edge),
        changes.read,
        changes.removed,
        changes.failed,
        list(index.rows(Problem)),
    )


def index_upstreams(indexer: Indexer, sources: Sequence[Source]) -> None:
    wanted = {source: _foreign_dependencies(indexer, source) for source in sources}
    rows = {(row.ecosystem, row.package): row for found in wanted.values() for row in found}
    answers = for_each(rows, lambda key: _address(indexer, rows[key]), doing="Finding upstreams")
    for reason, count in Counter(
        error.message for error in answers.values() if isinstance(error, PolyError)
    ).most_common(5):
        progress.notice(f"No source repo for {plural(count, 'package')}: {reason}")
    own = {member.identity for member in indexer.members if not member.is_upstream}
    members = {
        (source, address.identity): member_at(address, source)
        for source, found in wanted.items()
        for row in found
        if isinstance(address := answers[row.ecosystem, row.package], Address) and address.identity not in own
    }
    # Metadata is often out of date. That is worth a word, but it is no failure of the person's sources.
    failed = len(indexer.changes.failed)
    indexer.replace_members(sources, list(members.values()), upstreams=True)
    for failure in indexer.changes.failed[failed:]:
        progress.notice(failure.reason)
    del indexer.changes.failed[failed:]
    indexer.members = [member for member in indexer.members if member.sha or not member.is_upstream]
    indexer.save()


def _foreign_dependencies(indexer: Indexer, source: Source) -> list[Consumes]:
    named = by_name(indexer.members)
    held = {
        member.identity for member in indexer.members if member.source == source.location and not member.is_upstream
    }
    made = {
        (row.ecosystem, row.package)
        for row in indexer.index.rows(Produces)
        if row.repo in named and not named[row.repo].is_upstream
    }
    return [
        row
        for row in indexer.index.rows(Consumes)
        if row.direct and row.origin != "path" and (row.ecosystem, row.package) not in made
        if row.repo in named and named[row.repo].identity in held
    ]


def _address(indexer: Indexer, row: Consumes) -> Address | None:
    from polyharness.indexing.package_source import source_url  # It loads every ecosystem's tools.

    if row.location and row.origin != "url":
        url: str | None = row.location
    else:
        url = source_url(indexer.home, row.ecosystem, row.package, next(iter(row.locked), None))
    address = Address.parse(url) if url else None
    return address if address and address.host else None
