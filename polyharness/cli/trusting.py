"""Asking before someone else's code runs."""

from typing import TYPE_CHECKING

from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.output import say
from polyharness.handoff.trust import grant_trust, is_trusted
from polyharness.session.local import LocalSession

if TYPE_CHECKING:
    from polyharness.lifecycle.installing import ConsentQuestion


def session_to_run_in(reference: str | None, *, trust: bool = False, to: str | None = None) -> LocalSession:
    local = meant_session(reference, to=to)
    offer_trust(local, given=trust)
    return local


def offer_trust(local: LocalSession, *, given: bool = False) -> None:
    """Without a yes nothing changes, and the operations refuse by themselves."""
    if is_trusted(local):
        return
    if given:
        grant_trust(local)
    elif terminal.is_interactive():
        from polyharness.lifecycle.installing import obtain_trust

        obtain_trust(local, consents)


def ask_on_terminal(question: "ConsentQuestion") -> bool:
    return terminal.is_interactive() and consents(question)


def consents(question: "ConsentQuestion") -> bool:
    """Away from a terminal it is shown all the same, and the answer is no."""
    say(stderr=True)
    say(question.reason, stderr=True)
    for heading, items in question.lists.items():
        say((f"{heading}:", "bold"), *(f"\n  {item}" for item in items), stderr=True)
    return terminal.agrees(f"{question.verb}?")
