"""Asking whether repos that are new to a store may go there."""

from polyharness.cli import terminal
from polyharness.cli.output import say
from polyharness.stores.admission import Ask, SharingRequest


def asking(*, yes: bool, lasting: bool = False) -> Ask:
    """Away from a terminal, running the command is the answer. It is still said who will be able to read the work."""

    def ask(request: SharingRequest) -> None:
        terminal.make_room()
        say(request.describe(lasting=lasting), stderr=True)
        terminal.confirm("Go ahead?", given=yes or not terminal.is_interactive())

    return ask
