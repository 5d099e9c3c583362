"""Work inside a submodule that is not committed there. The outer repo's tree shows nothing of it."""

import tempfile
from pathlib import Path

from polyharness.git import Git
from polyharness.workspace.changes import working_tree
from polyharness.workspace.submodules import is_checked_out, submodule_pins

_ALWAYS_THE_SAME = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "poly"), ("EMAIL", "poly@localhost"), ("DATE", "@0 +0000"))
}


def with_submodule_edits(checkout: Path, tree: str) -> str:
    """`tree`, with each edited submodule pinned to a commit of its edits. No ref keeps that commit."""
    has_any = (checkout / ".gitmodules").exists()
    pins = {}
    for path in (path for path in (submodule_pins(checkout) if has_any else ()) if is_checked_out(checkout, path)):
        git = Git(checkout / path).with_env(**_ALWAYS_THE_SAME)
        if (edited := with_submodule_edits(checkout / path, working_tree(checkout / path))) != git.tree_of("HEAD"):
            pins[path] = git.run("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Uncommitted work", edited)
    if not pins:
        return tree
    with tempfile.TemporaryDirectory() as scratch:
        staging = Git(checkout).with_env(GIT_INDEX_FILE=f"{scratch}/index")
        staging.run("read-tree", tree)
        for path, commit in pins.items():
            staging.run("update-index", "--add", "--cacheinfo", "160000", commit, path)
        return staging.run("write-tree")
