"""Indexing the open-source repos that a source's repos depend on directly."""

from collections import Counter
from collections.abc import Sequence

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import plural
from polyharness.indexing.package_source import source_url
from polyharness.repos.address import Address
from polyharness.repos.catalogue import by_name
from polyharness.repos.discovery import member_at
from polyharness.repos.indexing import Indexer
from polyharness.repos.sources import Source
from polyharness_graph.model import Consumes, Produces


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
    if row.location and row.origin != "url":
        url: str | None = row.location
    else:
        url = source_url(indexer.home, row.ecosystem, row.package, next(iter(row.locked), None))
    address = Address.parse(url) if url else None
    return address if address and address.host else None
