"""What an agent can call over ACP: updates, requests for permission, and reading and writing files."""

import asyncio
import io
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import acp
from acp import schema

from polyharness.agents.presence import Presence

Objection = Callable[[str], str | None]
"""Why the agent may not write that path, if it may not."""
FormFiller = Callable[[str, Mapping[str, Any]], Awaitable[dict[str, Any] | None]]
"""Gets a message and a JSON Schema, and gives the person's answers. None if they gave none."""

_INTERNAL_ERROR = -32603


class Listener(Protocol):
    def hear(self, update: object) -> None: ...

    async def permit(self, call: schema.ToolCallUpdate) -> bool | None:
        """None if the turn was cancelled first."""


class Callbacks:
    """Between turns, as when the agent replays a loaded conversation, nobody listens and nothing is written."""

    def __init__(self, folder: Path, *, offers_files: bool) -> None:
        self.listener: Listener | None = None
        self.objection: Objection | None = None
        self.form_filler: FormFiller | None = None
        self.presence = Presence()
        self._folder, self._offers_files = folder, offers_files

    @property
    def capabilities(self) -> schema.ClientCapabilities:
        files = schema.FileSystemCapabilities(read_text_file=self._offers_files, write_text_file=self._offers_files)
        return schema.ClientCapabilities(
            fs=files,
            auth=schema.AuthCapabilities(terminal=True),
            elicitation=schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities()),
            session=schema.ClientSessionCapabilities(
                token_usage=schema.TokenUsageCapabilities(), compaction=schema.CompactionCapabilities()
            ),
        )

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        self.presence.hear(update)
        if self.listener:
            self.listener.hear(update)

    async def create_elicitation(
        self, message: str, mode: object, **_: object
    ) -> schema.AcceptElicitationResponse | schema.DeclineElicitationResponse:
        if self.form_filler and isinstance(mode, schema.ElicitationFormSessionMode | schema.ElicitationFormRequestMode):
            form = mode.requested_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
            if (answers := await self.form_filler(message, form)) is not None:
                return schema.AcceptElicitationResponse(action="accept", content=answers)
        return schema.DeclineElicitationResponse(action="decline")

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        allowed = await self.listener.permit(tool_call) if self.listener else None
        # Never `allow_always`: the agent would save that in the repo, and stop asking about writes outside it.
        kind = None if allowed is None else "allow_once" if allowed else "reject_once"
        if option := next((option for option in options if option.kind == kind), None):
            outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=outcome)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def read_text_file(
        self, session_id: str, path: str, line: int | None = None, limit: int | None = None, **_: object
    ) -> schema.ReadTextFileResponse:
        with self._serving("fs/read_text_file", path) as file:
            if not file.is_file():
                raise acp.RequestError.resource_not_found(path)
            text = (await asyncio.to_thread(file.read_bytes)).decode()
        start = max(line or 1, 1) - 1
        lines = islice(io.StringIO(text, newline="\n"), start, None if limit is None else start + limit)
        return schema.ReadTextFileResponse(content="".join(lines))

    async def write_text_file(
        self, session_id: str, path: str, content: str, **_: object
    ) -> schema.WriteTextFileResponse:
        with self._serving("fs/write_text_file", path) as file:
            if reason := self.objection(str(file)) if self.objection else "nothing may be written now":
                raise acp.RequestError(_INTERNAL_ERROR, f"poly refused to write {path}: {reason}")
            await asyncio.to_thread(_write, file, content.encode())
        return schema.WriteTextFileResponse()

    @contextmanager
    def _serving(self, method: str, path: str) -> Iterator[Path]:
        if not self._offers_files:  # OpenCode calls anyway, while it writes the same file itself.
            raise acp.RequestError.method_not_found(method)
        try:
            yield self._folder / path
        except (OSError, ValueError) as error:
            raise acp.RequestError(_INTERNAL_ERROR, f"{path}: {error}") from error


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
