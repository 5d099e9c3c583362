"""Where an agent may write: a repo agent in its own repo, the lead in all of them, nobody in a read-only one."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import islice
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
    *(".qwen", ".kimi", ".kimi-code", ".goose", ".cursor", ".copilot", ".amp", ".githooks"),
}
_OFTEN_SECRET = re.compile(r"(?i).*\.(pem|tfvars|tfstate)|(.*[._-])?(secrets?|credentials)\.(json|ya?ml|toml|ini)")
_LOGIN_IN_SETTINGS = re.compile(rb"(?i)https?://[^/\s]+@|extraheader")
_MOST_UNTRACKED = 5000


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
        """Git's own files are not, nor are secrets, nor the agents' settings, even where a link leads to them."""
        if (repo := self.repo_of(path)) is None or repo not in self.writable or _is_secret(path.name):
            return False
        checkout = self.checkouts[repo]
        linked = (os.path.realpath(checkout / name) for name in _SETTINGS if (checkout / name).is_symlink())
        parts = map(str.casefold, path.relative_to(checkout).parts)
        return _SETTINGS.isdisjoint(parts) and not any(map(path.is_relative_to, linked))

    def is_readable(self, path: Path) -> bool:
        """The workspace itself, or in a repo of the session and neither hidden nor named as secrets are."""
        if (repo := self.repo_of(path)) is None:
            return path == self.workspace
        parts = path.relative_to(self.checkouts[repo]).parts
        return not any(part.startswith(".") for part in parts) and not (parts and _is_secret(parts[-1]))

    def hides_files(self, folder: Path, only: Sequence[str] = (), *, skips_ignored: bool = False) -> bool:
        """Whether a search of it, of files named like `only`, could reach an unreadable one that git does not track."""
        from polyharness.ecosystems.registry import ECOSYSTEMS

        made = {name.strip("/") for one in ECOSYSTEMS.values() for name in (*one.environment, *one.leftovers)}
        found = [] if folder != self.workspace else [one for one in folder.iterdir() if not self.repo_of(one)]
        for checkout in self.checkouts.values():
            if checkout.is_relative_to(folder) or folder.is_relative_to(checkout):
                found += islice(_untracked(checkout, folder, made, skips_ignored), _MOST_UNTRACKED + 1)
        return len(found) > _MOST_UNTRACKED or any(
            not only or one.is_dir() or any(fnmatch(one.name, pattern) for pattern in only)
            for one in found
            if not self.is_readable(one)
        )

    def is_neighbour(self, path: Path) -> bool:
        """It can be read, and lies in a repo outside the agent's folder."""
        return self.repo_of(path) is not None and not path.is_relative_to(self.folder) and self.is_readable(path)

    def repo_of(self, path: Path) -> str | None:
        return next((repo for repo, checkout in self.checkouts.items() if path.is_relative_to(checkout)), None)

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)


def _is_secret(name: str) -> bool:
    from polyharness.redaction.files import is_credential_name

    return is_credential_name(name) or bool(_OFTEN_SECRET.fullmatch(name))


def _untracked(checkout: Path, folder: Path, made: Collection[str], skips_ignored: bool) -> Iterator[Path]:
    """The files and folders within `folder`, less caches and what is `made` by installing and building."""

    def is_made(path: Path) -> bool:
        return any(part in made for part in path.relative_to(checkout).parts) or (path / "CACHEDIR.TAG").exists()

    listing, git = ("ls-files", "-z", "--others", "--exclude-standard"), Git(checkout)
    names = git.fields(*listing)
    if not skips_ignored:
        names += [*git.fields(*listing, "--ignored", "--directory"), *_private_to_git(checkout)]
    paths = (checkout / name for name in names)
    waiting = [folder if folder.is_relative_to(one) else one for one in paths]
    while waiting:
        if (path := waiting.pop()).is_relative_to(folder) and not is_made(path):
            yield path
            waiting += path.iterdir() if path.is_dir() and not path.is_symlink() else ()


def _private_to_git(checkout: Path) -> Iterator[str]:
    if (settings := checkout / ".git/config").is_file() and _LOGIN_IN_SETTINGS.search(settings.read_bytes()):
        yield ".git/config"
    if (checkout / ".git/poly/kept").exists():
        yield ".git/poly/kept"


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
