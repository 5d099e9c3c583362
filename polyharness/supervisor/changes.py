"""One signal for everything in the supervisor that waits for something."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


class ChangeSignal:
    def __init__(self) -> None:
        self._next = asyncio.Event()

    def announce(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        """Waiters look in the order in which they came."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._next.wait()
