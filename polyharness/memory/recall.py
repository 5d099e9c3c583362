"""The index of this machine, always up to date when it is read."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from polyharness.base import progress
from polyharness.base.home import Cached, Home
from polyharness.base.text import plural
from polyharness.memory.embedding import Model
from polyharness.memory.index.database import use_index
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.index.writer import IndexWriter
from polyharness.memory.refresh import refresh

Result = TypeVar("Result")

_EMBEDDED_PER_SEARCH = 500


def index_file(home: Home) -> Path:
    return home.cached(Cached.MEMORY) / "search.sqlite"


def recall(
    home: Home, read: Callable[[IndexReader], Result], *, model: Model | None = None, embed_all: bool = False
) -> Result:
    """With a `model`, documents that have no vectors get them: all, or as many as a search can wait for."""

    def update(index: IndexWriter) -> None:
        refresh(index, home)
        if model and (left := index.embed(model, most=None if embed_all else _EMBEDDED_PER_SEARCH)):
            progress.notice(f"{plural(left, 'document')} can so far be found by keywords only. `poly sync` mends that.")

    return use_index(index_file(home), update, read)


def erase(home: Home) -> None:
    """Take whatever has left the files out of the index too, leaving none of its words on disk."""

    def update(index: IndexWriter) -> None:
        refresh(index, home)
        index.scrub()

    if index_file(home).exists():
        use_index(index_file(home), update, lambda index: None)
