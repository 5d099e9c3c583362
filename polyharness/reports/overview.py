"""The app's table of sessions: all rows at once, to filter as one types, and then what is going on in each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.progress import Notices, sent_to
from polyharness.handoff.team_sessions import team_sessions
from polyharness.session.listing import list_local


@dataclass(frozen=True)
class SessionRow:
    id: str
    name: str
    intent: str | None
    state: str
    """`open`, `landed`, `closed`, `damaged`, or `shared` if it is only in a store. Live, also `working` or `asking`."""
    author: str
    updated: float | None
    repos: list[str]
    is_current: bool
    """It has a workspace here, and no store is known to hold anything newer."""
    ci: Sequence[str] = ()
    """The last state seen of each pull request."""

    @property
    def may_be_live(self) -> bool:
        return self.state == "open" or (self.state == "landed" and self.is_current)

    @cached_property
    def words(self) -> str:
        return " ".join([self.id, self.name, self.intent or "", self.state, self.author, *self.repos]).casefold()


def session_rows(home: Home) -> list[SessionRow]:
    """Latest activity first."""
    team = {row.id: row for row in team_sessions(home)}
    rows = {
        id: SessionRow(
            id,
            row.name,
            row.intent,
            "landed" if row.landed else "closed" if row.state == "closed" else "shared",
            row.author,
            row.updated,
            [repo.name for repo in row.repos],
            is_current=False,
            ci=row.ci,
        )
        for id, row in team.items()
    }
    for own in list_local(home):
        updated = own.updated.timestamp() if own.updated else None
        is_current = bool(own.path and updated and (own.id not in team or team[own.id].updated <= updated + 1))
        state = "landed" if own.landed else "shared" if own.state == "open" and not own.path else own.state
        repos = [repo.name for repo in own.repos]
        rows[own.id] = SessionRow(own.id, own.name, own.intent, state, own.author or "", updated, repos, is_current)
    return sorted(rows.values(), key=lambda row: -(row.updated or 0))


def with_activity(home: Home, row: SessionRow) -> SessionRow:
    """With what only its log and its supervisor know."""
    from polyharness.session.lookup import local_session
    from polyharness.session.pull_requests import deliveries
    from polyharness.supervisor.client import Supervisor

    if not row.may_be_live:
        return row
    local = local_session(home, row.id)
    try:
        status, pulls = Supervisor(local).status(), deliveries(local.state())
    except PolyError:
        return row
    state = "asking" if status.requests else "working" if status.jobs else row.state
    return replace(row, state=state, ci=[pull.ci or "pending" for pull in pulls])


def matching(rows: Iterable[SessionRow], text: str) -> list[SessionRow]:
    words = text.casefold().split()
    return [row for row in rows if all(word in row.words for word in words)]


def fetch_team_rows(home: Home) -> list[str]:
    """Bring the team's part of `session_rows` up to date, publishing nothing. Returns what went wrong."""
    from polyharness.lifecycle.sync import refresh_listing

    with sent_to(notices := Notices()):
        refresh_listing(home)
    return notices.lines
