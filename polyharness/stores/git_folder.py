"""What a host does for a git store, for one that is only a folder: making it, and collecting its garbage."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from polyharness.base import progress
from polyharness.base.files import remove_tree
from polyharness.base.job import current_job
from polyharness.git import Git, GitError, is_bare
from polyharness.stores.interface import RefusedWriteError, Remains
from polyharness.stores.location import StorePath

_LONGEST_PUSH_SECONDS = 120


def create(place: StorePath) -> None:
    """In the formats that every git can read, since coworkers' gits open this folder themselves."""
    draft = place.path.with_name(f".{place.path.name}.{os.urandom(4).hex()}")
    try:
        git = Git(env={"GIT_DEFAULT_REF_FORMAT": "files"})
        git.run("init", "--quiet", "--bare", "--template=", "--object-format=sha1", draft)
        draft.rename(place.path)
    except (OSError, GitError) as error:
        if not place.has_content():  # Otherwise someone else made it at the same moment.
            cause = error.cause if isinstance(error, GitError) else error.strerror
            hint = f"Check that you can write in {place.path.parent}, or run `git init --bare` in the folder yourself."
            raise RefusedWriteError(f"Cannot make the store {place.path}: {cause}", hint=hint) from error
    finally:
        remove_tree(draft)
    place.note_seen()
    progress.notice(f"Made a new, empty store at {place.path}.")


def stamp_of_refs(folder: Path, prefix: str) -> str | None:
    """A hash of the files in which a bare repo keeps its refs. None if they are kept elsewhere, or are changing."""
    if not (folder / "objects").is_dir() or (folder / "commondir").exists():
        return None

    def fail(error: OSError) -> None:
        raise error

    digest, loose = hashlib.sha256(), folder / prefix
    try:
        walk = os.walk(loose, onerror=fail) if loose.exists() else ()
        paths = sorted(Path(place, name) for place, _, names in walk for name in names)
        # git packs a ref before it deletes the loose one, so in this order none can be missed.
        for path in (*paths, *filter(Path.exists, (folder / "packed-refs", folder / "reftable/tables.list"))):
            with path.open("rb") as file:
                digest.update(os.fsencode(path) + hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None
    return digest.hexdigest()


def collect_garbage(folder: Path) -> Remains:
    by_hand = f"until someone runs `git gc --prune=now` in {folder}"
    if not is_bare(folder):  # In someone's checkout, unreachable objects can be their only copy of something.
        return Remains(f"All of it, as unreachable objects, {by_hand}.", is_everything=True)
    try:
        moment = _once_pushes_have_ended(folder / "objects")
        Git.at(folder).run("-c", "gc.cruftPacks=false", "gc", "--quiet", f"--prune=@{moment} +0000")
    except (OSError, GitError) as error:
        cause = error.cause if isinstance(error, GitError) else error.strerror
        return Remains(f"All of it, as unreachable objects, {by_hand}. poly could not: {cause}", is_everything=True)
    return Remains("Backups of the store's folder.")


def remove_loose(folder: Path, id: str) -> None:
    with suppress(OSError):
        (folder / "objects" / id[:2] / id[2:]).unlink()


def _once_pushes_have_ended(objects: Path) -> int:
    """A time by the disk's own clock. A push's objects are unreachable until it ends, so none of them is that old."""
    with tempfile.TemporaryFile(dir=objects) as file:
        moment = int(os.fstat(file.fileno()).st_mtime)
    current_job().pause(1)
    under_way, deadline = _pushes(objects, moment), time.monotonic() + _LONGEST_PUSH_SECONDS
    while under_way & _pushes(objects, moment):
        if time.monotonic() > deadline:
            raise TimeoutError(0, "a push is under way")
        current_job().pause(0.2)
    return moment


def _pushes(objects: Path, moment: int) -> set[Path]:
    """git receives each into a folder of its own. One that has long been still was killed."""
    found = set()
    for folder in objects.glob("*incoming-*"):
        with suppress(FileNotFoundError):
            if max(path.stat().st_mtime for path in (folder, *folder.rglob("*"))) > moment - _LONGEST_PUSH_SECONDS:
                found.add(folder)
    return found
