"""Why is this line as it is?"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.git import Git
from polyharness.memory import marks
from polyharness.memory.blame import Clue, Commit, LineOrigin, clues_to, origin_of, read_commit, sessions_named_by
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.nearby import repo_at
from polyharness.memory.recall import recall
from polyharness.memory.search import next_commands
from polyharness.memory.syncing import fetch_if_due
from polyharness.session.lookup import session_around

_FILE_LINE = re.compile(r"(?P<file>.+?):(?P<line>\d{1,9})(:\d+)?:?")
_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_Traced = tuple[Commit | None, list[Clue]]
_FORMS = "Give FILE:LINE, a commit's SHA, or a pull request's URL."


@dataclass(frozen=True)
class EarlierWork:
    id: str
    kind: str
    title: str
    intent: str
    """For an import, its description."""
    summary: str | None
    decisions: list[str]
    failed: list[str]
    repos: list[str]
    author: str | None
    evidence: str
    commands: dict[str, str]


@dataclass(frozen=True)
class Blame:
    commit: Commit | None
    sessions: list[EarlierWork]
    imports: list[EarlierWork]
    unknown_sessions: list[str]
    """Named by the commit, but in no store that this machine has read."""


def blame(home: Home, target: str, folder: Path, *, audiences: Collection[str] | None = None) -> Blame:
    """`target` is FILE:LINE or a revision, as seen from `folder`, or the URL of a pull request."""
    fetch_if_due(home, load_config(home))
    commit, clues = _trace_back(home, target.strip(), folder)
    found: dict[str, EarlierWork] = {}
    for clue in clues:
        if audiences is None or clue.entry.audience in audiences:
            found.setdefault(clue.entry.document.id, _work(clue))
    return Blame(
        commit,
        sessions=[work for work in found.values() if work.kind == "session"],
        imports=[work for work in found.values() if work.kind != "session"],
        unknown_sessions=[id for id in sessions_named_by(commit) if id not in found] if commit else [],
    )


def _trace_back(home: Home, target: str, folder: Path) -> _Traced:
    if target.startswith(("http://", "https://")):
        if not (pull := marks.pull_request_at(target)):
            raise UsageError("That is not the URL of a pull request.", hint=_FORMS)
        return _by_mark(home, pull, "it is this pull request's")
    if place := _FILE_LINE.fullmatch(target):
        return _of_line(home, folder / Path(place["file"]).expanduser(), int(place["line"]))
    if (git := Git.containing(folder)) and (sha := git.commit_of(target)):
        return _of_commit(home, git, sha, None)
    if not _SHA.fullmatch(target):
        raise UsageError(f"{target!r} is nothing that can be blamed.", hint=_FORMS)
    return _by_mark(home, marks.commit(target), "it recorded this commit", prefix=True)


def _of_line(home: Home, file: Path, line: int) -> _Traced:
    if not (file := file.resolve()).is_file():
        raise PolyError(f"There is no file {file}.", hint="Paths start from the current folder.")
    if (git := Git.containing(file.parent)) is None:
        raise PolyError(f"{file} is not in a git checkout.", hint=_FORMS)
    if (origin := origin_of(git, file, line)).sha:
        return _of_commit(home, git, origin.sha, origin)
    local = session_around(home, file.parent)
    entries = recall(home, lambda index: index.with_id(local.id)) if local else []
    return None, [Clue(entry, "the line is not yet committed in its workspace") for entry in entries]


def _of_commit(home: Home, git: Git, sha: str, origin: LineOrigin | None) -> _Traced:
    commit, repo = read_commit(git, sha), (git.path and repo_at(git.path)) or ""
    return commit, recall(home, lambda index: clues_to(index, git, repo, commit, origin))


def _by_mark(home: Home, mark: str, evidence: str, *, prefix: bool = False) -> _Traced:
    def read(index: IndexReader) -> list[Clue]:
        return [Clue(entry, evidence) for entry in index.with_mark(mark, prefix=prefix)]

    return None, recall(home, read)


def _work(clue: Clue) -> EarlierWork:
    document = clue.entry.document

    def labelled(label: str) -> list[str]:
        return [section.text for section in document.sections if section.label == label]

    return EarlierWork(
        id=document.id,
        kind=document.kind,
        title=document.title,
        intent=document.text or document.title,
        summary=next(iter(labelled("summary")), None),
        decisions=labelled("decision"),
        failed=labelled("failed"),
        repos=document.repos,
        author=next(iter(document.people), None),
        evidence=clue.evidence,
        commands=next_commands(clue.entry),
    )
