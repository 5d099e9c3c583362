"""A session or workspace under construction. Nobody sees it until it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polyharness.files import remove_tree


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, to be renamed once it is whole. Otherwise it is removed."""
    parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    _sweep(parent)
    draft = parent / f".draft-{os.getpid()}-{os.urandom(4).hex()}"
    draft.mkdir()
    try:
        yield draft
    finally:
        remove_tree(draft)


def _sweep(parent: Path) -> None:
    """Remove the drafts of processes that were killed."""
    for draft in parent.glob(".draft-*-*"):
        try:
            os.kill(int(draft.name.split("-")[1]), 0)
        except ProcessLookupError:
            shutil.rmtree(draft, ignore_errors=True)
        except (PermissionError, ValueError):
            continue
