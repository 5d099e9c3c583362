"""A session at a glance."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.handoff.references import Reference, references
from polyharness.handoff.team_sessions import link_in
from polyharness.session.events.work import PlanSet, Step
from polyharness.session.landed import has_landed
from polyharness.session.local import LocalSession
from polyharness.session.state import SessionRepo
from polyharness.workspace.changes import commit_subjects
from polyharness.workspace.checkout import read_status


@dataclass(frozen=True)
class RepoView:
    name: str
    path: Path | None
    url: str
    branch: str | None
    """As git has it now, so None for a detached HEAD. With no checkout, the session's branch."""
    base_sha: str
    read_only: bool
    head_sha: str | None = None
    commits: int | None = None
    uncommitted: int | None = None
    """Files."""
    error: PolyError | None = None


@dataclass(frozen=True)
class NoteView:
    kind: str
    text: str
    author: str
    time: datetime


@dataclass(frozen=True)
class PlanView:
    steps: list[Step]
    breaking: list[str]
    features: list[str]

    @classmethod
    def of(cls, plan: PlanSet) -> "PlanView":
        return cls(plan.steps, plan.breaking, plan.features)


@dataclass(frozen=True)
class SessionView:
    id: str
    name: str
    intent: str | None
    path: Path | None
    link: str | None
    repos: list[RepoView]
    state: str
    landed: bool
    author: str
    updated: datetime
    summary: str | None
    plan: PlanView
    notes: list[NoteView]
    references: list[Reference]


def view_session(local: LocalSession) -> SessionView:
    session = local.state()
    checkouts = local.checkouts(session)
    repos = for_each(session.repos.values(), lambda repo: _view_repo(repo, checkouts.get(repo.name)))
    return SessionView(
        id=session.id,
        name=session.name,
        intent=session.intent,
        path=local.workspace,
        link=link_in(local.folder),
        repos=[
            replace(_view_repo(repo, None), error=view) if isinstance(view, PolyError) else view
            for repo, view in repos.items()
        ],
        state="closed" if session.closed else "open",
        landed=has_landed(session),
        author=session.author.person,
        updated=session.events[-1].at,
        summary=session.summary,
        plan=PlanView.of(session.plan),
        notes=[NoteView(note.note_kind, note.text, str(note.author), note.at) for note in session.notes],
        references=references(session),
    )


def _view_repo(repo: SessionRepo, path: Path | None) -> RepoView:
    view = RepoView(repo.name, path, repo.url, repo.branch, repo.base_sha, repo.read_only)
    if path is None:
        return view
    status = read_status(path)
    commits = 0 if status.head_sha == repo.base_sha else len(commit_subjects(path, repo.base_sha))
    return replace(
        view, branch=status.branch, head_sha=status.head_sha, commits=commits, uncommitted=len(status.uncommitted)
    )
