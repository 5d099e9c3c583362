"""The place of one agent, the lead's or a repo's. It outlasts the processes that fill it."""

import asyncio
import sys
import time

from polyharness.agents.catalogue import Agent
from polyharness.agents.connection import AgentWorkplace, Connection
from polyharness.agents.processes import session_mark
from polyharness.agents.records import Conversation, changing_records, read_records
from polyharness.agents.write_scope import WriteScope
from polyharness.ecosystems import environment_for
from polyharness.handoff.trust import require_trust
from polyharness.services.record import variables_for
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.turns import LiveTurn


class AgentSlot:
    def __init__(self, live: LiveSession, repo: str | None) -> None:
        self.repo = repo
        self.turn: LiveTurn | None = None
        self.connection: Connection | None = None
        self.conversation = Conversation(agent="", id="")
        self.last_used = time.monotonic()
        self._live = live
        self._vacating = asyncio.Lock()

    async def fill(self, agent: Agent, write_scope: WriteScope) -> Connection:
        """The running agent if it is the right one, and otherwise a new process, with its context if it can load it."""
        if self.connection and self.connection.alive and self.connection.agent == agent:
            return self.connection
        await self.vacate()
        await asyncio.to_thread(require_trust, self._live.local)
        earlier = read_records(self._live.local).conversations.get(self.repo or "")
        earlier = earlier if earlier and earlier.agent == agent.name and earlier.seen else None
        place = await asyncio.to_thread(self._place, agent, write_scope)
        self.connection = connection = await Connection.spawn(agent, place, self._live.journal.make_room)
        await connection.open(earlier.id if earlier else None)
        fresh = Conversation(agent=agent.name, id=connection.conversation)
        self.conversation = earlier if earlier and earlier.id == fresh.id else fresh
        return connection

    async def vacate(self) -> None:
        async with self._vacating:
            connection, self.connection = self.connection, None
            if connection:
                await asyncio.shield(connection.close())

    def release(self) -> None:
        self.turn, self.last_used = None, time.monotonic()

    def remember(self) -> None:
        with changing_records(self._live.local) as records:
            records.conversations[self.repo or ""] = self.conversation

    def _place(self, agent: Agent, write_scope: WriteScope) -> AgentWorkplace:
        local = self._live.local
        binding = ["--session", local.id, *([f"--repo={self.repo}"] if self.repo else []), f"--agent={agent.name}"]
        in_place = [path for path in write_scope.checkouts.values() if not path.is_relative_to(write_scope.workspace)]
        repo = self._live.session.repos[self.repo] if self.repo else None
        folder = repo.folder if repo else ""
        toolchain = environment_for(write_scope.folder, self._live.config.for_repo(repo)) if repo else {}
        toolchain |= variables_for(local, self._live.config.for_repo(repo).needs) if repo else {}
        return AgentWorkplace(
            folder=write_scope.folder,
            other_folders=[] if self.repo else in_place,
            env=self._live.environment | toolchain | {"POLY_AGENT_FOLDER": folder},
            tools_command=[sys.executable, "-P", "-m", "polyharness", "mcp", *binding],
            mark=session_mark(local),
        )
