"""Keeping the list of the team's sessions in step with a store. Only those that changed are read."""

from collections.abc import Iterator, Mapping

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.base.line_cache import LineCache
from polyharness.base.packing import in_batches
from polyharness.handoff.binding import SessionLink
from polyharness.handoff.published import published_lines
from polyharness.handoff.store_listing import StoreListing
from polyharness.handoff.summary import Summary, latest_summary
from polyharness.handoff.team_sessions import TeamSession, as_cached, listing_cache
from polyharness.session.listing import ListedRepo
from polyharness.stores import Location
from polyharness.stores.editions import Editions

_SESSIONS_PER_FETCH = 5000
_SESSIONS_PER_WRITE = 500
_URL = "url"


class ListingLine(Summary):
    id: str
    revision: str


def update_listing(home: Home, location: Location, store_listing: StoreListing, editions: Editions) -> int:
    """Returns how many sessions are listed. One whose summary cannot be read is not."""
    cache = listing_cache(home, location.key)
    if cache.note(_URL) != location.url:  # Each row has a link, in the spelling that config has now.
        cache.replace(dict.fromkeys(cache.revisions()))
        cache.set_note(_URL, location.url)
    with store_listing.news_for(cache) as news:
        cache.replace(dict.fromkeys(news.gone))
        unlisted = set(news.changed)
        for summaries in _summaries(store_listing, editions, news.changed, cache):
            rows = (_as_row(SessionLink(location, id), news.changed[id], one) for id, one in summaries.items())
            cache.replace({row.id: as_cached(row) for row in rows})
            unlisted.difference_update(summaries)
        cache.replace(dict.fromkeys(cache.revisions(unlisted)))
    return store_listing.count - len(unlisted)


def listing_line(cached: bytes) -> bytes:
    """For publishing."""
    line = ListingLine.model_validate_json(cached)
    private = {"link": True, "repos": {"__all__": {"path", "head_sha"}}}
    return line.model_dump_json(exclude=private).encode()  # type: ignore[arg-type]


def _summaries(
    store_listing: StoreListing, editions: Editions, wanted: Mapping[str, str], cache: LineCache
) -> Iterator[Mapping[str, Summary]]:
    left = set(wanted)
    for lines in published_lines(editions, store_listing, "listing", ListingLine, wanted, cache):
        left.difference_update(lines)
        yield lines
    ids = sorted(left)
    for start in range(0, len(ids), _SESSIONS_PER_FETCH):
        progress.step("Listing the team's sessions", done=start, total=len(ids))
        entries = store_listing.entries(ids[start : start + _SESSIONS_PER_FETCH])
        summaries = ((id, summary) for id in list(entries) if (summary := latest_summary(entries.pop(id))))
        yield from map(dict, in_batches(summaries, lambda _: 1, _SESSIONS_PER_WRITE))


def _as_row(link: SessionLink, revision: str, summary: Summary) -> TeamSession:
    return TeamSession(
        id=link.id,
        link=str(link),
        revision=revision,
        landed=summary.landed,
        repos=[ListedRepo(repo.name, None, repo.url, repo.branch, repo.base_sha) for repo in summary.repos],
        **summary.model_dump(include={"name", "intent", "summary", "state", "author", "updated", "references", "ci"}),
    )
