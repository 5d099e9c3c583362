"""What `poly list` prints: the sessions on this machine, and the team's as of the last sync."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from polyharness.base.home import Home
from polyharness.git import head_commit
from polyharness.handoff.team_sessions import TeamSession, link_in, team_sessions
from polyharness.session.listing import ListedRepo, ListedSession, latest_first, list_local


def list_sessions(home: Home) -> Iterator[ListedSession]:
    """Latest activity first, read as they are consumed: a team can have very many."""
    here = list_local(home)
    ids = {row.id for row in here}
    theirs = (_listed(row) for row in team_sessions(home) if row.id not in ids)
    return heapq.merge((_completed(home, row) for row in here), theirs, key=latest_first)


def _completed(home: Home, row: ListedSession) -> ListedSession:
    return replace(row, link=link_in(home.sessions / row.id), repos=[_with_head(repo) for repo in row.repos])


def _with_head(repo: ListedRepo) -> ListedRepo:
    return replace(repo, head_sha=head_commit(Path(repo.path))) if repo.path else repo


def _listed(row: TeamSession) -> ListedSession:
    updated = datetime.fromtimestamp(row.updated, UTC)
    return ListedSession(
        row.id, row.name, row.intent, row.state, row.author, updated, None, row.repos, row.link, row.landed
    )
