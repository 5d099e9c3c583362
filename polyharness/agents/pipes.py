"""An agent's stdin and stdout as a transport for the ACP SDK, and the SDK's complaints about what comes through."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import acp
from pydantic import ValidationError

from polyharness.base.text import printable, shorten

Pace = Callable[[], Awaitable[None]]
speaker: ContextVar[str] = ContextVar("speaker", default="An agent")
"""The SDK's tasks inherit it from the connection that started them."""

_said: set[str] = set()


async def unhurried() -> None:
    await asyncio.sleep(0)


class Pipes:
    """The SDK's own transport reads as fast as an agent writes, and starts a task for each message.

    This one awaits `pace` before each, so that an agent which outruns the log fills its pipe and not our memory.
    """

    def __init__(self, writer: asyncio.StreamWriter, reader: asyncio.StreamReader, pace: Pace) -> None:
        self._writer, self._reader, self._pace = writer, reader, pace
        self.last_answer: object = None
        """The latest answer to a prompt as it was sent, with the fields that the SDK drops."""

    async def send(self, message: dict[str, Any]) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")
        await self._writer.drain()

    async def receive(self) -> dict[str, Any] | None:
        await self._pace()
        while line := await self._read_line():
            with suppress(ValueError, RecursionError):  # Some agents also print a banner or their log.
                if isinstance(message := json.loads(line), dict):
                    if isinstance(result := message.get("result"), dict) and "stopReason" in result:
                        self.last_answer = result
                    return message
        return None

    async def close(self) -> None:
        self._writer.close()

    async def _read_line(self) -> bytes:
        parts: list[bytes] = []
        while True:
            try:
                return b"".join([*parts, await self._reader.readuntil()])
            except asyncio.LimitOverrunError as long_line:
                parts.append(await self._reader.readexactly(long_line.consumed))
            except asyncio.IncompleteReadError as end:
                return b"".join([*parts, end.partial])


def _plainly(record: logging.LogRecord) -> bool:
    """Turns the traceback for a notification that the SDK does not know into one line, said once."""
    error = record.exc_info and record.exc_info[1]
    if not (isinstance(error, acp.RequestError | ValidationError) and isinstance(record.args, tuple) and record.args):
        return True
    method = printable(shorten(str(record.args[0]), 80))
    record.msg = (
        f"{speaker.get()} sent a kind of `{method}` notification that poly does not know. "
        "It was ignored; if something is missing, upgrade poly."
    )
    record.args = record.exc_info = None
    is_news = record.msg not in _said
    _said.add(record.msg)
    return is_news


logging.getLogger("acp.connection").addFilter(_plainly)
