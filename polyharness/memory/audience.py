"""Who may see a document. The person sees all; a session's agents see what that session's own readers could."""

from polyharness.session.local import LocalSession
from polyharness.session.state import Session

PRIVATE = "private"
"""Imports that were not shared."""
LOCAL = "local"
"""Sessions and lessons that belong to no store."""


def audience_of(local: LocalSession, session: Session) -> str:
    return LOCAL
