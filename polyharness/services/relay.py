"""A relay in front of a service, which shows in any language and protocol whether it was really called."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

_PIECE = 2**16


@dataclass
class Relay:
    listener: socket.socket
    target: Callable[[], tuple[str, int]]
    ready_path: str | None
    """Waiting for a service is not using it."""
    calls: int = 0
    """The times that a client has sent something."""

    @contextmanager
    def running(self) -> Iterator[None]:
        loop, stop = asyncio.new_event_loop(), asyncio.Event()
        thread = threading.Thread(target=self._run, args=(loop, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()

    def _run(self, loop: asyncio.AbstractEventLoop, stop: asyncio.Event) -> None:
        async def serve() -> None:
            server = await asyncio.start_server(self._connect, sock=self.listener.dup(), backlog=1024)
            await stop.wait()
            server.close()

        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    async def _connect(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        writers = [to_client]
        with suppress(OSError, asyncio.CancelledError):
            from_service, to_service = await asyncio.open_connection(*self.target())
            writers.append(to_service)
            await asyncio.gather(_copy(from_client, to_service, self._count), _copy(from_service, to_client))
        for writer in writers:
            writer.close()

    def _count(self, piece: bytes) -> None:
        method, _, rest = piece.partition(b" ")
        is_probe = method in (b"GET", b"HEAD") and self.ready_path and rest.startswith(f"{self.ready_path} ".encode())
        self.calls += not is_probe


async def _copy(
    source: asyncio.StreamReader, sink: asyncio.StreamWriter, seen: Callable[[bytes], None] = lambda piece: None
) -> None:
    while piece := await source.read(_PIECE):
        seen(piece)
        sink.write(piece)
        await sink.drain()
    with suppress(OSError):  # The answer may still be on its way in the other direction.
        sink.write_eof()
