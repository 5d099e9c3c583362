"""Starting an agent to see whether it works, or to sign in. It is sent no prompt, so that costs nothing."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from acp import schema

from polyharness.agents.catalogue import Agent
from polyharness.agents.connection import AgentWorkplace, Connection
from polyharness.agents.failures import AgentError, needs_login, silent_at_start
from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import set_config_value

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


@dataclass(frozen=True)
class LoginMethod:
    """One of the ways that an agent advertises over ACP. The agent keeps the credentials."""

    id: str
    name: str
    command: Sequence[str] = ()
    """What to run on the terminal. With none, the agent does it all when it is asked over ACP."""
    env: Mapping[str, str] = field(default_factory=dict)


def login_methods(agent: Agent) -> list[LoginMethod]:
    async def ask() -> schema.InitializeResponse:
        async with running(agent, os.environ) as connection, asyncio.timeout(START_SECONDS):
            return await connection.greet()

    try:
        offered = asyncio.run(ask()).auth_methods
    except TimeoutError:
        raise _refusal(agent, silent_at_start(agent, START_SECONDS)) from None
    except AgentError as error:
        raise _refusal(agent, error) from error
    if not offered:
        raise PolyError(f"{agent.title} offers no way to sign in through poly.", hint=agent.login)
    return [_method(agent, one) for one in offered]


def log_in(home: Home, agent: Agent, method: LoginMethod, show: Callable[[str], None]) -> None:
    """Returns only once a fresh start of the agent works. `show` gets what it prints, such as an address to visit."""

    async def authenticate() -> None:
        async with running(agent, os.environ, show) as connection:
            await connection.greet()
            await connection.authenticate(method.id)

    try:
        if method.command:
            subprocess.run(method.command, env=agent.environment(os.environ) | dict(method.env), stdout=2, check=False)
        else:
            asyncio.run(authenticate())
    except AgentError as error:
        raise _refusal(agent, error) from error
    failure = check_up(agent).error
    if failure and failure.failure == "needs_login" and not method.command:
        failure = check_up(replace(agent, login_method=method.id)).error
        if not failure:  # It wants to be told the method at every start.
            set_config_value(home, ("agents", agent.name, "login_method"), method.id)
    if failure:
        raise _refusal(agent, failure)


def _method(agent: Agent, offered: schema.TerminalAuthMethod | schema.AuthMethodAgent) -> LoginMethod:
    # The SDK reads a method with no `type` as a terminal one, though ACP says that it is the agent's own.
    if isinstance(offered, schema.TerminalAuthMethod) and "type" in offered.model_fields_set:
        return LoginMethod(offered.id, offered.name, [*agent.command_line, *(offered.args or ())], offered.env or {})
    match offered.field_meta:
        case {"terminal-auth": {"command": str(program), "args": list(arguments)}}:  # Copilot's older form.
            return LoginMethod(offered.id, offered.name, [program, *map(str, arguments)])
    return LoginMethod(offered.id, offered.name)


def _refusal(agent: Agent, error: AgentError) -> PolyError:
    return PolyError(error.message, hint=error.advice if error.failure in ("crashed", "hung") else agent.login)
