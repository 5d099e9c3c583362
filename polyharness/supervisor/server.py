"""The supervisor's life: it listens, serves its clients, and exits when it is idle or told to."""

import asyncio
import json
import logging
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

from polyharness.base.errors import PolyError, UsageError
from polyharness.session.local import LocalSession
from polyharness.supervisor.address import SupervisorAddress, log_file
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import VERSION, decode, encode, encode_update
from polyharness.supervisor.service import CALLS, Service

_TICK_SECONDS = 0.5
_FIRST_CLIENT_SECONDS = 10
_LONGEST_CALL = 2**28
_CLOSE_SECONDS = 30
logger = logging.getLogger(__name__)


class Server:
    def __init__(self, local: LocalSession) -> None:
        self._live = LiveSession(local)
        self._service = Service(self._live)
        self._scheduler = self._service.scheduler
        self._clients: set[asyncio.StreamWriter] = set()
        self._has_served = False
        self._stopping = asyncio.Event()

    async def run(self) -> None:
        live, scheduler = self._live, self._scheduler
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        address = SupervisorAddress.claim(live.local)
        listener = await asyncio.start_unix_server(self._serve, address.socket, limit=_LONGEST_CALL)
        # If one of these fails the supervisor dies, and the next command recovers.
        async with asyncio.TaskGroup() as group:
            chores = (
                live.journal.run(),
                scheduler.hold_to_budget(),
                scheduler.after_turn.keep_publishing(),
                self._send_status(),
            )
            tasks = [group.create_task(chore) for chore in chores]
            await self._until_idle(address)
            self._stopping.set()
            listener.close()
            await asyncio.wait_for(scheduler.close(), _CLOSE_SECONDS)
            await live.journal.flush()
            await scheduler.after_turn.publish_on_exit()
            for task in tasks:
                task.cancel()
        address.release(live.local)
        for client in self._clients:
            client.close()

    async def _until_idle(self, address: SupervisorAddress) -> None:
        live, busy_at = self._live, time.monotonic()
        while not self._stopping.is_set() and live.local.workspace and Path(address.socket).exists():
            if self._clients or live.turns:
                busy_at = time.monotonic()
            limit = live.config.agent_idle_seconds if self._has_served else _FIRST_CLIENT_SECONDS
            if time.monotonic() - busy_at > limit:
                return
            for slot in list(self._scheduler.slots.values()):
                if not slot.turn and slot.connection and not slot.connection.alive:
                    await slot.vacate()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _TICK_SECONDS)

    async def _send_status(self) -> None:
        sent = None
        while True:
            await self._live.changes.until(lambda: self._scheduler.status() != sent)  # noqa: B023 - it is called at once
            sent = self._scheduler.status()
            self._live.feed.send([sent])

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        self._has_served = True
        try:
            # A client that got no greeting knows that it is safe to try again.
            if self._stopping.is_set():
                return
            writer.write(b"%d\n" % VERSION)
            call = json.loads(await reader.readline())
            if call["method"] == "watch":
                writer.write(b'{"result": null}\n' + encode_update(self._scheduler.status()))
                with self._live.feed.watched_by(writer):
                    await reader.read()
            else:
                await self._reply(call, reader, writer)
        except (ConnectionError, ValueError):
            return  # The client left.
        finally:
            self._clients.discard(writer)
            writer.close()

    async def _reply(self, call: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A call ends with its client, so that an abandoned `wait` takes no results and a request is withdrawn."""
        reply, leaving = asyncio.create_task(self._perform(**call)), asyncio.create_task(reader.read())
        await asyncio.wait([reply, leaving], return_when=asyncio.FIRST_COMPLETED)
        if reply.done():
            writer.write(encode(reply.result()) + b"\n")
        reply.cancel()
        leaving.cancel()

    async def _perform(self, method: str, arguments: dict[str, object]) -> dict[str, object]:
        try:
            function = getattr(self._service, CALLS[CALLS.index(method)])
            types = get_type_hints(function)
            return {"result": await function(**{name: decode(types[name], value) for name, value in arguments.items()})}
        except PolyError as error:
            failure = error
        except Exception as error:  # A faulty call must not take the agents down.
            logger.exception("The call %s failed", method)
            failure = PolyError(f"The supervisor failed: {error}", hint=f"{log_file(self._live.local)} has more.")
        return {"error": {"message": failure.message, "hint": failure.hint, "usage": isinstance(failure, UsageError)}}
