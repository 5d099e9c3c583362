"""The installed copies of a package, found as Node finds them."""

import json
import posixpath
import tarfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.text import decode
from polyharness.ecosystems.manifests import read_json, strings, table
from polyharness.ecosystems.node.overrides import Manifest, members, required_by

_REWRITTEN = ("package.json", ".gitignore", ".npmignore")
_CONDITIONS = ("node", "import", "require", "default")
_IMPLIED = (".js", ".json", ".node", "/index.js", "/package.json")
MARK = ".poly-link"
"""A file in each linked copy. It goes when a client puts the release back."""


@dataclass(frozen=True)
class Use:
    """One package's dependency, and the copy that Node gives it."""

    user: Path
    is_own: bool
    """The user is the project, or a member of its workspace."""
    key: str
    """What it is imported as."""
    name: str
    way: Path
    """Where Node finds it. That may be a symlink to the copy."""
    copy: Path


def installed_uses(root: Path, *, without: Collection[str] = ()) -> list[Use]:
    """All that the project, or anything that it depends on, would load. `without` are some of its own dependencies."""
    own = {folder.resolve() for folder in members(root)}
    seen, waiting, uses = set(own), sorted(own), []
    manifest, holding, resolved = cache(_manifest), cache(_holding), cache(Path.resolve)
    while waiting:
        user = waiting.pop()
        skipped = without if user in own else _bundled(manifest(user))
        for key in sorted(required_by(manifest(user), dev=user in own).difference(skipped)):
            if way := next(filter(None, (holding(folder, key) for folder in (user, *user.parents))), None):
                name = str(manifest(copy := resolved(way)).get("name"))
                uses += [] if copy in own else [Use(user, user in own, key, name, way, copy)]
                waiting += {copy} - seen
                seen.add(copy)
    return uses


def missing_entry_point(tarball: Path | IO[bytes]) -> str | None:
    """A file that its own package.json names as the way in, and that it does not hold."""
    files = {name.as_posix(): content for name, content, _ in files_in(tarball)}
    manifest = json.loads(decode(files.get("package.json", b"{}")))
    exports = manifest.get("exports")
    top = exports.get(".") if isinstance(exports, dict) and any(key.startswith(".") for key in exports) else exports
    commands = table(manifest, "bin").values() or [manifest.get("bin")]
    for target in (*_targets(top if exports else manifest.get("main")), *_targets(list(commands))):
        path = posixpath.normpath(target)
        if not any(posixpath.normpath(path + ending) in files for ending in ("", *_IMPLIED)):
            return target
    return None


def _targets(entry: object) -> Iterator[str]:
    if isinstance(entry, str) and entry:
        yield entry
    elif isinstance(entry, dict | list):
        inner = entry if isinstance(entry, list) else [entry[key] for key in _CONDITIONS if key in entry]
        yield from (target for one in inner for target in _targets(one))


def holds(copy: Path, tarball: Path) -> bool:
    """Clients may rewrite package.json and drop ignore files as they install."""
    compared = ((copy / name, content) for name, content, _ in files_in(tarball) if name.name not in _REWRITTEN)
    return all(path.is_file() and path.read_bytes() == content for path, content in compared)


def overwrite(copy: Path, tarball: Path) -> None:
    """Files are replaced and never written to, since pnpm's are hard links into its store."""
    if "node_modules" not in copy.parts:  # A symlink leads here, so this is somebody's source.
        return
    for entry in copy.iterdir():
        if entry.is_file():
            entry.unlink()
        elif entry.name != "node_modules":
            remove_tree(entry)
    for name, content, mode in files_in(tarball):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).unlink(missing_ok=True)
        (copy / name).write_bytes(content)
        (copy / name).chmod(0o755 if mode & 0o100 or content.startswith(b"#!") else 0o644)


def _manifest(folder: Path) -> Manifest:
    with suppress(PolyError):
        return read_json(folder / "package.json")
    return {}


def _bundled(manifest: Manifest) -> Collection[str]:
    """They come inside its own tarball, so neither a link nor a release reaches them."""
    named = manifest.get("bundleDependencies") or manifest.get("bundledDependencies")
    return table(manifest, "dependencies") if named is True else strings(named)


def _holding(folder: Path, name: str) -> Path | None:
    way = Path(folder, "node_modules", name)
    return way if (way / "package.json").is_file() else None


def files_in(tarball: Path | IO[bytes]) -> Iterator[tuple[PurePosixPath, bytes, int]]:
    with tarfile.open(tarball) if isinstance(tarball, Path) else tarfile.open(fileobj=tarball) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            if member.isfile() and ".." not in parts and (file := archive.extractfile(member)):
                yield PurePosixPath(*parts), file.read(), member.mode
