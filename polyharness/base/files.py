"""Changes to files that a crash or a second process cannot leave half done."""

import fcntl
import json
import math
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from polyharness.base import activity, progress
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job

_NOTICEABLE_SECONDS = 2

Saved = TypeVar("Saved")


class BusyError(PolyError):
    pass


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` so that a reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_saved(path: Path, parse: Callable[[Any], Saved], *, hint: str, format: int = 1) -> Saved | None:
    """A JSON object that poly wrote and cannot make again. None if there is none; `hint` is for a damaged one."""
    try:
        fields = json.loads(path.read_bytes())
        if fields.get("format", format) > format:
            raise PolyError(f"{path} was written by a newer poly.", hint="Upgrade poly.")
        return parse(fields)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        place = f": {error}" if isinstance(error, json.JSONDecodeError) else ""
        raise PolyError(f"{path} is damaged{place}.", hint=hint) from error


@contextmanager
def appending(log: Path) -> Iterator[TextIO]:
    """A log that only its owner can read, since redaction may miss something."""
    is_ours = not log.is_char_device()  # The modes of /dev/null and /dev are the whole machine's.
    if is_ours:
        log.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        log.parent.chmod(0o700)
    with open(log, "a", 1, "utf-8", "replace", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        if is_ours:
            os.fchmod(file.fileno(), 0o600)
        yield file


@contextmanager
def locked(lock_file: Path, *, shared: bool = False, seconds: float = math.inf, quiet: bool = False) -> Iterator[None]:
    """Exclude other processes and threads, or if `shared` only those that do not share.

    The system frees the lock when its holder dies. Raises BusyError after waiting for `seconds`.
    A long wait is shown, unless it is `quiet`: that is for a lock at which one command's own workers take turns.
    """
    started, told = time.monotonic(), False
    while (descriptor := _try_lock(lock_file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)) is None:
        if (waited := time.monotonic() - started) >= seconds:
            raise BusyError("Another poly command is using it.", hint="Wait for it to finish, and try again.")
        if waited > _NOTICEABLE_SECONDS and not told:
            told = True
            activity.log(f"waiting for {lock_file}")
            if not quiet:
                progress.step("Waiting for another poly command that is using the same files")
        current_job().pause(min(0.002 + waited / 20, 0.1))
    try:
        yield
    finally:
        os.close(descriptor)


def _try_lock(lock_file: Path, mode: int) -> int | None:
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o644)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        # Its last holder may have deleted the file, and a lock on that one would exclude nobody.
        if os.path.samestat(os.fstat(descriptor), lock_file.stat()):
            return os.dup(descriptor)
    except (BlockingIOError, FileNotFoundError):
        pass
    finally:
        os.close(descriptor)
    return None


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Where to make a folder that takes the place of `folder` if the block succeeds."""
    draft = folder.with_suffix(".draft")
    remove_tree(draft)
    try:
        yield draft
        remove_tree(folder)
        draft.rename(folder)
    finally:
        remove_tree(draft)


def remove_tree(path: Path) -> None:
    """Delete a file or a folder, read-only parts included. A link is removed, never followed."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        try:
            shutil.rmtree(path)
        except PermissionError:
            _make_folders_writable(path)
            shutil.rmtree(path)


def _make_folders_writable(root: Path) -> None:
    root.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(root):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(stat.S_IRWXU)
