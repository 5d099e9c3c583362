"""git's own record of a merge, rebase, cherry-pick or revert in progress.

Some of it names programs to run or options to pass, so only what is listed here is ever written back.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from polyharness.base.files import remove_tree
from polyharness.git import Git
from polyharness.workspace.objects import as_lines

_MARKS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG")
_COMPANIONS = ("MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "ORIG_HEAD", "REBASE_HEAD")
_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
# Files in a repo that keeps its refs as files, and rows of the table in a reftable repo. The rest are always files.
_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH", "ORIG_HEAD", "REBASE_HEAD")
_UPDATE_REF = ("-c", f"core.hooksPath={os.devnull}", "update-ref", "--no-deref")
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_ALLOWED = re.compile(
    "|".join((*_MARKS, *_COMPANIONS))
    + r"|rebase-(merge|apply)/(head-name|onto|orig-head|autostash|author-script|patch|quiet)"
    + r"|rebase-merge/(git-rebase-todo(\.backup)?|done|end|msgnum|message(-squash|-fixup)?|amend|interactive|verbose"
    + r"|stopped-sha|current-fixups|rewritten-(list|pending)|(drop|keep)_redundant_commits|signoff|squash-onto"
    + r"|no-reschedule-failed-exec|cdate_is_adate|ignore_date)"
    + r"|rebase-apply/(\d{4,}|next|last|rebasing|applying|threeway|sign|utf8|keep|messageid|scissors|quoted-cr"
    + r"|abort-safety|final-commit|original-commit|rewritten|msg|info)"
    + r"|sequencer/(head|todo|abort-safety|opts)"
)
# git insists that this exists. Its content is options for `git apply`, so it is written empty.
_EMPTIED = "rebase-apply/apply-opt"
_SCRATCH = "rebase-apply/patch-merge-index"
_TODO_LINE = rb"\s*(#.*|(p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|revert|b|break|noop)(\s.*)?)?\s*"
_SAFE_LINES = {
    "git-rebase-todo": _TODO_LINE,
    "git-rebase-todo.backup": _TODO_LINE,
    "todo": _TODO_LINE,
    "opts": rb"\s*(\[options\]|(no-commit|edit|signoff|record-origin|allow-[a-z-]+|mainline) = \w+)\s*",
    "head-name": rb"(detached HEAD|refs/heads/[^-\x00-\x20\x7f][^\x00-\x20\x7f]*)\n?",
}
_NAMES_COMMITS = re.compile(
    r".*(_HEAD|AUTOSTASH|/(onto|orig-head|autostash|amend|head|.*todo|done|.*-sha|rewritten.*))"
)


def git_folder(checkout: Path) -> Path:
    folder = checkout / ".git"
    return folder if folder.is_dir() else Path(Git(checkout).run("rev-parse", "--absolute-git-dir"))


def operation_in_progress(checkout: Path) -> str | None:
    """`merge`, `rebase`, `cherry-pick` or `revert`."""
    folder = git_folder(checkout)
    refs = _refs_in_table(checkout, folder)
    return next((what for name, what in _OPERATIONS.items() if name in refs or (folder / name).exists()), None)


def read_operation(checkout: Path) -> tuple[dict[str, bytes], list[str]]:
    """The files that can be carried, and the names of those that cannot."""
    folder = git_folder(checkout)
    refs = _refs_in_table(checkout, folder)
    if not any(name in refs or (folder / name).exists() for name in (*_MARKS, *_FOLDERS)):
        return {}, []
    paths = [folder / name for name in (*_MARKS, *_COMPANIONS)] + [p for f in _FOLDERS for p in folder.glob(f"{f}/*")]
    found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()} | refs
    carried = {name: content for name, content in found.items() if _ALLOWED.fullmatch(name)}
    return carried, sorted(n for n, content in found.items() if n not in carried and n != _SCRATCH and content.strip())


def commits_named(git: Git, files: Mapping[str, bytes]) -> list[str]:
    texts = (content for name, content in files.items() if _NAMES_COMMITS.fullmatch(name))
    words = {word.decode() for text in texts for word in re.findall(rb"\b[0-9a-f]{7,64}\b", text)}
    if not words:
        return []
    rows = git.run("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=as_lines(words)).splitlines()
    return sorted({row.split()[0] for row in rows if row.endswith(" commit")})


def clear_operation(checkout: Path) -> None:
    folder = git_folder(checkout)
    for name in _refs_in_table(checkout, folder):
        Git(checkout).run(*_UPDATE_REF, "-d", name)
    for name in (*_MARKS, *_COMPANIONS):
        (folder / name).unlink(missing_ok=True)
    for name in _FOLDERS:
        remove_tree(folder / name)


def write_operation(checkout: Path, files: Mapping[str, bytes]) -> None:
    git, folder = Git(checkout), git_folder(checkout)
    safe = {name: _defused(name, content) for name, content in files.items() if _ALLOWED.fullmatch(name)}
    if "rebase-apply/next" in safe:
        safe[_EMPTIED] = b""
    for name, content in safe.items():
        if name not in _REFS or not _has_table(folder):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        elif commit := re.fullmatch(rb"([0-9a-f]{40,64})\n?", content):
            git.attempt(*_UPDATE_REF, name, commit[1].decode())
    if (rebased := branch_being_rebased(safe)) is not None:
        git.run("update-ref", "--", *rebased)  # `git rebase --continue` ends by moving it from that commit.


def branch_being_rebased(files: Mapping[str, bytes]) -> tuple[str, str] | None:
    """Its ref, and the commit that it is at."""
    for kind in ("rebase-merge", "rebase-apply"):
        ref, commit = (os.fsdecode(files.get(f"{kind}/{name}", b"")).strip() for name in ("head-name", "orig-head"))
        if ref.startswith("refs/heads/") and re.fullmatch("[0-9a-f]{40,64}", commit):
            return ref, commit
    return None


def _has_table(folder: Path) -> bool:
    return (folder / "reftable").is_dir()


def _refs_in_table(checkout: Path, folder: Path) -> dict[str, bytes]:
    """Each as the file that it would otherwise be, so that a snapshot moves between repos of both kinds."""
    if not _has_table(folder):
        return {}
    rows = Git(checkout).run("for-each-ref", "--include-root-refs", "--format=%(refname) %(objectname)", *_REFS)
    return {name: f"{commit}\n".encode() for name, commit in map(str.split, rows.splitlines())}


def _defused(name: str, content: bytes) -> bytes:
    """Without `exec` and any other line that is not known to be harmless."""
    pattern = _SAFE_LINES.get(name.rpartition("/")[2])
    if pattern is None:
        return content
    return b"".join(line for line in re.findall(rb"[^\n]*\n|[^\n]+", content) if re.fullmatch(pattern, line))
