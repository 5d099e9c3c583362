"""All that the graph needs of a repo: its paths, and the bytes behind them."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Blob(NamedTuple):
    id: str
    """Differs whenever the content does."""
    size: int


class Tree(Protocol):
    @property
    def blobs(self) -> Mapping[str, Blob]:
        """Regular files, by relative path with `/`."""

    @property
    def submodules(self) -> Mapping[str, str]:
        """The commit that each submodule's path is pinned to."""

    def read(self, path: str) -> bytes: ...


class MemoryTree:
    """A tree given as text or bytes by path."""

    def __init__(self, files: Mapping[str, str | bytes], submodules: Mapping[str, str] | None = None) -> None:
        self._contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        self.blobs = {path: Blob(hashlib.sha256(data).hexdigest(), len(data)) for path, data in self._contents.items()}
        self.submodules = submodules or {}

    def read(self, path: str) -> bytes:
        return self._contents[path]
