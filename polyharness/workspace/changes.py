"""What a checkout has changed since its base: commits, edits and new files as one."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.base.job import current_job
from polyharness.base.parallel import for_each
from polyharness.git import Git, head_commit
from polyharness.workspace.checkout import parse_status, status_rows
from polyharness.workspace.limits import LARGEST_FILE, is_oversized, refuse_too_many
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.operation import git_folder
from polyharness.workspace.strays import stray_holding, strays_among

# The user's diff settings must not change the result, and a repo's attributes must not run a program.
_DIFF = (
    *("-c", "core.quotePath=false", "-c", f"core.bigFileThreshold={LARGEST_FILE}"),
    *("diff", "--no-color", "--no-ext-diff", "--no-textconv"),
)
_MOST_FINGERPRINTED = 4_000_000


@dataclass(frozen=True)
class FileChange:
    path: str
    added: int | None
    """Lines. None for a binary file."""
    removed: int | None


@dataclass(frozen=True)
class _Uncommitted:
    """What `git status` shows, less edits inside submodules."""

    report: str
    head: str | None
    new: list[str]
    edited: list[str]
    staged: list[str]
    untouched: list[str]
    """Those that `git add` would rewrite all the same."""
    has_conflicts: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        rows, untouched = status_rows(path, "--ignore-submodules=dirty")
        status = parse_status(rows)
        marks = ("??" if row[0] == "?" else row[2:4] for row in rows if row[0] != "#")
        files = list(zip(marks, status.uncommitted, strict=True))
        refuse_too_many(path, new := [name for mark, name in files if mark == "??"])
        edited = [name for mark, name in files if mark[1] not in ".?"]
        staged = [name for mark, name in files if mark[0] not in ".?"]
        return cls("\0".join(rows), status.head_sha, new, edited, staged, untouched, status.has_conflicts)

    @property
    def paths(self) -> list[str]:
        return [*self.new, *self.edited, *self.staged]


def working_tree(path: Path) -> str:
    """The id of the tree that poly would commit: everything but strays. The checkout's own index is not touched."""
    found = _Uncommitted.read(path)
    if found.head and not found.paths:
        return Git(path).tree_of(found.head)
    strays, answers = strays_among(path, found.paths), current_job().answers
    repo, files = Git(path).about().memory_key, _fingerprint(path, [*found.new, *found.edited])
    question = ("working tree", repo, files, hashlib.sha256(os.fsencode(found.report)).digest(), *strays)
    if known := answers.get(question):
        return known.decode()
    with _staged(path, found, strays) as (staging, is_as_found):
        tree = staging.run("write-tree")
    if repo and files and is_as_found:
        answers.put(question, tree.encode())
    return tree


def working_trees(checkouts: Mapping[str, Path]) -> dict[str, str]:
    """Of those that can be read."""
    read = for_each(checkouts, lambda name: working_tree(checkouts[name]))
    return {name: tree for name, tree in read.items() if isinstance(tree, str)}


@contextmanager
def everything_staged(path: Path) -> Iterator[Git]:
    """git with a copy of the index to which all is added. A file over the size limit stays as the index has it."""
    with _staged(path, _Uncommitted.read(path), {}) as (staging, _):
        yield staging


@contextmanager
def _staged(path: Path, found: _Uncommitted, strays: Container[str]) -> Iterator[tuple[Git, bool]]:
    """Also whether git added only what was `found`. An agent may have edited another file since."""
    # `git add` refuses a nested repo that has no commit.
    unborn = [name for name in found.new if name.endswith("/") and not Git(path / name).commit_of("HEAD")]
    unfit = [name for name in found.new if name in unborn or is_oversized(path / name)]
    untracked_strays = dict.fromkeys(stray for name in found.new if (stray := stray_holding(name, strays)))
    left_out = [f":(exclude,literal){name}" for name in (*unfit, *untracked_strays)]
    index = git_folder(path) / "index"
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "index")
        if index.exists():
            shutil.copy2(index, copy)  # Without the old mtime, git can miss an edit that keeps a file's size.
        staging = Git(path).with_env(GIT_INDEX_FILE=str(copy))
        # An excluding pathspec would not do for these: git refuses one that leads into an ignored folder.
        if unread := nul_separated([*found.untouched, *(name for name in found.edited if is_oversized(path / name))]):
            staging.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=unread)
        adding = ("-c", "core.safecrlf=false", "add", "--verbose", "--all", "--sparse", "--", ".", *left_out)
        added = staging.run(*adding) if found.new or found.edited or found.has_conflicts else ""
        if unwanted := [name for name in found.staged if stray_holding(name, strays)]:
            staging.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(unwanted))
        expected = {f"{verb} '{name}'" for verb in ("add", "remove") for name in found.paths}
        yield staging, expected.issuperset(added.splitlines())


def oversized_files(path: Path) -> list[str]:
    """The new and edited files that `working_tree` leaves out by their size."""
    found = _Uncommitted.read(path)
    return [name for name in (*found.new, *found.edited) if is_oversized(path / name)]


def changed_files(path: Path, base: str, tree: str | None = None) -> list[FileChange]:
    git = Git(path).about(base, tree := tree or working_tree(path))
    rows = [] if tree == git.tree_of(base) else git.fields(*_DIFF, "--numstat", "--no-renames", "-z", base, tree, "--")
    return list(map(_file_change, rows))


def files_in_patch(text: str) -> list[FileChange]:
    """For a patch whose paths start with a repo's folder."""
    listing = Git().run("-C", "/", "apply", "--numstat", "-z", "-p2", "--allow-empty", stdin=text.encode())
    return list(map(_file_change, listing.split("\0")[:-1]))


def patch(path: Path, base: str, tree: str | None = None, *, prefix: str = "") -> str:
    """A unified diff. `prefix` goes before every path, so that several repos' patches can be joined."""
    prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    git = Git(path).about(base, tree := tree or working_tree(path))
    return git.read(*_DIFF, *prefixes, base, tree, "--").decode(errors="replace")


def commit_subjects(path: Path, base: str) -> list[str]:
    """The commits since `base`, oldest first, each as its short SHA and subject."""
    if head_commit(path) == base:
        return []
    log = Git(path).attempt("log", "--reverse", "--no-show-signature", "--format=%h %s", f"{base}..HEAD", "--")
    return log.split("\n") if log else []


def _fingerprint(checkout: Path, names: Sequence[str]) -> bytes | None:
    """Times alone miss an edit within one tick of the clock. None for a nested repo, and where reading is too slow."""
    digest, left = hashlib.sha256(b"files"), _MOST_FINGERPRINTED
    try:
        for file in (checkout / name for name in names):
            if not os.path.lexists(file):
                digest.update(b"gone")
                continue
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode) or (left := left - status.st_size - 4096) < 0:
                return None
            digest.update(f"{status.st_mode} {status.st_ctime_ns} {status.st_size} ".encode() + file.read_bytes())
    except OSError:
        return None
    return digest.digest()


def _file_change(numstat: str) -> FileChange:
    added, removed, path = numstat.split("\t", 2)
    return FileChange(path, None, None) if added == "-" else FileChange(path, int(added), int(removed))
