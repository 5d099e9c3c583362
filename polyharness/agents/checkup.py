"""Starting an agent only to see whether it works. It is sent no prompt, so that costs nothing."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from polyharness.agents.catalogue import Agent
from polyharness.agents.connection import AgentWorkplace, Connection
from polyharness.agents.failures import AgentError, needs_login, silent_at_start
from polyharness.base.activity import timed

START_SECONDS = 60
_SIGNED_IN = {"authenticated": True, "not_required": True, "unauthenticated": False}


@dataclass
class Checkup:
    speaks_acp: bool = False
    version: str | None = None
    signed_in: bool | None = None
    """None if it does not say."""
    error: AgentError | None = None


def check_up(agent: Agent) -> Checkup:
    with timed("agent", *agent.command_line):
        return asyncio.run(_check_up(agent))


@asynccontextmanager
async def running(
    agent: Agent, env: Mapping[str, str], on_stderr: Callable[[str], None] | None = None
) -> AsyncIterator[Connection]:
    """The agent in an empty folder, with none of poly's tools."""
    with tempfile.TemporaryDirectory(prefix="poly-doctor-", ignore_cleanup_errors=True) as folder:
        connection = await Connection.spawn(agent, AgentWorkplace(Path(folder), (), env, (), "checkup", on_stderr))
        try:
            yield connection
        finally:
            await connection.close()


async def _check_up(agent: Agent) -> Checkup:
    found = Checkup()
    try:
        async with running(agent, {**os.environ, "NO_BROWSER": "1"}) as connection, asyncio.timeout(START_SECONDS):
            info = (await connection.greet()).agent_info
            found.speaks_acp, found.version = True, info.version if info else None
            if not agent.login_method:
                found.signed_in = _SIGNED_IN.get(await connection.login_state() or "")
            if found.signed_in is False:
                raise needs_login(agent, "it is not signed in")
            try:
                await connection.open()
            finally:
                await connection.discard()
    except TimeoutError:
        found.error = silent_at_start(agent, START_SECONDS)
    except AgentError as error:
        found.error = error
        if error.failure == "needs_login":
            found.signed_in = False
    return found
