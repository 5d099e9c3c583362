"""What waits for the person: permissions, confirmations and questions."""

from dataclasses import dataclass

from polyharness.base.errors import PolyError, UsageError
from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, REJECT, Request
from polyharness.supervisor.turns import ChangeSignal, LiveTurn


@dataclass
class OpenRequest:
    request: Request
    turn: LiveTurn | None
    grant: str | None = None
    """What allowing it for the session would cover."""
    answer: str | None = None


class Requests:
    def __init__(self, changes: ChangeSignal) -> None:
        self._changes = changes
        self._open: dict[str, OpenRequest] = {}

    def waiting(self) -> list[Request]:
        return [entry.request for entry in self._open.values()]

    def blocking(self, turn: LiveTurn) -> Request | None:
        mine = (entry.request for entry in self._open.values() if entry.turn is turn)
        return next((request for request in mine if request.kind != "question"), None)

    def post(self, request: Request, turn: LiveTurn | None, grant: str | None = None) -> OpenRequest:
        entry = self._open[request.id] = OpenRequest(request, turn, grant)
        self._changes.announce()
        return entry

    async def ask(
        self, request: Request, turn: LiveTurn | None, *, grant: str | None = None, seconds: float | None = None
    ) -> str | None:
        """None if the time runs out, or the turn ends first."""
        entry = self.post(request, turn, grant)
        try:
            await self._changes.until(lambda: entry.answer or (turn and (turn.stop or turn.ended)), seconds)
        finally:
            self.close(entry)
        return entry.answer

    def find(self, id: str) -> OpenRequest:
        if id not in self._open:
            raise PolyError(f"No request {id} is waiting.", hint="`poly answer` lists those that are.")
        return self._open[id]

    def decide(self, entry: OpenRequest, choice: str) -> None:
        choices = (ALLOW, ALLOW_FOR_SESSION, REJECT) if entry.request.kind == "permission" else (ALLOW, REJECT)
        if choice not in choices:
            raise UsageError(f"{choice!r} does not answer that request.", hint=f"Say one of: {', '.join(choices)}.")
        alike = [other for other in self._open.values() if other.grant == entry.grant]
        for answered in alike if choice == ALLOW_FOR_SESSION else [entry]:
            answered.answer = choice
            self.close(answered)

    def close(self, entry: OpenRequest) -> None:
        self._open.pop(entry.request.id, None)
        self._changes.announce()
