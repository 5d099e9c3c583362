"""`poly affected PKG`, apart from its options, so that the plain question needs no parser."""

from polyharness.base.home import Home
from polyharness.cli import terminal
from polyharness.cli.graph.affected_text import show_affected
from polyharness.cli.output import emit
from polyharness.repos.questions import affected


def answer(query: str, *, as_json: bool, ecosystem: str | None = None, direct: bool = False) -> None:
    with terminal.progress():
        found = affected(Home.from_environment(), query, ecosystem=ecosystem, direct=direct)
    emit(found, as_json, show_affected)
