"""What a checkout has changed since its base: commits, edits and new files as one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from polyharness.git import Git
from polyharness.workspace.limits import LARGEST_FILE, is_oversized, refuse_too_many
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.operation import git_folder
from polyharness.workspace.strays import stray_holding, strays_among

# The user's diff settings must not change the result, and a repo's attributes must not run a program.
_DIFF = (
    *("-c", "core.quotePath=false", "-c", f"core.bigFileThreshold={LARGEST_FILE}"),
    *("diff", "--no-color", "--no-ext-diff", "--no-textconv"),
)


@dataclass(frozen=True)
class FileChange:
    path: str
    added: int | None
    """Lines. None for a binary file."""
    removed: int | None


def working_tree(path: Path) -> str:
    """The id of the tree that poly would commit: everything but strays. The checkout's own index is not touched."""
    with everything_staged(path, less_strays=True) as staging:
        return staging.run("write-tree")


@contextmanager
def everything_staged(path: Path, *, less_strays: bool = False) -> Iterator[Git]:
    """git with a copy of the index to which all is added. A file over the size limit stays as the index has it."""
    checkout, (new, edited) = Git(path), _unstaged(path)
    # `git add` refuses a nested repo that has no commit.
    unborn = [name for name in new if name.endswith("/") and not Git(path / name).commit_of("HEAD")]
    staged = checkout.fields("diff", "--cached", "-z", "--name-only", "--no-renames") if less_strays else []
    strays = strays_among(path, [*new, *edited, *staged]) if less_strays else {}
    unfit = [name for name in new if name in unborn or is_oversized(path / name)]
    untracked_strays = dict.fromkeys(stray for name in new if (stray := stray_holding(name, strays)))
    left_out = [f":(exclude,literal){name}" for name in (*unfit, *untracked_strays)]
    index = git_folder(path) / "index"
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "index")
        if index.exists():
            shutil.copy2(index, copy)  # Without the old mtime, git can miss an edit that keeps a file's size.
        staging = checkout.with_env(GIT_INDEX_FILE=str(copy))
        # An excluding pathspec would not do for these: git refuses one that leads into an ignored folder.
        if unread := nul_separated(name for name in edited if is_oversized(path / name)):
            staging.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=unread)
        staging.run("-c", "core.safecrlf=false", "add", "--all", "--sparse", "--", ".", *left_out)
        if unwanted := [name for name in staged if stray_holding(name, strays)]:
            staging.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(unwanted))
        yield staging


def oversized_files(path: Path) -> list[str]:
    """The new and edited files that `working_tree` leaves out by their size."""
    return [name for names in _unstaged(path) for name in names if is_oversized(path / name)]


def changed_files(path: Path, base: str, tree: str | None = None) -> list[FileChange]:
    rows = Git(path).fields(*_DIFF, "--numstat", "--no-renames", "-z", base, tree or working_tree(path), "--")
    return list(map(_file_change, rows))


def files_in_patch(text: str) -> list[FileChange]:
    """For a patch whose paths start with a repo's folder."""
    listing = Git().run("-C", "/", "apply", "--numstat", "-z", "-p2", "--allow-empty", stdin=text.encode())
    return list(map(_file_change, listing.split("\0")[:-1]))


def patch(path: Path, base: str, tree: str | None = None, *, prefix: str = "") -> str:
    """A unified diff. `prefix` goes before every path, so that several repos' patches can be joined."""
    prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    return Git(path).read(*_DIFF, *prefixes, base, tree or working_tree(path), "--").decode(errors="replace")


def commit_subjects(path: Path, base: str) -> list[str]:
    """The commits since `base`, oldest first, each as its short SHA and subject."""
    log = Git(path).attempt("log", "--reverse", "--no-show-signature", "--format=%h %s", f"{base}..HEAD", "--")
    return log.split("\n") if log else []


def _unstaged(path: Path) -> tuple[list[str], list[str]]:
    """The untracked files, and the edited ones."""
    rows = dict.fromkeys(Git(path).fields("ls-files", "-z", "-t", "--others", "--modified", "--exclude-standard"))
    refuse_too_many(path, new := [row[2:] for row in rows if row[0] == "?"])
    return new, [row[2:] for row in rows if row[0] != "?"]


def _file_change(numstat: str) -> FileChange:
    added, removed, path = numstat.split("\t", 2)
    return FileChange(path, None, None) if added == "-" else FileChange(path, int(added), int(removed))
