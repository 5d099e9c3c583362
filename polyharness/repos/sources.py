"""Where repos are found. The list is the person's own, so it is kept with their data and not in the cache."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from polyharness.base.errors import UsageError
from polyharness.base.files import read_saved, write_atomically
from polyharness.base.home import Home
from polyharness.base.text import list_entries
from polyharness.git import is_bare
from polyharness.repos.address import Address

if TYPE_CHECKING:  # Config takes longer to import than most questions to the graph do.
    from polyharness.config.forges import ForgeKind

_FORMAT = 1
_ORGANISATION = re.compile(r"(github|gitlab|gitea):(?!//)(.*)", re.IGNORECASE)
_PUBLIC_HOSTS = {"github": "github.com", "gitlab": "gitlab.com"}
_DEEPEST_FOLDER = 4
_NEVER_ENTERED = ("node_modules", "venv")


@dataclass(frozen=True)
class Source:
    location: str
    """An absolute path, a git URL, or `KIND:[HOST/]OWNER`."""
    archived: bool = False
    forks: bool = False
    upstreams: bool = False

    @classmethod
    def parse(cls, text: str, **options: bool) -> Self:
        if found := _ORGANISATION.fullmatch(text.strip()):
            source = cls(f"{found[1].lower()}:{found[2].strip('/')}", **options)
            source.organisation()
            return source
        return cls(Address.parse(text).url, **options)

    @property
    def identity(self) -> str:
        return self.location.lower() if self.organisation() else Address.parse(self.location).identity

    @property
    def folder(self) -> Path | None:
        return Path(self.location) if self.location.startswith("/") else None

    def organisation(self) -> tuple["ForgeKind", str, str] | None:
        """The kind of forge, its host, and the organisation, user or group there."""
        if not (found := _ORGANISATION.fullmatch(self.location)):
            return None
        kind: ForgeKind = found[1]  # type: ignore[assignment]
        first, _, rest = found[2].partition("/")
        names_a_host = rest and (kind != "gitlab" or re.search(r"[.:]|^localhost$", first))
        host, owner = (first.lower(), rest) if names_a_host else (_PUBLIC_HOSTS.get(kind), found[2])
        if not host or not re.fullmatch(r"[\w.-]+(:\d+)?", host) or not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", owner):
            hint = "Write github:ORG, gitlab:GROUP or gitea:HOST/ORG. For a single repo, give its URL."
            raise UsageError(f"{self.location} does not name an organisation.", hint=hint)
        return kind, host, owner


def sources_file(home: Home) -> Path:
    return home.data / "sources.json"


def load_sources(home: Home) -> list[Source]:
    def parse(stored: dict[str, Any]) -> list[Source]:
        options = ("archived", "forks", "upstreams")
        return [
            Source(os.fspath(entry["location"]), **{option: bool(entry.get(option)) for option in options})
            for entry in stored["sources"]
        ]

    hint = "Fix it, or delete it and add your sources again with `poly index`."
    return read_saved(sources_file(home), parse, hint=hint, format=_FORMAT) or []


def save_sources(home: Home, sources: list[Source]) -> None:
    stored = {"format": _FORMAT, "sources": [asdict(source) for source in sources]}
    write_atomically(sources_file(home), json.dumps(stored, indent=2) + "\n")


def read_source_list(content: bytes, folder: Path) -> list[str]:
    """One source to a line, with `#` comments. A relative path starts from `folder`, if it is there."""
    from polyharness_graph.formats.text import UnreadableError, decode

    try:
        lines = list_entries(decode(content))
    except UnreadableError as error:
        raise UsageError(
            f"The list of sources is unreadable: {error.reason}.", hint="Give one source to a line."
        ) from None
    return [str(folder / line) if os.path.exists(folder / line) else line for line in lines]  # noqa: PTH110


def git_folder(path: Path) -> Path | None:
    """Where the repo at `path` keeps its data, if it is one."""
    if (path / ".git").exists():
        return path / ".git"
    return path if is_bare(path) else None


def repos_in(folder: Path, *, avoid: tuple[Path, ...] = (), depth: int = 0) -> Iterator[Path]:
    """`folder` if it is a repo, or else the repos below it."""
    try:
        if git_folder(folder):
            yield folder
            return
        children = sorted(folder.iterdir()) if depth < _DEEPEST_FOLDER else []
    except (PermissionError, NotADirectoryError, FileNotFoundError):
        return
    for child in children:
        if not child.name.startswith(".") and child.name not in _NEVER_ENTERED and child not in avoid:
            if not child.is_symlink():
                yield from repos_in(child, avoid=avoid, depth=depth + 1)
            elif child.is_dir() and git_folder(child):
                yield child.resolve()
