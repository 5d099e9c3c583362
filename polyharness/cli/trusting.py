"""Asking before someone else's code runs."""

from polyharness.base.home import Home
from polyharness.cli import terminal
from polyharness.cli.output import say
from polyharness.handoff.trust import Concerns, concerns, grant_trust, is_trusted
from polyharness.session.local import LocalSession
from polyharness.session.lookup import find_session


def session_to_run_in(reference: str | None, *, trust: bool = False) -> LocalSession:
    local = find_session(Home.from_environment(), reference)
    offer_trust(local, given=trust)
    return local


def offer_trust(local: LocalSession, *, given: bool = False) -> None:
    """Without a yes nothing changes, and the operations refuse by themselves."""
    if is_trusted(local):
        return
    if given or (terminal.is_interactive() and (found := concerns(local)) and agrees_to_run(found)):
        grant_trust(local)


def agrees_to_run(found: Concerns) -> bool:
    say(stderr=True)
    say(f"Installing, testing or an agent will run code from {', '.join(found.authors) or 'others'}.", stderr=True)
    for heading, items in (
        ("Remotes that you have not indexed", found.unknown_remotes),
        ("Changed manifests and build files", found.manifests),
        ("Agent settings", found.agent_settings),
        ("Secret variables that your pass_env gives it", found.secrets),
    ):
        if items:
            say((f"{heading}:", "bold"), *(f"\n  {item}" for item in items), stderr=True)
    return terminal.agrees("Run it?")
