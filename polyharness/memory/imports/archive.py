"""The stored form of imported documents: JSON Lines, a header and then one document to a line."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, write_atomically
from polyharness.base.home import Cached, Home
from polyharness.memory.document import Document, derived_id
from polyharness.session.log import Log

FORMAT = 1


@dataclass(frozen=True)
class Archive:
    """What was imported from one source. It is the only copy once an agent has deleted its own history."""

    path: Path

    @classmethod
    def of(cls, home: Home, source: str) -> Self:
        label = re.sub(r"[^a-z]+", "-", source.partition(":")[0])
        return cls(imports_folder(home) / f"{label}-{derived_id(source)}.jsonl")

    def held(self, home: Home) -> AbstractContextManager[None]:
        """Whoever rewrites or deletes it holds this."""
        return locked(home.cached(Cached.MEMORY) / f"{self.path.stem}.lock")

    def stamp(self) -> str:
        status = self.path.stat()
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"

    def source(self) -> str:
        with self.path.open("rb") as file:
            return self._read_header(file.readline())

    def lines(self) -> Iterator[tuple[Document, bytes]]:
        """Each document, and the line that it came from."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            self._read_header(file.readline())
            for number, line in enumerate(file, start=2):
                try:
                    yield Document.model_validate_json(line), line.rstrip()
                except ValueError as error:
                    raise self._damaged(number) from error

    def write(self, source: str, lines: Iterable[bytes]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(self.path, encode(source, lines))

    def _read_header(self, line: bytes) -> str:
        try:
            header = json.loads(line)
            if header["format"] > FORMAT:
                raise PolyError(f"A newer poly wrote {self.path}.", hint="Upgrade poly to read it.")
            return str(header["source"])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged(1) from error

    def _damaged(self, line: int) -> PolyError:
        return PolyError(
            f"{self.path} is damaged at line {line}.", hint="Delete that line, or delete the file and import again."
        )


def imports_folder(home: Home) -> Path:
    return home.data / "imports"


def conversation_log(home: Home, id: str) -> Log:
    """An imported conversation in full. It stays on this machine even when its document is shared."""
    return Log(imports_folder(home) / "conversations" / id)


def archives_in(folder: Path) -> list[Archive]:
    return [Archive(path) for path in sorted(folder.glob("[!.]*.jsonl"))]


def encode(source: str, lines: Iterable[bytes]) -> bytes:
    return b"\n".join((json.dumps({"format": FORMAT, "source": source}).encode(), *lines, b""))


def as_line(document: Document) -> bytes:
    return document.model_dump_json(exclude_defaults=True).encode()
