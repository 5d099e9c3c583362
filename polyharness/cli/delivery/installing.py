"""Installing new checkouts' dependencies, which runs their code."""

from collections.abc import Sequence

from polyharness.cli import terminal
from polyharness.cli.delivery.setup import show_setup_problems
from polyharness.cli.output import say
from polyharness.cli.trusting import offer_trust
from polyharness.handoff.trust import is_trusted
from polyharness.linking.api import set_up
from polyharness.session.local import LocalSession, short_id


def install(local: LocalSession, repos: Sequence[str], *, foreign: Sequence[str]) -> None:
    """Unless the person trusts the `foreign` repos nothing is installed: linking one builds it too."""
    offer_trust(local)
    if not is_trusted(local):
        later = f"To agree, run `poly resume {short_id(local.id)} --trust`."
        say(("note: ", "yellow"), f"Nothing was installed: the session holds someone else's code. {later}", stderr=True)
        return
    strangers = f"{', '.join(foreign)}, which {'is' if len(foreign) == 1 else 'are'} outside your indexed sources"
    if foreign and not terminal.agrees(f"Installing runs code from {strangers}. Go ahead?"):
        later = f"If you trust that code, run `poly setup -s {short_id(local.id)}`."
        say(("note: ", "yellow"), f"Nothing was installed: that would run code from {strangers}. {later}", stderr=True)
        return
    with terminal.progress() as progress:
        result = set_up(local, repos, progress=progress)
    show_setup_problems(result)
