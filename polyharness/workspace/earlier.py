"""What a person's own clone held before it joined a session. That is not the session's work until they say so."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.git import Git
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.private import private_folder

EARLIER = "in your clone before the session"

_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def note_earlier_files(checkout: Path) -> None:
    """Ignored ones too, since an edit to .gitignore can bring them to light."""
    git = Git(checkout)
    _write(checkout, [*git.fields(*_UNTRACKED), *git.fields(*_UNTRACKED, "--ignored", "--directory")])


def earlier_files(checkout: Path) -> set[str]:
    """Those that are still untracked: to `git add` one is to ask for it."""
    if not (noted := _read(checkout)):
        return set()
    folders = tuple(name for name in noted if name.endswith("/"))
    return {name for name in Git(checkout).fields(*_UNTRACKED) if name in noted or name.startswith(folders)}


def take_into_session(checkout: Path, is_wanted: Callable[[str], bool]) -> None:
    if noted := _read(checkout):
        _write(checkout, [name for name in noted if not is_wanted(name)])


def has_unpushed_changes(checkout: Path) -> bool:
    """To tracked files. They cannot be told from the session's own, which build on them."""
    git = Git(checkout)
    edits = git.run("status", "--porcelain", "--untracked-files=no")
    return bool(edits or git.run("rev-list", "--max-count=1", "HEAD", "--not", "--remotes", "--"))


def _read(checkout: Path) -> set[str]:
    file = private_folder(checkout) / "earlier"
    return set(os.fsdecode(file.read_bytes()).split("\0")[:-1]) if file.exists() else set()


def _write(checkout: Path, names: Iterable[str]) -> None:
    write_atomically(private_folder(checkout) / "earlier", nul_separated(sorted(names)))
