"""What a person should know as a session begins."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from polyharness.base.errors import PolyError
from polyharness.handoff.references import references
from polyharness.linking.drift import find_drift
from polyharness.session.local import LocalSession

if TYPE_CHECKING:
    from polyharness.memory.search import Hit


@dataclass
class OpeningAdvice:
    warnings: list[str] = field(default_factory=list)
    related: list["Hit"] = field(default_factory=list)


def advise(local: LocalSession) -> OpeningAdvice:
    """The session stands whether or not this works, so a fault only means less advice."""
    advice, session = OpeningAdvice(), local.state()
    with suppress(PolyError):
        advice.warnings += [drift.describe() for drift in find_drift(local)]
    if advice.warnings:
        advice.warnings.append(
            "Linked tests may therefore fail before you change anything. `poly verify` reports such failures "
            "separately."
        )
    if session.intent:
        from polyharness.memory.search import related_sessions

        known = {reference.id for reference in references(session)}
        with suppress(PolyError):
            hits = related_sessions(local.home, session.intent, list(session.repos), other_than=local.id, limit=3)
            advice.related += [hit for hit in hits if hit.id not in known]
    return advice
