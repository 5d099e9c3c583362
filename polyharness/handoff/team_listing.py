"""Keeping the list of the team's sessions in step with a store. Only those that changed are read."""

from collections.abc import Iterator

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.handoff.binding import SessionLink
from polyharness.handoff.layout import StoreListing
from polyharness.handoff.published import published_lines
from polyharness.handoff.summary import Summary, latest_summary
from polyharness.handoff.team_sessions import Saved, TeamSession, load_saved, save_team_sessions
from polyharness.session.listing import ListedRepo
from polyharness.stores import Location
from polyharness.stores.editions import Editions

_SESSIONS_PER_FETCH = 5000


class ListingLine(Summary):
    id: str
    revision: str


def update_listing(home: Home, location: Location, store_listing: StoreListing, editions: Editions) -> dict[str, Saved]:
    """Returns the rows by id. A session whose summary cannot be read has none."""
    earlier = load_saved(home, location.key)
    rows = {
        id: row
        for id, row in earlier.items()
        if (row.revision, row.link) == (store_listing.revisions.get(id), str(SessionLink(location, id)))
    }
    kept = len(rows)
    for id, summary in _summaries(store_listing, editions, store_listing.revisions.keys() - rows.keys()):
        rows[id] = Saved.of(_as_row(SessionLink(location, id), store_listing.revisions[id], summary))
    if not len(earlier) == kept == len(rows):
        save_team_sessions(home, location.key, rows.values())
    return rows


def listing_line(row: Saved) -> bytes:
    """For publishing."""
    line = ListingLine.model_validate_json(row.line)
    private = {"link": True, "repos": {"__all__": {"path", "head_sha"}}}
    return line.model_dump_json(exclude=private).encode()  # type: ignore[arg-type]


def _summaries(store_listing: StoreListing, editions: Editions, wanted: set[str]) -> Iterator[tuple[str, Summary]]:
    left = set(wanted)
    for lines in published_lines(editions, store_listing, "listing", ListingLine, wanted):
        left -= lines.keys()
        yield from lines.items()
    ids = sorted(left)
    for start in range(0, len(ids), _SESSIONS_PER_FETCH):
        progress.step("Listing the team's sessions", done=start, total=len(ids))
        for id, entries in store_listing.entries(ids[start : start + _SESSIONS_PER_FETCH]).items():
            if summary := latest_summary(entries):
                yield id, summary


def _as_row(link: SessionLink, revision: str, summary: Summary) -> TeamSession:
    return TeamSession(
        id=link.id,
        link=str(link),
        revision=revision,
        landed=summary.landed,
        repos=[ListedRepo(repo.name, None, repo.url, repo.branch, repo.base_sha) for repo in summary.repos],
        **summary.model_dump(include={"name", "intent", "summary", "state", "author", "updated", "references", "ci"}),
    )
