"""The moments that a session can go back to: before each turn and each rewind on this machine."""

from dataclasses import dataclass
from datetime import datetime

from polyharness.base.errors import PolyError, UsageError
from polyharness.handoff.restore_points import RestorePoint, read_point
from polyharness.session.events.handoff import CheckpointTaken
from polyharness.session.events.rewind import RewindStarted, Rewound
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.events.turns import TurnStarted
from polyharness.session.local import LocalSession, short_id
from polyharness.session.prompts import as_typed
from polyharness.session.rewinds import undone_turns, unfinished_rewinds
from polyharness.session.state import Session

_SHORTEST_ID = 4


@dataclass(frozen=True)
class Moment:
    id: str
    kind: str
    """`turn` or `rewind`."""
    time: datetime
    author: str
    by_person: bool
    repo: str | None
    """Whose agent took the turn. None for the lead, and for a rewind."""
    prompt: str
    """For a rewind, what it did."""
    undone: bool = False


def list_moments(local: LocalSession, session: Session | None = None) -> list[Moment]:
    """Oldest first."""
    session = session or local.state()
    if session.latest(RolloutStarted):
        raise PolyError(
            "A rollout cannot be rewound.", hint="`poly rollout --retry` starts a repo again from its base."
        )
    undone, writer = undone_turns(session), local.writer
    outcomes = {event.rewind: event.describe() for event in session.every(Rewound)}
    found = []
    for event in session.events:
        if isinstance(event, TurnStarted) and event.writer == writer:
            who = (str(event.author), event.author.agent is None, event.repo)
            found.append(Moment(event.turn, "turn", event.at, *who, as_typed(event.prompt), event.turn in undone))
        elif isinstance(event, RewindStarted) and event.writer == writer:
            what = outcomes.get(event.rewind, "began a rewind that was interrupted")
            found.append(Moment(event.rewind, "rewind", event.at, str(event.author), True, None, what))
    return found


def find_moment(local: LocalSession, session: Session, text: str) -> Moment:
    """By the start of its id, or `last` for the latest prompt of a person's that is not undone."""
    moments = list_moments(local, session)
    if text == "last":
        found = [one for one in moments if one.kind == "turn" and one.by_person and not one.undone][-1:]
    else:
        found = [one for one in moments if len(text) >= _SHORTEST_ID and one.id.startswith(text.lower())]
    if len(found) == 1:
        return found[0]
    theirs = [turn.started for id, turn in session.turns.items() if len(text) >= _SHORTEST_ID and id.startswith(text)]
    if theirs and not found:
        raise PolyError(
            f"That turn ran on the machine of {theirs[0].author.person}, and only that machine has the state before "
            "it.",
            hint=f"`poly resume {short_id(local.id)} --checkpoints` lists what was shared, and `--at` opens one.",
        )
    fault = (
        "There is no turn to undo." if text == "last" else f"{text} does not match exactly one turn of this session."
    )
    raise UsageError(fault, hint="`poly rewind` lists the turns, with their ids.")


def last_rewind(local: LocalSession, session: Session) -> Moment:
    """What an undo goes back to. Attempts that were cut short count as one with the attempt that followed them."""
    starts = [event for event in session.every(RewindStarted) if event.writer == local.writer]
    if not starts:
        raise PolyError("No rewind was made on this machine.", hint="`poly rewind` lists the turns to go back to.")
    finished = {event.rewind for event in session.every(Rewound)}
    first = starts.pop()
    while starts and starts[-1].rewind not in finished:
        first = starts.pop()
    return find_moment(local, session, first.rewind)


def cut_short(local: LocalSession, session: Session) -> str | None:
    """What to do about a rewind that did not finish."""
    if not (unfinished := unfinished_rewinds(session, local.writer)):
        return None
    if unfinished[-1].to == unfinished[-1].rewind:
        return "Discarding a file was interrupted. `poly rewind --undo` restores it."
    again = f"poly rewind {short_id(unfinished[-1].to)}"
    return f"A rewind was interrupted. `{again}` finishes it, and `poly rewind --undo` undoes it."


def point_before(local: LocalSession, session: Session, moment: Moment) -> tuple[RestorePoint, bool]:
    """Also whether it was taken at that very moment. An agent's own UI, or an earlier poly, left only checkpoints."""
    if point := read_point(local, moment.id):
        return point, True
    if moment.id not in session.turns:
        raise PolyError("The state before that rewind is no longer on this machine.", hint="Go back to a turn instead.")
    started = session.turns[moment.id].started
    earlier = [
        one for one in session.every(CheckpointTaken) if one.writer == started.writer and one.time < started.time
    ]
    return RestorePoint(time=started.time, snapshots=earlier[-1].snapshots if earlier else {}), False
