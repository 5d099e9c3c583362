"""An agent's own commands and settings, such as its model and its mode."""

import asyncio
import time
from dataclasses import replace

from polyharness.agents.catalogue import Agent
from polyharness.agents.connection import Connection
from polyharness.agents.failures import AgentError
from polyharness.agents.menus import MODE, MODEL, Menus
from polyharness.agents.records import AgentChoice, changing_records
from polyharness.agents.write_scope import WriteScope
from polyharness.base.errors import PolyError
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.scheduler import Scheduler
from polyharness.supervisor.slot import usual_mode

_COMMANDS_SECONDS = 2


class Tuning:
    def __init__(self, live: LiveSession, scheduler: Scheduler) -> None:
        self._live, self._scheduler = live, scheduler

    async def menus(self, repo: str | None, agent: Agent) -> Menus:
        slot = self._scheduler.slot_of(repo)
        was_running = slot.connection is not None
        menus = (await self._connection(repo, agent)).presence.menus
        # An agent names its commands a moment after it has opened the conversation, or never.
        deadline = time.monotonic() + _COMMANDS_SECONDS
        while menus.commands is None and not was_running and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return menus

    async def choose(self, repo: str | None, agent: Agent, id: str, value: str) -> None:
        slot, connection = self._scheduler.slot_of(repo), await self._connection(repo, agent)
        if not (setting := next((one for one in connection.presence.menus.settings if one.id == id), None)):
            raise PolyError(f"{connection.agent.title} no longer offers that setting.", hint="Open its list again.")
        try:
            await connection.choose(setting, value)
        except AgentError as error:
            raise PolyError(error.cause, hint="Pick another.") from error
        with changing_records(self._live.local) as records:
            if setting.category == MODEL:
                records.choices[repo or ""] = AgentChoice(agent=connection.agent.name, model=value)
                connection.agent = replace(connection.agent, model=value)  # So the next turn keeps this process.
            else:
                records.settings.setdefault(slot.settings_key(connection.agent), {})[id] = value
        await asyncio.to_thread(slot.remember)
        self._live.changes.announce()

    async def reset_modes(self) -> None:
        """Every running agent goes back to the mode in which its requests reach the person."""
        for slot in list(self._scheduler.slots.values()):
            connection = slot.connection
            mode = connection.presence.menus.setting(MODE) if connection and connection.alive else None
            if connection and mode and mode.current != (usual := usual_mode(connection.agent, mode)):
                await connection.choose(mode, usual)

    async def _connection(self, repo: str | None, agent: Agent) -> Connection:
        """An agent that is in a turn stays, even if another is to take the next."""
        live, slot = self._live, self._scheduler.slot_of(repo)
        slot.last_used = time.monotonic()
        scope = WriteScope.around(live.local, live.session, repo)
        if slot.turn:
            agent = slot.connection.agent if slot.connection else slot.turn.agent
        try:
            # A client that leaves must not leave a half-opened agent in the slot.
            connection = await asyncio.shield(slot.fill(agent, scope))
        except AgentError as error:
            raise PolyError(error.cause, hint="`poly doctor` checks the agent.") from error
        await self._scheduler.make_room()
        return connection
