"""The repo that a person is standing in, and the folders that they could mean as they type a path."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.repos.known import find_repo

_MOST_FOLDERS = 200


@dataclass(frozen=True)
class RepoHere:
    folder: Path
    name: str
    is_indexed: bool

    @property
    def reference(self) -> str:
        """What names it to `poly new`."""
        return self.name if self.is_indexed else str(self.folder)


def repo_here(home: Home) -> RepoHere | None:
    with suppress(PolyError, OSError):
        if folder := clone_around(home, Path.cwd()):
            known = find_repo(home, str(folder))
            return RepoHere(folder, known.name if known.indexed else folder.name, known.indexed)
    return None


def clone_around(home: Home, here: Path) -> Path | None:
    """Not a session's checkout, and not a home folder whose settings are kept in git."""
    found = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    is_poly = found and found.resolve().is_relative_to(home.workspaces.resolve())
    return None if is_poly or found == Path.home() else found


def folders_starting(text: str) -> list[str]:
    """Spelled as `text` is. One that is not a repo ends in a slash, since there is more to type."""
    above, slash, start = text.rpartition("/")
    if not slash or "://" in text:
        return []
    with suppress(OSError, ValueError, RuntimeError), os.scandir(Path(above + slash).expanduser()) as entries:
        names = (one.name for one in entries if one.name.casefold().startswith(start.casefold()) and one.is_dir())
        shown = sorted(name for name in names if start or not name.startswith("."))[:_MOST_FOLDERS]
        return [f"{above}/{name}{'' if is_repo(f'{above}/{name}') else '/'}" for name in shown]
    return []


def is_repo(text: str) -> bool:
    with suppress(OSError, ValueError, RuntimeError):
        folder = Path(text).expanduser()
        return (folder / ".git").exists() or ((folder / "HEAD").is_file() and (folder / "objects").is_dir())
    return False
