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


def attached(session: Session) -> dict[str, FileAttached]:
    return {event.name: event for event in session.every(FileAttached)}


def attachments(session: Session) -> list[Attachment]:
    return [Attachment(one.name, one.size, str(one.author), one.at) for one in attached(session).values()]
