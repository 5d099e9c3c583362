"""What a person's own clone held before it joined a session. That is not the session's work until they say so."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.git import Git
from polyharness.workspace.private import private_folder

EARLIER = "in your clone before the session"

_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def note_earlier_files(checkout: Path) -> None:
    """Ignored ones too, since an edit to .gitignore can bring them to light."""
    git = Git(checkout)
    names = [*git.fields(*_UNTRACKED), *git.fields(*_UNTRACKED, "--ignored", "--directory")]
    _write(checkout, {name: _identity(checkout / name) for name in names})


def earlier_files(checkout: Path, *, tracked: bool = False) -> set[str]:
    """Under their old names or new ones. Those that are still untracked, or else those that somebody has added."""
    if not (noted := _read(checkout)):
        return set()
    folders, identities = tuple(name for name in noted if name.endswith("/")), set(noted.values()) - {""}
    names = Git(checkout).fields(*(("ls-files", "-z") if tracked else _UNTRACKED))
    return {
        name for name in names if name in noted or name.startswith(folders) or _identity(checkout / name) in identities
    }


def take_into_session(checkout: Path, names: Collection[str]) -> None:
    if names:
        taken = {_identity(checkout / name) for name in names}
        left = {name: one for name, one in _read(checkout).items() if name not in names and one not in taken}
        # What else lies in an ignored folder stays private, file by file.
        beside = {name: _identity(checkout / name) for name in earlier_files(checkout) if name not in names}
        _write(
            checkout,
            {old: one for old, one in left.items() if not (old.endswith("/") and any(n.startswith(old) for n in names))}
            | beside,
        )


def has_unpushed_changes(checkout: Path) -> bool:
    """To tracked files. They cannot be told from the session's own, which build on them."""
    git = Git(checkout)
    edits = git.run("status", "--porcelain", "--untracked-files=no")
    return bool(edits or git.run("rev-list", "--max-count=1", "HEAD", "--not", "--remotes", "--"))


def _identity(file: Path) -> str:
    """It survives a move."""
    with suppress(OSError):
        return f"{(status := file.lstat()).st_ino}:{status.st_mtime_ns}"
    return ""


def _read(checkout: Path) -> dict[str, str]:
    file = private_folder(checkout) / "earlier.json"
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def _write(checkout: Path, identities: dict[str, str]) -> None:
    write_atomically(private_folder(checkout) / "earlier.json", json.dumps(identities))
