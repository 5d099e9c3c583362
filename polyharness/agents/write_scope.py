"""Where an agent may write: a repo agent in its own repo, the lead in all of them, nobody in a read-only one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.session.events.trace import ToolCalled
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.workspace.checkout import read_status

WRITING_TOOLS = ("edit", "delete", "move")

# A hook or a setting in any of these would run a command, or let an agent allow itself more.
_SETTINGS = {
    *(".git", ".husky", ".mcp.json", ".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"),
    *(".qwen", ".kimi", ".kimi-code", ".goose", ".cursor", ".copilot", ".amp"),
}


@dataclass(frozen=True)
class WriteScope:
    repo: str | None
    folder: Path
    """Where the agent starts."""
    workspace: Path
    checkouts: Mapping[str, Path]
    writable: frozenset[str]

    @classmethod
    def around(cls, local: LocalSession, session: Session, repo: str | None) -> Self:
        workspace = local.require_workspace().resolve()
        folder = local.checkout(session.repo(repo)) if repo else workspace
        writable = frozenset(one.name for one in session.writable_repos if repo in (None, one.name))
        return cls(repo, folder, workspace, local.checkouts(session), writable)

    def targets(self, call: ToolCalled) -> list[Path]:
        """The files that `call` says it writes."""
        paths = call.paths if call.tool in WRITING_TOOLS else [edit.path for edit in call.edits]
        return [self.resolve(path) for path in paths]

    def resolve(self, path: str) -> Path:
        """With links followed."""
        name = os.path.expanduser(path.replace("\0", ""))  # noqa: PTH111 - Path would raise
        return Path(os.path.realpath(self.folder / name))

    def objection(self, path: Path) -> str | None:
        repo = self.repo_of(path)
        if repo in self.writable or (repo is None and self.repo is None):
            return None
        return f"{repo} is read-only" if self.repo in (None, repo) else f"{self.show(path)} is outside {self.repo}"

    def is_source(self, path: Path) -> bool:
        """Git's own files are not, nor are the agents' settings."""
        repo = self.repo_of(path)
        parts = path.relative_to(self.checkouts[repo]).parts if repo else ()
        return repo in self.writable and _SETTINGS.isdisjoint(map(str.casefold, parts))

    def is_readable(self, path: Path) -> bool:
        """The workspace itself, or in a repo of the session and not hidden, as `.env` is."""
        if (repo := self.repo_of(path)) is None:
            return path == self.workspace
        return not any(part.startswith(".") for part in path.relative_to(self.checkouts[repo]).parts)

    def hides_files(self, folder: Path, only: Sequence[str] = ()) -> bool:
        """Whether a search of it, of files named like `only`, could reach something hidden that git does not track."""
        from polyharness.ecosystems.registry import ECOSYSTEMS

        made = {name.strip("/") for one in ECOSYSTEMS.values() for name in (*one.environment, *one.leftovers)}
        found = [] if folder != self.workspace else [one for one in folder.iterdir() if not self.repo_of(one)]
        for checkout in self.checkouts.values():
            if checkout.is_relative_to(folder) or folder.is_relative_to(checkout):
                for which in ((), ("--ignored", "--directory")):
                    names = Git(checkout).fields("ls-files", "-z", "--others", "--exclude-standard", *which)
                    found += [checkout / name for name in names]
        hidden = (one for one in found if one.is_relative_to(folder) and not self.is_readable(one))
        return any(
            not only or one.is_dir() or any(fnmatch(one.name, pattern) for pattern in only)
            for one in hidden
            if made.isdisjoint(one.relative_to(folder).parts) and not (one / "CACHEDIR.TAG").exists()
        )

    def is_neighbour(self, path: Path) -> bool:
        """It can be read, and lies in a repo outside the agent's folder."""
        return self.repo_of(path) is not None and not path.is_relative_to(self.folder) and self.is_readable(path)

    def repo_of(self, path: Path) -> str | None:
        return next((repo for repo, checkout in self.checkouts.items() if path.is_relative_to(checkout)), None)

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)


def fingerprint(checkout: Path) -> dict[Path, object]:
    """Differs for each file that changes. A shell command does not say what it writes, so this is the only sign."""
    try:
        status = read_status(checkout)
    except PolyError:
        return {}
    return {checkout: status.head_sha} | {checkout / name: _stamp(checkout / name) for name in status.uncommitted}


def _stamp(path: Path) -> object:
    try:
        status = path.lstat()
    except OSError:
        return "deleted"
    return status.st_mtime_ns, status.st_size, status.st_mode
