"""Files that stay with a session."""

from dataclasses import dataclass
from datetime import datetime

from polyharness.session.events.handoff import FileAttached
from polyharness.session.state import Session


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    author: str
    time: datetime

    @classmethod
    def of(cls, event: FileAttached) -> "Attachment":
        return cls(event.name, event.size, str(event.author), event.at)


def attached(session: Session) -> dict[str, FileAttached]:
    return {event.name: event for event in session.every(FileAttached)}


def attachments(session: Session) -> list[Attachment]:
    return [Attachment.of(event) for event in attached(session).values()]
