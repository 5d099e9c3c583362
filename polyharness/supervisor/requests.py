"""What waits for the person: permissions, confirmations and questions."""

from collections.abc import Callable
from dataclasses import dataclass

from polyharness.base.errors import PolyError, UsageError
from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, REJECT, Request
from polyharness.supervisor.turns import ChangeSignal, LiveTurn


@dataclass
class OpenRequest:
    request: Request
    turn: LiveTurn | None
    take: Callable[[str], object] | None = None
    """Gets the answer before the request closes, and raises if it will not do."""
    is_moot: Callable[[], object] = lambda: False
    """Whether it no longer needs an answer, as when a new grant covers it."""
    answer: str | None = None


class Requests:
    def __init__(self, changes: ChangeSignal) -> None:
        self._changes = changes
        self._open: dict[str, OpenRequest] = {}

    def waiting(self) -> list[Request]:
        return [entry.request for entry in self._open.values()]

    def blocking(self, turn: LiveTurn) -> Request | None:
        mine = (entry.request for entry in self._open.values() if entry.turn is turn)
        return next((request for request in mine if request.holds_turn), None)

    def post(self, entry: OpenRequest) -> None:
        self._open[entry.request.id] = entry
        self._changes.announce()

    async def ask(self, entry: OpenRequest, *, seconds: float | None = None) -> str | None:
        """None if the time runs out, the turn ends, or it becomes moot first."""
        self.post(entry)
        turn = entry.turn
        try:
            await self._changes.until(
                lambda: entry.answer or entry.request.id not in self._open or (turn and (turn.stop or turn.ended)),
                seconds,
            )
        finally:
            self.close(entry)
        return entry.answer

    def drop_moot(self) -> None:
        for entry in [entry for entry in self._open.values() if entry.is_moot()]:
            self.close(entry)

    def find(self, id: str) -> OpenRequest:
        if id not in self._open:
            raise PolyError(f"No request {id} is waiting.", hint="`poly answer` lists the waiting requests.")
        return self._open[id]

    def decide(self, entry: OpenRequest, answer: str) -> None:
        request = entry.request
        choices = [ALLOW, *([ALLOW_FOR_SESSION] if request.covers else []), REJECT]
        has_reason = request.kind == "permission" and answer.startswith(f"{REJECT}:")
        if request.kind != "question" and answer not in choices and not has_reason:
            raise UsageError(f"{answer!r} does not answer that request.", hint=f"Say one of: {', '.join(choices)}.")
        if entry.take:
            entry.take(answer)
        entry.answer = answer
        self.close(entry)
        self.drop_moot()

    def close(self, entry: OpenRequest) -> None:
        self._open.pop(entry.request.id, None)
        self._changes.announce()
