"""A session's state, folded from its events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.names import name_meant
from polyharness.session.events import Author, Event
from polyharness.session.events.delivery import PullRequestSet
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.events.work import (
    BaseMoved,
    NoteAdded,
    PlanSet,
    RepoAdded,
    RepoRemoved,
    SessionClosed,
    SessionResumed,
    SessionStarted,
    SummarySet,
)

Kind = TypeVar("Kind", bound=Event)


@dataclass(frozen=True)
class SessionRepo:
    name: str
    url: str
    folder: str
    """Its folder in the workspace."""
    branch: str
    default_branch: str
    base_sha: str
    read_only: bool
    base_branch: str | None = None
    """Where the work began, or where its pull request goes. None until one of them is known."""

    def __str__(self) -> str:
        return self.name

    @property
    def lands_on(self) -> str:
        return self.base_branch or self.default_branch


@dataclass(frozen=True)
class Turn:
    started: TurnStarted
    ended: TurnEnded | None = None


@dataclass
class Session:
    id: str
    name: str
    branch: str
    author: Author
    intent: str | None
    """As given at the start, or else the first thing that a person asked an agent."""
    summary: str | None = None
    closed: bool = False
    repos: dict[str, SessionRepo] = field(default_factory=dict)
    plan: PlanSet = field(default_factory=PlanSet)
    notes: list[NoteAdded] = field(default_factory=list)
    turns: dict[str, Turn] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)

    def every(self, kind: type[Kind]) -> list[Kind]:
        """The events of one type, oldest first. Other parts of the product fold their own state from these."""
        return [event for event in self.events if isinstance(event, kind)]

    def latest(self, kind: type[Kind]) -> Kind | None:
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    @property
    def writable_repos(self) -> list[SessionRepo]:
        return [repo for repo in self.repos.values() if not repo.read_only]

    def bases(self, repo: str) -> list[str]:
        """Every base that `repo` has had, oldest first."""
        moves = (event for event in self.events if isinstance(event, RepoAdded | BaseMoved))
        return [event.base_sha for event in moves if event.repo == repo]

    def select(self, names: Sequence[str]) -> list[SessionRepo]:
        """The repos named, or all of them when none is."""
        return list(dict.fromkeys(map(self.repo, names)) if names else self.repos.values())

    def repo(self, name: str) -> SessionRepo:
        """By its name, its folder or a unique last part of its name."""
        if name in self.repos:
            return self.repos[name]
        by_folder = (repo.name for repo in self.repos.values() if repo.folder.casefold() == name.casefold().rstrip("/"))
        if found := next(by_folder, None) or name_meant(name, self.repos):
            return self.repos[found]
        has = f"It has {', '.join(self.repos) or 'no repos'}; `poly add` adds another."
        raise PolyError(
            f"The session {self.name} has no repo {name}.", hint=did_you_mean(name, self.repos, otherwise=has)
        )


def added(repo: SessionRepo) -> RepoAdded:
    """The event that brings `repo` into a session."""
    fields = dict(vars(repo))
    return RepoAdded(repo=fields.pop("name"), **fields)


def fold(events: Iterable[Event]) -> Session:
    history = list(events)
    start = next((event for event in history if isinstance(event, SessionStarted)), None)
    if start is None:
        raise PolyError(
            "The session's log is missing its first events.", hint="Ask its author to run `poly share` again."
        )
    session = Session(start.session, start.name, start.branch, start.author, start.intent, events=history)
    for event in history:
        _apply_to_repos(session.repos, event)
        _apply_to_work(session, event)
    return session


def _apply_to_repos(repos: dict[str, SessionRepo], event: Event) -> None:
    match event:
        case RepoAdded() if event.repo not in repos:
            repos[event.repo] = SessionRepo(
                name=event.repo,
                url=event.url,
                folder=free_name(event.folder, (repo.folder for repo in repos.values())),
                branch=event.branch,
                default_branch=event.default_branch,
                base_sha=event.base_sha,
                read_only=event.read_only,
                base_branch=event.base_branch,
            )
        case RepoRemoved():
            repos.pop(event.repo, None)
        case BaseMoved() if event.repo in repos:
            branch = event.base_branch or repos[event.repo].base_branch
            repos[event.repo] = replace(repos[event.repo], base_sha=event.base_sha, base_branch=branch)
        case PullRequestSet() if event.repo in repos:
            repos[event.repo] = replace(repos[event.repo], base_branch=event.base)


def _apply_to_work(session: Session, event: Event) -> None:
    match event:
        case NoteAdded():
            session.notes.append(event)
        case PlanSet():
            session.plan = event
        case SummarySet():
            session.summary = event.text
        case SessionClosed() | SessionResumed():
            session.closed = isinstance(event, SessionClosed)
        case RolloutStarted() if session.intent in {one.title for one in session.every(RolloutStarted)}:
            session.intent = event.title  # Or its pull requests would name a script that was replaced.
        case TurnStarted():
            session.turns[event.turn] = Turn(event)
            if session.intent is None and event.author.agent is None:
                session.intent = event.prompt
        case TurnEnded() if event.turn in session.turns:
            session.turns[event.turn] = replace(session.turns[event.turn], ended=event)


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, numbered if it is taken. Case is ignored, as some file systems ignore it."""
    used = {folder.casefold() for folder in taken}
    candidates = (wanted, *(f"{wanted}-{number}" for number in range(2, len(used) + 2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in used)
