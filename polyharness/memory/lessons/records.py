"""The stored form of lessons: records that never change, so that any two copies merge by taking both."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from polyharness.base import progress
from polyharness.base.files import write_atomically
from polyharness.base.home import Home
from polyharness.session.events.base import Author, Id, Record, Text

Sentence = Annotated[Text, Field(max_length=4000)]
LONGEST_FIELD = 600

_SETTLED_NANOSECONDS = 2 * 10**9


class Finding(Record):
    """What a lesson says. No field of it is ever run, or read as a setting."""

    text: Sentence
    when: Sentence | None = None
    error: Sentence | None = None
    """The line of a log that calls for it."""
    evidence: Sentence | None = None
    repos: list[Sentence] = Field(default_factory=list, max_length=100)
    """If any are named, it holds only in those."""
    package: Sentence | None = None
    version: Sentence | None = None
    """Of the package: a version, its first numbers, or a range."""


class LessonRecord(Record):
    format: Literal[1]
    id: Id
    lesson: Id
    """The id of the record that added the lesson."""
    kind: str
    """added, corrected, confirmed, retired or forgotten. Other kinds are kept and passed over."""
    time: int = Field(ge=0, lt=2**57)
    """Microseconds since 1970, raised where needed to follow the lesson's earlier records."""
    author: Author
    session: Id | None = None
    finding: Finding | None = None
    about: Id | None = None
    """The record whose finding is confirmed, corrected or retired."""
    reason: Sentence | None = None

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(self.time / 1e6, UTC)


@dataclass(frozen=True)
class LessonFolder:
    """The records of one audience: a store, or this machine alone."""

    folder: Path

    @classmethod
    def of(cls, home: Home, audience: str) -> Self:
        return cls(home.data / "lessons" / audience)

    def ids(self) -> set[str]:
        return {path.stem for path in self.folder.glob("[0-9a-f]*.json")}

    def stamp(self) -> str:
        """Records never change, so the folder's time tells all, once it is too old for a later write to share it."""
        try:
            changed = self.folder.stat().st_mtime_ns
        except FileNotFoundError:
            return ""
        return str(changed) if time.time_ns() - changed > _SETTLED_NANOSECONDS else " ".join(sorted(self.ids()))

    def records(self) -> Iterator[LessonRecord]:
        for id in sorted(self.ids()):
            try:
                yield LessonRecord.model_validate_json(self.path(id).read_bytes())
            except ValueError:
                progress.notice(f"{self.path(id)} is damaged, or from a newer poly. It was skipped.")

    def add(self, record: LessonRecord) -> None:
        write_atomically(self.path(record.id), record.model_dump_json(exclude_none=True))

    def erase_forgotten(self) -> set[str]:
        """Of a forgotten lesson, only the record that says so stays. Returns the ids of the others."""
        records = list(self.records())
        forgotten = {record.lesson for record in records if record.kind == "forgotten"}
        erased = {record.id for record in records if record.lesson in forgotten and record.kind != "forgotten"}
        for id in erased:
            self.path(id).unlink(missing_ok=True)
        return erased

    def path(self, id: str) -> Path:
        return self.folder / f"{id}.json"
