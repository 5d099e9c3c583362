"""The place of one agent, the lead's or a repo's. It outlasts the processes that fill it."""

import asyncio
import sys
import time
from contextlib import suppress

from polyharness.agents.catalogue import Agent
from polyharness.agents.connection import AgentWorkplace, Connection
from polyharness.agents.failures import AgentError
from polyharness.agents.menus import COLLABORATION, EFFORT, MODE, MODEL, Setting
from polyharness.agents.processes import session_mark
from polyharness.agents.records import Conversation, changing_records, read_records
from polyharness.agents.write_scope import WriteScope
from polyharness.ecosystems import environment_for
from polyharness.handoff.trust import require_trust
from polyharness.services.record import variables_for
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import Vitals
from polyharness.supervisor.turns import LiveTurn


class AgentSlot:
    def __init__(self, live: LiveSession, repo: str | None) -> None:
        self.repo = repo
        self.turn: LiveTurn | None = None
        self.connection: Connection | None = None
        self.conversation = Conversation(agent="", id="")
        self.last_used = time.monotonic()
        self._live = live
        self._vacating, self._filling = asyncio.Lock(), asyncio.Lock()
        self._compactions = 0

    async def fill(self, agent: Agent, write_scope: WriteScope) -> Connection:
        """The running agent if it is the right one, and otherwise a new process, with its context if it can load it."""
        async with self._filling:
            if self.connection and self.connection.alive and self.connection.agent == agent:
                return self.connection
            await self.vacate()
            try:
                return await self._start(agent, write_scope)
            except AgentError:
                await self.vacate()
                raise

    async def _start(self, agent: Agent, write_scope: WriteScope) -> Connection:
        await asyncio.to_thread(require_trust, self._live.local)
        records = read_records(self._live.local)
        earlier = records.conversations.get(self.repo or "")
        earlier = earlier if earlier and earlier.agent == agent.name and earlier.seen else None
        place = await asyncio.to_thread(self._place, agent, write_scope)
        self.connection = connection = await Connection.spawn(agent, place, self._live.journal.make_room)
        await connection.open(earlier.id if earlier else None)
        fresh = Conversation(agent=agent.name, id=connection.conversation)
        self.conversation = earlier if earlier and earlier.id == fresh.id else fresh
        self._compactions = connection.presence.compactions
        for id, value in records.settings.get(self.settings_key(agent), {}).items():
            with suppress(AgentError, StopIteration):  # Another model or version may not have it.
                await connection.choose(next(one for one in connection.presence.menus.settings if one.id == id), value)
        return connection

    def settings_key(self, agent: Agent) -> str:
        return f"{agent.name} {self.repo or ''}"

    def was_compacted(self) -> bool:
        """Since this was last asked."""
        before, self._compactions = self._compactions, self.connection.presence.compactions if self.connection else 0
        self.conversation.needs_brief |= self._compactions > before
        return self._compactions > before

    async def forget(self) -> None:
        """The next turn starts a new conversation."""
        await self.vacate()
        self.conversation = Conversation(agent="", id="", model=self.conversation.model, mode=self.conversation.mode)
        await asyncio.to_thread(self.remember)

    def vitals(self) -> Vitals:
        known, turn = self.conversation, self.turn if self.turn and not self.turn.ended else None
        if (connection := self.connection) and connection.conversation == known.id:
            menus = connection.presence.menus
            model, effort, mode = map(menus.setting, (MODEL, EFFORT, MODE))
            words = (
                model.label if model else connection.agent.model,
                effort.label if effort and effort.current != "default" else None,
            )
            known.model = " ".join(filter(None, words)) or None
            unusual = [mode.label] if mode and mode.current != usual_mode(connection.agent, mode) else []
            unusual += [style.label] if (style := menus.setting(COLLABORATION)) and style.current != "default" else []
            known.mode = ", ".join(unusual) or None
            known.context = connection.presence.context or known.context
        at_work = (turn.since, turn.doing, turn.usage) if turn else (None, "", None)
        return Vitals(self.repo, known.model, known.mode, known.context, *at_work)

    async def vacate(self) -> None:
        async with self._vacating:
            connection, self.connection = self.connection, None
            if connection:
                await asyncio.shield(connection.close())

    def release(self) -> None:
        self.turn, self.last_used = None, time.monotonic()

    def remember(self) -> None:
        self.vitals()
        with changing_records(self._live.local) as records:
            records.conversations[self.repo or ""] = self.conversation
            if connection := self.connection:  # An agent changes its mode too, as when its plan is approved.
                picked = records.settings.get(self.settings_key(connection.agent), {})
                picked |= {one.id: one.current for one in connection.presence.menus.settings if one.id in picked}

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


def usual_mode(agent: Agent, modes: Setting) -> str:
    return agent.mode or next((choice.value for choice in modes.choices), modes.current)
