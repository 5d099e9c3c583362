"""Why is this line as it is? From a line or a commit to the work that made it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.git import Git, GitError
from polyharness.memory import marks
from polyharness.memory.index.reader import IndexEntry, IndexReader
from polyharness.memory.nearby import is_same_repo, repo_at
from polyharness.memory.recall import recall
from polyharness.memory.search import next_commands
from polyharness.memory.syncing import fetch_if_due
from polyharness.session.lookup import session_around
from polyharness.workspace.hunks import FEWEST_SAMPLES, hunks_of

_SESSION_TRAILER = re.compile(r"^\s*Poly-Session: *([0-9a-f]{16,32})\s*$", re.MULTILINE)
_MOST_COMPARED = 50


@dataclass(frozen=True)
class Commit:
    sha: str
    author: str
    date: datetime
    message: str


@dataclass(frozen=True)
class LineOrigin:
    """Where a line was when it was written."""

    sha: str | None
    """None for a line that is not committed."""
    path: str
    line: int


@dataclass(frozen=True)
class Clue:
    entry: IndexEntry
    evidence: str


def origin_of(git: Git, file: Path, line: int) -> LineOrigin:
    """Reindenting or moving a line within its file does not make it someone else's."""
    if git.attempt("ls-files", "--error-unmatch", "--", f":(literal){file}") is None:
        return LineOrigin(None, str(file), line)
    options = ("--porcelain", "--no-textconv", "-w", "-M", f"-L{line},{line}")
    try:
        first, *rows = git.run("-c", "core.quotePath=false", "blame", *options, "--", file).split("\n")
    except GitError as error:
        raise PolyError(
            f"Cannot blame line {line} of {file.name}: {error.cause}.",
            hint="Give a line number that exists in the file.",
        ) from error
    sha, original, *_ = first.split()
    path = next(row.removeprefix("filename ") for row in rows if row.startswith("filename "))
    return LineOrigin(sha if sha.strip("0") else None, path, int(original))


def read_commit(git: Git, sha: str) -> Commit:
    shown = git.run("show", "--no-patch", "--no-show-signature", "--format=%aN <%aE>%n%at%n%B", sha, "--")
    author, time, message = shown.split("\n", 2)
    return Commit(sha, author, datetime.fromtimestamp(int(time or 0), UTC), message.strip())


def clues_to(index: IndexReader, git: Git, repo: str, commit: Commit, origin: LineOrigin | None) -> list[Clue]:
    """Changed lines are compared only when nothing names the session outright."""
    clues = list(_named_clues(index, repo, commit))
    if not any(clue.entry.document.kind == "session" for clue in clues):
        clues += _clues_by_lines(index, git, repo, commit, origin)
    return clues


def sessions_named_by(commit: Commit) -> list[str]:
    return list(dict.fromkeys(_SESSION_TRAILER.findall(commit.message)))


def _named_clues(index: IndexReader, repo: str, commit: Commit) -> Iterator[Clue]:
    yield from (Clue(entry, "it recorded this commit") for entry in index.with_mark(marks.commit(commit.sha)))
    for id in sessions_named_by(commit):
        yield from (Clue(entry, "the commit's message names it") for entry in index.with_id(id))
    if pull := marks.pull_request_merged_by(commit.message, repo):
        yield from (Clue(entry, "the commit merged its pull request") for entry in index.with_mark(pull))
    if commit.message.startswith("Merge "):
        merged = commit.message.partition("\n")[0].partition(" into ")[0]
        for word in re.findall(r"[^\s'\"]+", merged):
            for branch in {word, word.partition("/")[2]}:  # A forge puts the owner before the branch.
                yield from (
                    Clue(entry, "the commit merged its branch") for entry in index.with_mark(marks.branch(branch))
                )


def _clues_by_lines(index: IndexReader, git: Git, repo: str, commit: Commit, origin: LineOrigin | None) -> list[Clue]:
    hunks = hunks_of(git, [commit.sha])
    at_line = [hunk for hunk in hunks if origin and hunk.path == origin.path and origin.line in hunk.lines]
    # A line's own hunk decides. One too small to have a fingerprint goes with most of its commit.
    compared = (at_line or hunks)[:_MOST_COMPARED]
    entries: dict[str, IndexEntry] = {}

    def makers(*fingerprints: str) -> Counter[str]:
        """How many of them each session in this repo has."""
        counts: Counter[str] = Counter()
        for fingerprint in fingerprints:
            found = reversed(index.with_mark(marks.hunk(fingerprint)))  # The newest copy of a session wins.
            here = {one.document.id: one for one in found if any(is_same_repo(repo, r) for r in one.document.repos)}
            entries.update(here)
            counts.update(here.keys())
        return counts

    same: Counter[str] = Counter()
    edited: Counter[str] = Counter()
    for hunk in compared:
        if exact := makers(hunk.fingerprint):
            same += exact
        else:
            edited.update(id for id, count in makers(*hunk.samples).items() if count >= FEWEST_SAMPLES)
    return [
        Clue(entries[id], "it made the same change" if same[id] == len(compared) else "it made a very similar change")
        for id, count in (same + edited).most_common()
        if 2 * count >= len(compared)
    ]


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
        return _by_mark(home, pull, "this is its pull request")
    if place := _FILE_LINE.fullmatch(target):
        return _of_line(home, folder / Path(place["file"]).expanduser(), int(place["line"]))
    if (git := Git.containing(folder)) and (sha := git.commit_of(target)):
        return _of_commit(home, git, sha, None)
    if not _SHA.fullmatch(target):
        raise UsageError(f"{target!r} is not a line, a commit or a pull request.", hint=_FORMS)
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
