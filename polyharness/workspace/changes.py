"""What a checkout has changed since its base: commits, edits and new files as one."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from polyharness.git import Git

# The user's diff settings must not change the result, and a repo's attributes must not run a program.
_DIFF = ("-c", "core.quotePath=false", "diff", "--no-color", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class FileChange:
    path: str
    added: int | None
    """Lines. None for a binary file."""
    removed: int | None


def working_tree(path: Path) -> str:
    """The id of the tree that committing everything would give. The checkout's own index is not touched."""
    checkout = Git(path)
    index = path / (".git/index" if (path / ".git").is_dir() else checkout.run("rev-parse", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "index")
        if index.exists():
            shutil.copy2(index, copy)  # Without the old mtime, git can miss an edit that keeps a file's size.
        staging = checkout.with_env(GIT_INDEX_FILE=str(copy))
        staging.run("-c", "core.safecrlf=false", "add", "--all", "--", ".", *_unborn_repos(checkout, path))
        return staging.run("write-tree")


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


def _unborn_repos(checkout: Git, path: Path) -> list[str]:
    """Pathspecs that leave out nested repos with no commit, which `git add` refuses."""
    untracked = checkout.fields("ls-files", "-z", "--others", "--exclude-standard")
    nested = [name for name in untracked if name.endswith("/")]
    return [f":(exclude,literal){name}" for name in nested if not Git(path / name).commit_of("HEAD")]


def _file_change(numstat: str) -> FileChange:
    added, removed, path = numstat.split("\t", 2)
    return FileChange(path, None, None) if added == "-" else FileChange(path, int(added), int(removed))
