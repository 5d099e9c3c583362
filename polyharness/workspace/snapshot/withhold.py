"""What must not leave the machine. A snapshot cannot be redacted and stay exact, so whole files are withheld."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from polyharness.redaction import Redactor, Secret
from polyharness.redaction.files import is_key_file
from polyharness.workspace.objects import as_lines, read_objects
from polyharness.workspace.snapshot.model import File, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects

LARGEST_SHARED_FILE = 50_000_000
COMMIT_MESSAGE = ".git/COMMIT_EDITMSG"
BRANCH = ".git/HEAD"

_BY_PATH = ("files", "index", "flags", "submodules", "left_out")
_SIGNATURE = re.compile(rb"^gpgsig\S* .*\n(?: .*\n)*", re.MULTILINE)


@dataclass(frozen=True)
class Filtered:
    snapshot: Snapshot
    withheld: dict[str, str]
    """A reason for each path."""


def withhold(
    objects: SnapshotObjects,
    snapshot: Snapshot,
    redactor: Redactor,
    *,
    shared: Snapshot | None,
    allowed: Callable[[str], bool],
    session_branch: str,
) -> Filtered:
    """`snapshot` without new secrets and very large files. What `shared` holds has left the machine already."""
    inspector = _Inspector(objects, redactor, snapshot, allowed)
    known_blobs = shared.blobs() if shared else {}
    faults = inspector.faults({blob: path for blob, path in snapshot.blobs().items() if blob not in known_blobs})
    withheld = {path: faults[blob] for path, blob in _uses(snapshot) if blob in faults}
    published = [snapshot.anchor, *(shared.commits if shared else ())]
    unpushed = _unpushed_objects(objects, snapshot.commits, published)
    in_history = {unpushed[id]: reason for id, reason in inspector.faults(unpushed).items()}
    in_history |= inspector.bad_names(_unpushed_paths(objects, snapshot.commits, published) if unpushed else ())
    in_history |= {f".git/{name}": faults[blob] for name, blob in snapshot.operation.items() if blob in faults}
    if withheld and not in_history and snapshot.head:
        # What HEAD holds was pushed, or has just been found clean, and goes with the commits in any case.
        committed = {file.blob for file in _files_at(objects, snapshot.head, withheld).values()}
        withheld = {path: faults[blob] for path, blob in _uses(snapshot) if blob in faults and blob not in committed}
    paths = set(withheld)
    if in_history:
        consequence = "so the repo's unpushed commits are withheld, and its other changes are shared as uncommitted"
        withheld |= {path: f"in an unpushed commit, {reason}, {consequence}" for path, reason in in_history.items()}
        snapshot = _without_commits(objects, snapshot)
    if paths:
        snapshot = _without_files(objects, snapshot, paths)
    if names := inspector.bad_names(_paths(snapshot) - (_paths(shared) if shared else set())):
        withheld, snapshot = names | withheld, _without_names(snapshot, names)
    is_new_branch = snapshot.branch not in (None, session_branch, shared and shared.branch) and not allowed(BRANCH)
    if is_new_branch and (found := redactor.secrets_in(snapshot.branch or "")):
        withheld[BRANCH] = (
            f"the branch's name looks like a secret ({found[0].rule}), so it is shared as {session_branch}"
        )
        snapshot = snapshot.model_copy(update={"branch": session_branch})
    return Filtered(snapshot, dict(sorted(withheld.items())))


def secret_in(
    redactor: Redactor, content: bytes, path: str = "", known: Callable[[], Iterable[Secret]] = tuple
) -> str | None:
    """Why `content` cannot be shared, if it is a key or has a secret that is not among the `known` ones."""
    if is_key_file(path, content):
        return "it is a key or a password"
    found = redactor.secrets_in_file(content)
    old = {secret.value for secret in known()} if found else set()
    return next((f"line {new.line} looks like a secret ({new.rule})" for new in found if new.value not in old), None)


@dataclass(frozen=True)
class _Inspector:
    objects: SnapshotObjects
    redactor: Redactor
    snapshot: Snapshot
    allowed: Callable[[str], bool]

    def faults(self, paths: Mapping[str, str]) -> dict[str, str]:
        """For each object, given with its path, that must be withheld: why."""
        ids = [id for id, path in paths.items() if not self.allowed(path)]
        if not ids:
            return {}
        rows = self.objects.git.run("cat-file", "--batch-check", stdin=as_lines(ids)).splitlines()
        sizes = {id: int(size) for id, kind, size in map(str.split, rows) if kind != "tree"}
        faults = {
            id: f"it is {size / 1e6:.0f} MB, and the limit is 50 MB"
            for id, size in sizes.items()
            if size > LARGEST_SHARED_FILE
        }
        small = [id for id in sizes if id not in faults]
        for id, content in zip(small, read_objects(self.objects.git, small), strict=True):
            if reason := self._new_secret(paths[id], content):
                faults[id] = reason
        return faults

    def bad_names(self, paths: Iterable[str]) -> dict[str, str]:
        """For each path that spells a secret which no path on the default branch does: why."""
        names = [path for path in paths if not self.allowed(path)]
        if not names or not self.redactor.secrets_in("\n".join(names)):
            return {}
        pushed = "\n".join(self.objects.git.fields("ls-tree", "-r", "-z", "--name-only", self.snapshot.anchor))
        return {
            path: f"its name looks like a secret ({secret.rule})"
            for path in names
            for secret in self.redactor.secrets_in(path)
            if secret.value not in pushed
        }

    def _new_secret(self, path: str, content: bytes) -> str | None:
        if path == COMMIT_MESSAGE:
            header, _, message = content.partition(b"\n\n")
            return secret_in(self.redactor, message + b"\n" + _SIGNATURE.sub(b"", header + b"\n"))
        return secret_in(self.redactor, content, path, lambda: self._pushed_secrets(path))

    def _pushed_secrets(self, path: str) -> Iterator[Secret]:
        """Those that the same file, under this name or the one that it was moved from, has on the remote."""
        moved_away = [old for old, file in self.snapshot.files.items() if file is None][:50]
        upstream = self.objects.git.commit_of(self.objects.upstream) or self.snapshot.anchor
        for commit in {self.snapshot.anchor, self.snapshot.base, upstream}:
            blobs = [file.blob for file in _files_at(self.objects, commit, [path, *moved_away]).values()]
            for content in read_objects(self.objects.git, blobs):
                yield from self.redactor.secrets_in_file(content)


def _uses(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    yield from ((path, file.blob) for path, file in snapshot.files.items() if file)
    yield from ((path, one.id) for path, stages in snapshot.index.items() for one in stages)


def _paths(snapshot: Snapshot) -> set[str]:
    return {path for table in _BY_PATH for path in getattr(snapshot, table)}


def _unpushed_paths(objects: SnapshotObjects, commits: Iterable[str], shared: Iterable[str]) -> set[str]:
    """A listing of objects would not do: it gives one name for each blob, and none for a file that was only moved."""
    unpushed = objects.git.read("rev-list", *commits, "--not", *shared, objects.pushed, "--")
    listing = ("diff-tree", "--stdin", "--root", "-r", "-c", "-z", "--name-only", "--no-commit-id", "--no-renames")
    return set(map(os.fsdecode, objects.git.read(*listing, stdin=unpushed).split(b"\0")[:-1]))


def _unpushed_objects(objects: SnapshotObjects, commits: Iterable[str], shared: Iterable[str]) -> dict[str, str]:
    listing = objects.git.run("rev-list", "--objects", *commits, "--not", *shared, objects.pushed, "--")
    rows = (row.partition(" ") for row in listing.split("\n") if row)
    return {id: path if has_path else COMMIT_MESSAGE for id, has_path, path in rows}


def _without_commits(objects: SnapshotObjects, snapshot: Snapshot) -> Snapshot:
    base = snapshot.anchor if _unpushed_objects(objects, [snapshot.base], [snapshot.anchor]) else snapshot.base
    emptied: dict[str, object] = {"index": {}, "flags": {}, "operation": {}}
    return snapshot.model_copy(update={"base": base, "head": snapshot.anchor, "commits": [base], **emptied})


def _without_files(objects: SnapshotObjects, snapshot: Snapshot, paths: set[str]) -> Snapshot:
    """Each of `paths` is as HEAD has it."""
    committed = _files_at(objects, snapshot.head, paths) if snapshot.head else {}
    return snapshot.model_copy(
        update={
            "files": snapshot.files | {path: committed.get(path) for path in paths},
            "index": {path: stages for path, stages in snapshot.index.items() if path not in paths},
            "flags": {path: flags for path, flags in snapshot.flags.items() if path not in paths},
        }
    )


def _without_names(snapshot: Snapshot, names: Container[str]) -> Snapshot:
    kept = {table: {p: one for p, one in getattr(snapshot, table).items() if p not in names} for table in _BY_PATH}
    return snapshot.model_copy(update=kept)


def _files_at(objects: SnapshotObjects, commit: str, paths: Iterable[str]) -> dict[str, File]:
    entries = objects.git.entries("ls-tree", "-z", commit, "--", *paths)
    return {path: File(mode=m, blob=id) for path, (m, kind, id) in entries if kind == "blob"}
