"""A session as this machine holds it: its log, this machine's writer, and its workspace."""

import getpass
import json
import secrets
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, read_saved, write_atomically
from polyharness.base.home import Home
from polyharness.git import Git
from polyharness.redaction import Redactor
from polyharness.session.events import Author, Event
from polyharness.session.log import Log
from polyharness.session.state import Session, SessionRepo, fold


def new_id() -> str:
    return secrets.token_hex(8)


def short_id(identifier: str) -> str:
    return identifier[:6]


@cache
def current_person() -> str:
    """Who is at this machine, as git would sign it."""
    ident = Git().attempt("var", "GIT_AUTHOR_IDENT")
    if ident:
        return ident.rpartition(">")[0] + ">"
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "someone"


@dataclass(frozen=True)
class LocalSession:
    home: Home
    id: str
    folder: Path

    @property
    def log(self) -> Log:
        return Log(self.folder / "writers")

    def state(self) -> Session:
        """Read afresh on each call, since other processes append."""
        return fold(self.log.events())

    def record(self, *events: Event, author: Author | None = None) -> list[Event]:
        """Append to this machine's writer. Once this returns, a crash cannot lose the events."""
        author = author or Author(person=current_person())
        return self.log.append(self.writer, events, author=author, redact=self.redactor.redact)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_machine(self.home, lambda: workspace.iterdir() if (workspace := self.workspace) else ())

    @property
    def writer(self) -> str:
        """This machine's writer, chosen when it first has something to say."""
        return self._local().get("writer") or self._keep("writer", new_id(), replace=False)

    def start_new_writer(self, writer: str | None = None) -> str:
        return self._keep("writer", writer or new_id(), replace=True)

    @property
    def workspace(self) -> Path | None:
        """None for a session that is closed here, or that was only fetched."""
        name = self._local().get("workspace")
        return self.home.workspaces / name if name and (self.home.workspaces / name).is_dir() else None

    def set_workspace(self, name: str) -> None:
        """`name` is a folder in `home.workspaces`."""
        self._keep("workspace", name, replace=True)

    def require_workspace(self) -> Path:
        if (workspace := self.workspace) is None:
            raise PolyError(
                f"The session {short_id(self.id)} has no workspace on this machine.",
                hint=f"Rebuild it with `poly resume {short_id(self.id)}`.",
            )
        return workspace

    def checkout(self, repo: SessionRepo) -> Path:
        """Where `repo` is checked out. For a repo that joined in place, that is the person's own folder."""
        path = self.require_workspace() / repo.folder
        if not (path / ".git").exists():
            raise PolyError(
                f"{repo.name} is not checked out in this workspace.",
                hint=f"Restore it with `poly resume {short_id(self.id)}`, or remove it with `poly remove`.",
            )
        return path.resolve()

    def is_in_place(self, repo: SessionRepo) -> bool:
        """Whether the checkout is the person's own, which poly never resets or deletes."""
        return (workspace := self.workspace) is not None and (workspace / repo.folder).is_symlink()

    def checkouts(self, session: Session) -> dict[str, Path]:
        """The checkouts that exist here, by repo name."""
        if (workspace := self.workspace) is None:
            return {}
        paths = {repo.name: workspace / repo.folder for repo in session.repos.values()}
        return {name: path.resolve() for name, path in paths.items() if (path / ".git").exists()}

    def _local(self) -> dict[str, str]:
        hint = f"Delete it and run `poly resume {short_id(self.id)}`."
        return read_saved(self.folder / "local.json", dict[str, str], hint=hint) or {}

    def _keep(self, key: str, value: str, *, replace: bool) -> str:
        with locked(self.folder / "local.lock"):
            local = self._local()
            if replace or key not in local:
                local[key] = value
                write_atomically(self.folder / "local.json", json.dumps(local))
            return local[key]
