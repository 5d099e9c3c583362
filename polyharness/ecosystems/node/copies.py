"""The installed copies of a package, found as Node finds them."""

import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.ecosystems.manifests import read_json
from polyharness.ecosystems.node.overrides import members, requirements

_REWRITTEN = ("package.json", ".gitignore", ".npmignore")


def installed_copies(root: Path) -> dict[str, list[Path]]:
    """By package name, every copy that the project, or anything that it depends on, would load."""
    own = {folder.resolve() for folder in members(root)}
    seen, waiting = set(own), sorted(own)
    copies: dict[str, list[Path]] = {}
    while waiting:
        user = waiting.pop()
        with suppress(PolyError):
            if user not in own:
                copies.setdefault(str(read_json(user / "package.json").get("name")), []).append(user)
            found = {folder for needed in requirements(user, dev=user in own) if (folder := _resolve(needed, user))}
            waiting += sorted(found - seen)
            seen |= found
    return copies


def holds(copy: Path, tarball: Path) -> bool:
    """Clients may rewrite package.json and drop ignore files as they install."""
    compared = ((copy / name, content) for name, content, _ in _files(tarball) if name.name not in _REWRITTEN)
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
    for name, content, mode in _files(tarball):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).unlink(missing_ok=True)
        (copy / name).write_bytes(content)
        (copy / name).chmod(0o755 if mode & 0o100 or content.startswith(b"#!") else 0o644)


def _resolve(name: str, user: Path) -> Path | None:
    candidates = (folder / "node_modules" / name for folder in (user, *user.parents))
    return next((folder.resolve() for folder in candidates if (folder / "package.json").is_file()), None)


def _files(tarball: Path) -> Iterator[tuple[PurePosixPath, bytes, int]]:
    with tarfile.open(tarball) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            if member.isfile() and ".." not in parts and (file := archive.extractfile(member)):
                yield PurePosixPath(*parts), file.read(), member.mode
