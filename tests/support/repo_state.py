"""Everything observable about a checkout, read without any of poly's code."""

import os
import stat
import subprocess
from pathlib import Path


def raw_git(folder, *arguments, stdin=None):
    """Its output as bytes, whether or not it succeeds."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", folder, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"GIT_EDITOR": "true"}).stdout


def files_on_disk(folder):
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *names) if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(folder))] = str(path.readlink())
            elif path.is_file():
                found[str(path.relative_to(folder))] = (oct(stat.S_IMODE(path.stat().st_mode)), path.read_bytes())
    return found


def repo_state(folder):
    return {
        "files": files_on_disk(folder),
        "index": raw_git(folder, "ls-files", "--stage", "-v", "-z").split(b"\0"),
        "status": raw_git(folder, "status", "--porcelain=v2", "--branch", "-uall", "--no-renames").splitlines(),
        "history": raw_git(folder, "rev-list", "HEAD"),
        "operation": [
            raw_git(folder, "rev-parse", "-q", "--verify", name)
            for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
        ]
        + [(Path(folder) / ".git" / name).exists() for name in ("rebase-merge", "rebase-apply", "sequencer")],
    }
