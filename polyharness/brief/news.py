"""What an agent that has had its brief is told at a later turn."""

import re

from polyharness.base.text import listed, shorten
from polyharness.session.events import Event
from polyharness.session.events.rewind import Rewound
from polyharness.session.events.turns import TurnEnded
from polyharness.session.prompts import as_typed, is_command
from polyharness.session.rewinds import undone_turns
from polyharness.session.state import Session, Turn

_ACKNOWLEDGEMENT = re.compile(r"\W*(ok(ay)?|sure|got it|understood|noted|will do)\W*", re.IGNORECASE)
_TASKS_NAMED = 5


def says_something(turn: Turn) -> bool:
    """To the other agents."""
    is_empty = turn.ended and turn.ended.status == "done" and _ACKNOWLEDGEMENT.fullmatch(turn.ended.answer)
    return not (is_empty or is_command(turn.started.prompt))


def is_news(session: Session, event: Event) -> bool:
    if not isinstance(event, TurnEnded) or event.turn not in session.turns:
        return True
    return says_something(session.turns[event.turn]) and event.turn not in undone_turns(session)


def rewind_notice(session: Session, repo: str | None, *, seen: int) -> str:
    """The agent still remembers what was undone. `seen` is the time of the last event that it was told about."""
    rewinds = session.every(Rewound)
    if not (unseen := [one for one in rewinds if one.time > seen]):
        return ""
    known, undone = (
        next((set(one.undone) for one in reversed(rewinds) if one.time <= seen), set()),
        undone_turns(session),
    )
    lines = ["# The files have been rewound", *(f"- {one.author} {one.describe()}." for one in unseen[-_TASKS_NAMED:])]
    for turns, fate in ((undone - known, "was undone"), (known - undone, "was restored")):
        own = [one.started for id, one in session.turns.items() if id in turns and one.started.repo == repo]
        if tasks := [f'"{shorten(as_typed(one.prompt), 100)}"' for one in own]:
            lines.append(f"- The work of your turns {listed(tasks, _TASKS_NAMED)} {fate}.")
    if left := unseen[-1].left:
        lines.append(f"- {listed(left)} could not be rewound.")
    lines.append("Read a file again before you rely on it or edit it. Do not redo any work unless you are asked to.")
    return "\n".join(lines)
