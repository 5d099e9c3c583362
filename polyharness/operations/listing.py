"""The sessions that a person can open."""

from dataclasses import replace
from pathlib import Path

from polyharness.git import head_commit
from polyharness.home import Home
from polyharness.session.listing import ListedRepo, ListedSession, list_local


def list_sessions(home: Home) -> list[ListedSession]:
    return [replace(row, repos=[_with_head(repo) for repo in row.repos]) for row in list_local(home)]


def _with_head(repo: ListedRepo) -> ListedRepo:
    return replace(repo, head_sha=head_commit(Path(repo.path))) if repo.path else repo
