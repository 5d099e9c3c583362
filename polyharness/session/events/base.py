"""What all events share: the envelope, and the types that make a field safe to store and to trust."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, SerializationInfo

FORMAT = 1


def _redacted(text: str, info: SerializationInfo) -> str:
    text = text.encode(errors="replace").decode()  # A lone surrogate cannot be written as UTF-8.
    redact: Callable[[str], str] | None = info.context
    return redact(text) if redact else text


Text = Annotated[str, PlainSerializer(_redacted)]
"""Free text from a person, an agent or a tool. It is redacted on its way into the log; a plain `str` is not."""

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{8,32}$")]
Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
FolderName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]
"""One path component that is not hidden, and that no program would read as an option."""
BranchName = Annotated[str, Field(pattern=r"^[^-\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$")]


class Record(BaseModel):
    """An event or a part of one. Unknown fields are kept, so that mixed versions can share a store."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Author(Record):
    """A person, or an agent that works for them. An agent with no repo is the lead."""

    person: str
    agent: str | None = None
    repo: str | None = None

    def __str__(self) -> str:
        if self.agent is None:
            return self.person.partition(" <")[0]
        return f"{self.agent} in {self.repo}" if self.repo else f"{self.agent} (lead)"


_TYPES: dict[str, type["Event"]] = {}


class Event(Record):
    """The log fills in the envelope. An event of a kind that this version does not know stays a bare `Event`."""

    kind: str
    v: int = FORMAT
    writer: str = ""
    seq: int = 0
    time: int = Field(default=0, ge=0, lt=2**57)
    """Microseconds since 1970, raised where needed to follow every event that the writer had seen."""
    clock: int | None = Field(default=None, ge=0, lt=2**57, exclude_if=lambda clock: clock is None)
    """What the writer's own clock said, where `time` had to be raised far above that."""
    author: Author = Field(default_factory=lambda: Author(person=""))

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        kind = cls.__dict__["__pydantic_fields__"]["kind"].default
        if isinstance(kind, str) and _TYPES.setdefault(kind, cls) is not cls:
            raise TypeError(f"two event types have the kind {kind!r}")

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp((self.clock or self.time) / 1e6, UTC)

    @property
    def order(self) -> tuple[int, str, int]:
        """Sorts the events of all writers the same way on every machine."""
        return self.time, self.writer, self.seq

    def describe(self) -> str:
        """What happened, for `poly log`."""
        return self.kind.replace("_", " ")


class NewerFormatError(ValueError):
    pass


def parse_event(line: bytes) -> Event:
    """Raises ValueError for a line that is not an event."""
    try:
        fields = json.loads(line)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("v"), int) or not isinstance(fields.get("kind"), str):
        raise ValueError("not an event")
    if fields["v"] > FORMAT:
        raise NewerFormatError(f"format {fields['v']}")
    return _TYPES.get(fields["kind"], Event).model_validate(fields)
