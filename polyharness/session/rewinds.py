"""What the log says about rewinds."""

from polyharness.session.events.rewind import RewindStarted, Rewound
from polyharness.session.state import Session


def undone_turns(session: Session) -> set[str]:
    """They stay in the log, but their work is not in the checkouts."""
    return set(latest.undone) if (latest := session.latest(Rewound)) else set()


def unfinished_rewinds(session: Session, writer: str) -> list[RewindStarted]:
    """Those that were cut short since this machine last finished one, oldest first."""
    found: list[RewindStarted] = []
    for event in session.events:
        if event.writer == writer and isinstance(event, RewindStarted | Rewound):
            found = [*found, event] if isinstance(event, RewindStarted) else []
    return found
