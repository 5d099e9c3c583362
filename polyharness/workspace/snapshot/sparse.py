"""A sparse checkout's settings. Which files are absent is in the index's flags; these keep it so as git goes on."""

import os
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.git import Git
from polyharness.workspace.operation import git_folder
from polyharness.workspace.snapshot.model import Sparse

PATTERNS = "info/sparse-checkout"


def read_sparse(checkout: Path) -> Sparse | None:
    file = git_folder(checkout) / PATTERNS
    if not file.is_file() or not _is_on(checkout, "core.sparseCheckout"):
        return None
    return Sparse(patterns=os.fsdecode(file.read_bytes()), cone=_is_on(checkout, "core.sparseCheckoutCone"))


def write_sparse(checkout: Path, sparse: Sparse | None) -> None:
    if sparse == read_sparse(checkout):
        return
    git = Git(checkout)
    scope = "--worktree" if _is_on(checkout, "extensions.worktreeConfig") else "--local"
    if sparse:
        write_atomically(git_folder(checkout) / PATTERNS, sparse.patterns.encode(errors="replace"))
        git.run("config", scope, "core.sparseCheckoutCone", str(sparse.cone).lower())
    git.run("config", scope, "core.sparseCheckout", str(sparse is not None).lower())


def _is_on(checkout: Path, key: str) -> bool:
    return Git(checkout).attempt("config", "--type=bool", "--get", key) == "true"
