"""Putting the session's requests to a person who sits in the lead's own UI, by MCP elicitation.

The answer goes from that UI to the supervisor. The model neither sees a dialog nor can answer one.
"""

import asyncio
import secrets
from contextlib import suppress

from mcp.server.mcpserver import Context
from mcp_types import CallToolResult, ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult
from mcp_types.version import is_version_at_least

from polyharness.base.errors import PolyError
from polyharness.base.text import printable
from polyharness.mcp.caller import Caller
from polyharness.session.local import short_id
from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, REJECT, Request

Work = asyncio.Future[CallToolResult]

_POLL_SECONDS = 0.3
_LINES_SHOWN = 20
_LINES_SHOWN_BY = {"claude": 2}
# From this version on, a server asks by ending the call, and the client calls again with the answer.
_ASKS_BETWEEN_CALLS = "2026-07-28"
_CHOICES = {
    "permission": {"Allow once": ALLOW, "Allow for the session": ALLOW_FOR_SESSION, "Reject": REJECT},
    "confirmation": {"Yes": ALLOW, "No": REJECT},
}


class Dialogs:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._replied: set[str] = set()
        self._paused: dict[str, tuple[Work, Request]] = {}

    def can_be_shown(self, context: Context) -> bool:
        offer = context.client_capabilities and context.client_capabilities.elicitation
        is_in_own_ui = self._caller.repo is None and not self._caller.is_supervised
        return bool(offer and (offer.form or not offer.url) and is_in_own_ui)

    async def resume(self, context: Context) -> Work | None:
        """The work that this call continues, if it brings the answer to a dialog."""
        if (paused := self._paused.pop(context.request_state or "", None)) is None:
            return None
        work, request = paused
        await asyncio.to_thread(self._answer, request, (context.input_responses or {}).get(request.id))
        return work

    async def during(self, work: Work, context: Context) -> CallToolResult | InputRequiredResult:
        while not (await asyncio.wait([work], timeout=_POLL_SECONDS))[0]:
            if (request := await asyncio.to_thread(self._next_request)) is None:
                continue
            form = self._form(request)
            if is_version_at_least(context.protocol_version or "", _ASKS_BETWEEN_CALLS):
                key = secrets.token_hex(8)
                self._paused[key] = work, request
                return InputRequiredResult(input_requests={request.id: ElicitRequest(params=form)}, request_state=key)
            reply = await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
            await asyncio.to_thread(self._answer, request, reply)
        return work.result()

    def _next_request(self) -> Request | None:
        with suppress(PolyError):
            for request in self._caller.supervisor.status().requests:
                is_in_the_conversation = not request.holds_turn and request.repo is None
                if request.id not in self._replied and not is_in_the_conversation:
                    return request
        return None

    def _form(self, request: Request) -> ElicitRequestFormParams:
        title = f"{request.agent} in {request.repo}: {request.title}" if request.repo else request.title
        lines = request.detail.splitlines()
        if len(lines) > (room := _LINES_SHOWN_BY.get(self._caller.agent or "", _LINES_SHOWN)):
            rest = f"`poly answer -s {short_id(self._caller.local.id)}` shows all {len(lines)} lines."
            lines = [rest, *lines[: room - 1]]
        answer: dict[str, object] = {"type": "string", "title": "Answer"}
        answer |= {"enum": list(_CHOICES[request.kind])} if request.kind in _CHOICES else {}
        answer |= {"description": f"For the session: {request.covers}."} if request.covers else {}
        # With nothing required, an agent that approves everything would accept in the person's place.
        schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
        return ElicitRequestFormParams(message=printable("\n".join([title, *lines])), requested_schema=schema)

    def _answer(self, request: Request, reply: object) -> None:
        self._replied.add(request.id)
        accepted = reply.content if isinstance(reply, ElicitResult) and reply.action == "accept" else None
        answer = str((accepted or {}).get("answer") or "")
        if request.kind != "question":
            answer = _CHOICES[request.kind].get(answer, REJECT)
        with suppress(PolyError):  # It was answered in another terminal, or has lapsed.
            if answer:
                self._caller.supervisor.answer(request.id, answer)
