"""Keeping up with a session from its files. This starts no supervisor, and sees what any process writes."""

import threading
from contextlib import suppress
from queue import SimpleQueue

from polyharness.agents.records import read_records, take_notices
from polyharness.base.errors import PolyError
from polyharness.session.local import LocalSession
from polyharness.session.state import fold
from polyharness.session.tail import Tail
from polyharness.supervisor.address import SupervisorAddress
from polyharness.supervisor.client import Supervisor
from polyharness.supervisor.protocol import Notice, Status
from polyharness.supervisor.states import lead_first, open_questions, resting_states, resting_vitals


class Watcher:
    """Its public fields are as of the last `catch_up`. Each is replaced when it changes, never altered."""

    def __init__(self, local: LocalSession) -> None:
        self._local, log = local, local.log
        self._tail = Tail(lambda: [log.state_stream(writer) for writer in log.writers()])
        self._notices: SimpleQueue[str] = SimpleQueue()
        self._listener: threading.Thread | None = None
        self._is_closed, self._complaint = False, ""
        self.session, self.records = local.state(), read_records(local)
        self._resting = self._status_from_log()
        self.status = self._status()
        for notice in take_notices(local):
            self._notices.put(notice)

    def catch_up(self) -> list[str]:
        """Returns the supervisor's notices since the last call."""
        if (records := read_records(self._local)) != self.records:
            self.records = records
            self._resting = self._status_from_log()
        if fresh := self._tail.read():
            by_order = {event.order: event for event in (*self.session.events, *fresh)}
            self.session = fold(by_order[order] for order in sorted(by_order))
            self._resting = self._status_from_log()
        if (status := self._status()) != self.status:
            self.status = status
        if status.jobs and not (self._listener and self._listener.is_alive()):
            self._listener = threading.Thread(target=self._hear_notices, daemon=True)
            self._listener.start()
        return [self._notices.get() for _ in range(self._notices.qsize())]

    def close(self) -> None:
        self._is_closed = True

    def _status(self) -> Status:
        """The log can be read even while the supervisor cannot be asked, as after an upgrade."""
        try:
            status = Supervisor(self._local).status() if SupervisorAddress.of(self._local) else self._resting
        except PolyError as error:
            if self._complaint != (complaint := f"{error.message} {error.hint or ''}".strip()):
                self._notices.put(complaint)
            self._complaint = complaint
            return self._resting
        self._complaint = ""
        return status

    def _status_from_log(self) -> Status:
        states, vitals = resting_states(self.session, self._local.writer), resting_vitals(self.records)
        return Status(lead_first(states), open_questions(self.session), vitals=vitals)

    def _hear_notices(self) -> None:
        """Listening ends with the work, since a supervisor with a client never exits."""
        with suppress(PolyError, OSError), Supervisor(self._local).watch() as updates:
            for update in updates:
                if isinstance(update, Notice):
                    self._notices.put(update.text)
                if self._is_closed or (isinstance(update, Status) and not update.jobs):
                    return
