"""Everything observable about a checkout, read without any of poly's code."""

import os
import stat
import subprocess
from pathlib import Path

_REF_FORMAT = "--format=%(refname) %(objectname)"
_PER_CLONE = (
    "core.sparsecheckout",
    "index.sparse",
    "extensions.",
    "user.",
    "submodule.",
    "branch.",
    "core.repositoryf",
)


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


def whole_state(folder):
    """With what a snapshot need not carry. Each key is a path, as poly would name a difference there."""
    folder, state = Path(folder), repo_state(folder)
    refs = dict(row.split() for row in os.fsdecode(raw_git(folder, "for-each-ref", _REF_FORMAT)).splitlines())
    local_refs = {ref: id for ref, id in refs.items() if not ref.startswith("refs/remotes/")}
    config = dict(row.partition("=")[::2] for row in os.fsdecode(raw_git(folder, "config", "--list")).splitlines())
    is_sparse = config.get("core.sparsecheckout") == "true"
    sparse = is_sparse and (config.get("core.sparsecheckoutcone"), (folder / ".git/info/sparse-checkout").read_bytes())
    index = {}
    for details, _, path in (os.fsdecode(row).partition("\t") for row in state["index"] if row):
        index.setdefault(path, []).append(details)
    empty = [path for path in folder.rglob("*") if path.is_dir() and not path.is_symlink() and not any(path.iterdir())]
    return {
        **{path: (state["files"].get(path), index.get(path)) for path in {*state["files"], *index}},
        **{f"{path.relative_to(folder)}/": "empty" for path in empty if ".git" not in path.parts},
        **{
            f"{path.parent.relative_to(folder)}/": raw_git(path.parent, "rev-list", "HEAD")
            for path in folder.glob("*/.git")
        },
        **{f".git/{ref}": id for ref, id in local_refs.items() if not ref.startswith("refs/bisect/")},
        **{f".git/hooks/{path.name}": path.read_bytes() for path in folder.glob(".git/hooks/*")},
        "HEAD": (raw_git(folder, "symbolic-ref", "HEAD"), state["history"], state["operation"]),
        ".git/BISECT_LOG": raw_git(folder, "bisect", "log"),
        ".git/info/sparse-checkout": sparse,
        ".git/config": {key: value for key, value in config.items() if not key.startswith(_PER_CLONE)},
    }
