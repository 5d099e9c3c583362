"""A session's change as a reviewer reads it, and how much of it a person has checked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each, successes
from polyharness.git import Git
from polyharness.lifecycle.view import NoteView
from polyharness.session.events.memory import FileReviewed, FootprintRecorded
from polyharness.session.events.review import OpinionGiven, ReviewWithdrawn
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace import changes

_Marks = dict[tuple[str, str], dict[str | None, str]]
"""By repo and path, who checked each content."""


@dataclass(frozen=True)
class ChangedFile:
    repo: str
    path: str
    reviewed_by: str | None
    added: int | None = None
    """Lines. None for a binary file, or with no checkout here."""
    removed: int | None = None
    blob: str | None = None
    """None for a deleted file."""
    tree: str | None = None
    """The repo's whole content when this was read. None with no checkout here."""


@dataclass(frozen=True)
class Opinion:
    agent: str
    text: str
    time: datetime


@dataclass(frozen=True)
class Review:
    intent: str | None
    summary: str | None
    notes: list[NoteView]
    files: list[ChangedFile]
    opinions: list[Opinion]

    @property
    def unchecked(self) -> int:
        return sum(file.reviewed_by is None for file in self.files)


def read_review(local: LocalSession, order: Sequence[str] = ()) -> Review:
    """The files of the repos in `order` come first, in that order."""
    session, ranks = local.state(), {name: rank for rank, name in enumerate(order)}
    return Review(
        session.intent,
        session.summary,
        [NoteView(note.note_kind, note.text, str(note.author), note.at) for note in session.notes],
        sorted(changed_files(local, session), key=lambda file: ranks.get(file.repo, len(ranks))),
        [Opinion(one.author.agent or "", one.text, one.at) for one in session.every(OpinionGiven)],
    )


def changed_files(local: LocalSession, session: Session) -> list[ChangedFile]:
    """A mark clears when its file changes. With no checkout here to compare, marks count as they were left."""
    marks, checkouts = _marks(session), local.checkouts(session)

    def read(repo: SessionRepo) -> list[ChangedFile]:
        if repo.name in checkouts:
            return _in_checkout(checkouts[repo.name], repo, marks)
        paths = {path for one in session.every(FootprintRecorded) if one.repo == repo.name for path in one.paths}
        people = {path: next(iter(marks.get((repo.name, path), {}).values()), None) for path in sorted(paths)}
        return [ChangedFile(repo.name, path, person) for path, person in people.items()]

    return [file for files in successes(for_each(session.writable_repos, read)) for file in files]


def has_moved_on(local: LocalSession, review: Review) -> bool:
    """Whether any file is not as it was when `review` was read."""

    def contents(files: Iterable[ChangedFile]) -> set[tuple[str, str, str | None]]:
        return {(file.repo, file.path, file.blob) for file in files}

    return contents(changed_files(local, local.state())) != contents(review.files)


def set_reviewed(local: LocalSession, files: Iterable[ChangedFile], *, reviewed: bool) -> None:
    """The mark is for the content that was read, not for what an agent may have written since."""
    local.require_workspace()
    local.record(
        *(
            FileReviewed(repo=file.repo, path=file.path, blob=file.blob)
            if reviewed
            else ReviewWithdrawn(repo=file.repo, path=file.path)
            for file in files
        )
    )


def mark_reviewed(local: LocalSession, places: Sequence[Path], *, reviewed: bool = True) -> None:
    """Every changed file at or under `places`, as it is now."""
    set_reviewed(local, files_at(local, places), reviewed=reviewed)


def files_at(local: LocalSession, places: Sequence[Path]) -> list[ChangedFile]:
    """A place is a path from the current folder, or else from the workspace."""
    session, workspace = local.state(), local.require_workspace()
    checkouts = local.checkouts(session)
    changed = {checkouts[file.repo] / file.path: file for file in changed_files(local, session) if file.tree}

    def under(place: Path) -> list[ChangedFile]:
        # A changed link is itself the file meant, so only the folders above it are resolved.
        where = place.resolve() if place.is_dir() else place.parent.resolve() / place.name
        return [file for path, file in changed.items() if path.is_relative_to(where) or where == workspace]

    chosen: list[ChangedFile] = []
    for place in places:
        if not (found := under(place) or under(workspace / place)):
            raise PolyError(f"The session has changed nothing at {place}.", hint="`poly review` lists what it changed.")
        chosen += found
    return list(dict.fromkeys(chosen))


def _marks(session: Session) -> _Marks:
    marks: _Marks = {}
    for event in session.events:
        if isinstance(event, FileReviewed) and event.author.agent is None:
            marks.setdefault((event.repo, event.path), {})[event.blob] = event.author.person
        elif isinstance(event, ReviewWithdrawn):
            marks.pop((event.repo, event.path), None)
    return marks


def _in_checkout(checkout: Path, repo: SessionRepo, marks: _Marks) -> list[ChangedFile]:
    tree = changes.working_tree(checkout)
    blobs = {path: about[3] for path, about in Git(checkout).changes(repo.base_sha, tree).items()}
    files = []
    for change in changes.changed_files(checkout, repo.base_sha, tree):
        blob = blobs[change.path] if blobs[change.path].strip("0") else None
        person = marks.get((repo.name, change.path.encode(errors="replace").decode()), {}).get(blob)
        files.append(ChangedFile(repo.name, change.path, person, change.added, change.removed, blob, tree))
    return files
