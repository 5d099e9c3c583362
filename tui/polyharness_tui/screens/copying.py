"""What there is to copy from a conversation and its session."""

import re
from collections.abc import Iterator, Sequence

from polyharness.session.events import Event
from polyharness.session.events.trace import AgentSaid
from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session

_CODE = re.compile(r"(?ms)^ *(`{3,})[^\n]*\n(.*?)\n *\1 *$")
_LINK = re.compile(r"https?://[^\s<>()\[\]`\"']*[^\s<>()\[\]`\"'.,;:!?*]")


def things_to_copy(session: Session, repo: str | None, entries: Sequence[Event]) -> Iterator[tuple[str, str]]:
    """Each with what it is."""
    turns = [turn for turn in session.turns.values() if turn.started.repo == repo]
    running = turns[-1].started.turn if turns and not turns[-1].ended else None
    so_far = "".join(entry.text for entry in entries if isinstance(entry, AgentSaid) and entry.turn == running)
    answers = (turn.ended.answer for turn in reversed(turns) if turn.ended)
    if answer := so_far.strip() or next(filter(None, answers), ""):
        yield "Last answer", answer
        yield from (("Code", block[2]) for block in _CODE.finditer(answer))
        yield from (("Link", link) for link in dict.fromkeys(_LINK.findall(answer)))
    links = {pull.repo: pull.url for pull in deliveries(session) if pull.url}
    yield from ((f"PR of {name}", link) for name, link in links.items())
    if len(links) > 1:
        yield "All PRs", "\n".join(links.values())
