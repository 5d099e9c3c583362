"""A session or workspace under construction. Nobody sees it until it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from polyharness.base.files import remove_tree


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, to be renamed once it is whole. Otherwise it is removed."""
    parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    for abandoned in abandoned_drafts(parent):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = parent / _draft_name()
    draft.mkdir()
    try:
        yield draft
    finally:
        remove_tree(draft)


def discard(path: Path) -> None:
    """It is moved aside first, so that an interruption cannot leave half of it under its name."""
    with suppress(FileNotFoundError):
        remove_tree(path.rename(path.with_name(_draft_name())))


def abandoned_drafts(parent: Path) -> Iterator[Path]:
    """Those of processes that were killed."""
    for draft in parent.glob(".draft-*-*"):
        try:
            os.kill(int(draft.name.split("-")[1]), 0)
        except ProcessLookupError:
            yield draft
        except (PermissionError, ValueError):
            continue


def _draft_name() -> str:
    return f".draft-{os.getpid()}-{os.urandom(4).hex()}"
