"""Review comments and their replies. A comment is a turn of the repo's agent, so the log needs nothing more."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyharness.review.lines import LONGEST_QUOTE, DiffLine
from polyharness.session.rewinds import undone_turns
from polyharness.session.state import Session

_PROMPT = re.compile(
    r"A review comment on (?P<path>[^\n]+?)(?:, (?P<side>the removed line|line) (?P<number>\d+):\n> (?P<quote>[^\n]*))?"
    r"\n\n(?P<text>.+)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Comment:
    repo: str
    path: str
    number: int | None
    """None for one on the whole file."""
    quote: str
    is_on_removed: bool
    author: str
    text: str
    agent: str
    state: str
    """`pending`, or how its turn ended."""
    reply: str
    is_outdated: bool = False
    """Its line is no longer in the diff."""


def comments_in(session: Session) -> list[Comment]:
    """Oldest first."""
    undone, found = undone_turns(session), []
    for id, turn in session.turns.items():
        asked, ended = turn.started, turn.ended
        if asked.repo and not asked.author.agent and id not in undone and (parts := _PROMPT.fullmatch(asked.prompt)):
            comment = Comment(
                repo=asked.repo,
                path=parts["path"],
                number=int(parts["number"][:9]) if parts["number"] else None,
                quote=parts["quote"] or "",
                is_on_removed=parts["side"] == "the removed line",
                author=str(asked.author),
                text=parts["text"],
                agent=asked.agent,
                state=ended.status if ended else "pending",
                reply=(ended.answer or ended.cause or "") if ended else "",
            )
            found.append(comment)
    return found


def on_lines(comments: Sequence[Comment], diff: Sequence[DiffLine]) -> dict[int, list[Comment]]:
    """By index in `diff`, or -1 for the whole file. One follows its line's text, or else stays near its number."""
    placed = defaultdict(list)
    for comment in comments:
        side = "-" if comment.is_on_removed else "+ "
        distances = {
            at: abs(line.number - comment.number)
            for at, line in enumerate(diff)
            if comment.number and line.number and line.sign in side
        }
        same = [at for at in distances if diff[at].text[:LONGEST_QUOTE] == comment.quote]
        index = min(same or distances, key=distances.__getitem__, default=-1)
        placed[index].append(replace(comment, is_outdated=bool(comment.number and not same)))
    return dict(placed)
