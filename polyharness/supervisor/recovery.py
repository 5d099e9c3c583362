"""Clearing up after a supervisor that was killed."""

from polyharness.agents.processes import end_processes, session_mark
from polyharness.base.files import BusyError
from polyharness.session.events import Author
from polyharness.session.events.turns import TurnEnded
from polyharness.session.local import LocalSession
from polyharness.supervisor.address import SupervisorAddress, supervisor_lock

_CAUSE = "The supervisor died during this turn. What the agent had done is kept; ask again to go on."


def recover(local: LocalSession) -> int:
    """Does nothing while a supervisor runs. Counts the processes that were left behind."""
    try:
        with supervisor_lock(local, seconds=0):
            return clear_up(local)
    except BusyError:
        return 0


def clear_up(local: LocalSession) -> int:
    """For the holder of the supervisor's lock."""
    left_behind = end_processes(session_mark(local))
    for turn in local.state().turns.values():
        started = turn.started
        if turn.ended is None and started.supervised and started.writer == local.writer:
            ended = TurnEnded(
                turn=started.turn,
                repo=started.repo,
                agent=started.agent,
                status="failed",
                failure="interrupted",
                cause=_CAUSE,
            )
            local.record(ended, author=Author(person=started.author.person, agent=started.agent, repo=started.repo))
    if stale := SupervisorAddress.of(local):
        stale.release(local)
    return left_behind
