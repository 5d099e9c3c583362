"""What follows each turn: links to the changed repo, a checkpoint, and in time publishing."""

import asyncio

from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.turns import Turn


class Aftercare:
    def __init__(self, live: LiveSession) -> None:
        self._live = live

    async def after(self, turn: Turn) -> None:
        await asyncio.sleep(0)

    async def keep_publishing(self) -> None:
        await asyncio.Event().wait()

    async def publish_on_exit(self) -> None:
        await asyncio.sleep(0)
