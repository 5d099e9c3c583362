"""Every type of event. Importing a module here registers its types, so all of them are imported at once."""

from polyharness.session.events import (
    delivery,
    handoff,
    landing,
    memory,
    review,
    rewind,
    rollout,
    trace,
    turns,
    verification,
    work,
)
from polyharness.session.events.base import FORMAT, Author, Event, Text, parse_event

__all__ = [
    "FORMAT",
    "Author",
    "Event",
    "Text",
    "delivery",
    "handoff",
    "landing",
    "memory",
    "parse_event",
    "review",
    "rewind",
    "rollout",
    "trace",
    "turns",
    "verification",
    "work",
]
