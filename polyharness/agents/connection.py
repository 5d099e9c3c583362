"""One running agent, and the conversation with it over the Agent Client Protocol."""

import asyncio
import os
import secrets
from collections import deque
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from polyharness import __version__
from polyharness.agents.callbacks import Callbacks, Listener, Objection
from polyharness.agents.catalogue import Agent
from polyharness.agents.failures import AgentError, crashed, explain
from polyharness.agents.pipes import Pace, Pipes, unhurried
from polyharness.agents.processes import MARK, end_processes, kept
from polyharness.agents.tracing import as_text
from polyharness.errors import did_you_mean
from polyharness.text import shorten

Result = TypeVar("Result")
_Opened = schema.NewSessionResponse | schema.LoadSessionResponse

_POLL_SECONDS = 0.5
_LAST_OUTPUT_SECONDS = 10
_EXIT_SECONDS = 5  # Its keeper first ends what it left running.
_LAST_LINES = 6
# MCP servers get these and no other variables, because agents put them on a command line for all to see.
_PUBLIC_VARIABLES = ("HOME", "PATH", "LANG", "TMPDIR", "POLY_HOME", "XDG_")


@dataclass(frozen=True)
class Place:
    """Where an agent works, and with what."""

    folder: Path
    other_folders: Sequence[Path]
    env: Mapping[str, str]
    tools_command: Sequence[str]
    mark: str


class Connection:
    """Every failure is an AgentError."""

    def __init__(self, agent: Agent, place: Place, process: asyncio.subprocess.Process, mark: str, pace: Pace) -> None:
        assert process.stdin
        assert process.stdout
        self.agent = agent
        self.conversation = ""
        self._place, self._process, self._mark = place, process, mark
        self._client = Callbacks(place.folder, offers_files=not agent.own_files)
        self._acp = acp.connect_to_agent(
            cast(acp.Client, self._client), Pipes(process.stdin, process.stdout, pace), use_unstable_protocol=True
        )
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._draining = asyncio.create_task(self._drain_stderr())

    @classmethod
    async def spawn(cls, agent: Agent, place: Place, pace: Pace = unhurried) -> Self:
        mark = f"{place.mark}-{secrets.token_hex(4)}"
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *kept([str(agent.program or agent.command[0]), *agent.command[1:]]),
                cwd=place.folder,
                env=agent.environment(place.env) | {MARK: mark, "PWD": str(place.folder)},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise AgentError("crashed", f"{agent.title} cannot be started: {error}. See `poly doctor`.") from error
        return cls(agent, place, process, mark, pace)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def open(self, earlier: str | None) -> None:
        """Bring back the `earlier` conversation if the agent can, and otherwise start one."""
        client = schema.Implementation(name="polyharness", version=__version__)
        greeting = await self._call(self._acp.initialize(acp.PROTOCOL_VERSION, self._client.capabilities, client))
        options = self._session_options()
        opened: _Opened | None = None
        if earlier and greeting.agent_capabilities and greeting.agent_capabilities.load_session:
            with suppress(AgentError):
                opened = await self._call(self._acp.load_session(session_id=earlier, **options))
                self.conversation = earlier
        if opened is None:
            opened = await self._call(self._acp.new_session(**options))
            self.conversation = opened.session_id
        if self.agent.mode:
            await self._set_mode(opened, self.agent.mode)
        if self.agent.model and not self.agent.model_variable:
            await self._set_model(opened, self.agent.model)

    async def prompt(
        self, texts: Sequence[str], listener: Listener, objection: Objection | None = None
    ) -> schema.PromptResponse:
        """With no `objection` to ask, the agent can write nothing through poly."""
        blocks: list[Any] = [schema.TextContentBlock(type="text", text=text) for text in texts]
        self._client.listener, self._client.objection = listener, objection
        try:
            return await self._call(self._acp.prompt(self.conversation, blocks))
        finally:
            self._client.listener = self._client.objection = None

    async def cancel(self) -> None:
        # An agent that no longer reads its input must not hold up its own ending.
        with suppress(OSError):
            await asyncio.wait_for(self._acp.cancel(self.conversation), 1)

    async def close(self) -> None:
        """End the agent and everything that it started."""
        await self._end_processes()
        await self._acp.close()
        self._draining.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)

    async def _end_processes(self) -> None:
        await asyncio.to_thread(end_processes, self._mark, leaders=[self._process.pid])

    def _session_options(self) -> dict[str, Any]:
        return {
            "cwd": str(self._place.folder),
            "mcp_servers": [self._tools_server()] if self._place.tools_command else [],
            "additional_directories": [str(folder) for folder in self._place.other_folders] or None,
            **self.agent.session_meta,
        }

    def _tools_server(self) -> schema.McpServerStdio:
        public = {name: value for name, value in os.environ.items() if name.startswith(_PUBLIC_VARIABLES)}
        variables = [schema.EnvVariable(name=n, value=value) for n, value in (public | {MARK: self._mark}).items()]
        program, *arguments = self._place.tools_command
        return schema.McpServerStdio(name="poly", command=program, args=arguments, env=variables)

    async def _set_mode(self, opened: _Opened, mode: str) -> None:
        if opened.modes:
            offered = [one.id for one in opened.modes.available_modes]
            await self._choose("mode", mode, offered, self._acp.set_session_mode(self.conversation, mode))
        elif option := _option(opened, "mode"):
            await self._set_option(option, "mode", mode)

    async def _set_model(self, opened: _Opened, model: str) -> None:
        if not (option := _option(opened, "model")):
            advice = f"Set it in the agent's own settings, and withdraw it here with `poly switch {self.agent.name}`."
            raise AgentError("error", f"{self.agent.title} offers no way to choose the model {model}. {advice}")
        await self._set_option(option, "model", model)

    async def _set_option(self, option: schema.SessionConfigOptionSelect, what: str, value: str) -> None:
        groups = (one.options if isinstance(one, schema.SessionConfigSelectGroup) else [one] for one in option.options)
        offered = [choice.value for group in groups for choice in group]
        await self._choose(what, value, offered, self._acp.set_config_option(option.id, self.conversation, value))

    async def _choose(self, what: str, value: str, offered: Sequence[str], request: Awaitable[object]) -> None:
        """The agent decides, since some accept more than they list."""
        try:
            await self._call(request)
        except AgentError as error:
            if error.failure != "error" or value in offered:
                raise
            advice = did_you_mean(value, offered, otherwise=f"It offers {shorten(', '.join(offered), 300)}.")
            raise AgentError("error", f"{self.agent.title} has no {what} {value}. {advice}") from error

    async def _call(self, request: Awaitable[Result]) -> Result:
        reply = asyncio.ensure_future(request)
        try:
            while self.alive and not reply.done():
                await asyncio.wait([reply], timeout=_POLL_SECONDS)
            if not reply.done():  # It has died, and a child of it may be holding its output open.
                await self._end_processes()
            return await asyncio.wait_for(reply, _LAST_OUTPUT_SECONDS)
        except acp.RequestError as error:
            words = f"{error} ({as_text(error.data)})" if error.data else str(error)
            raise explain(self.agent, words, code=error.code) from error
        except ValidationError as error:
            raise AgentError("error", f"{self.agent.title} gave an answer that is not valid ACP.") from error
        except OSError as error:
            await asyncio.wait([self._draining], timeout=_POLL_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
            raise crashed(self.agent, self._process.returncode, "\n".join(self._last_lines)) from error
        finally:
            reply.cancel()

    async def _drain_stderr(self) -> None:
        """It is kept off the disk, since nothing has redacted it."""
        assert self._process.stderr
        while not self._process.stderr.at_eof():
            with suppress(ValueError):  # A line too long to be a message.
                if line := (await self._process.stderr.readline()).decode(errors="replace").strip():
                    self._last_lines.append(line)


def _option(opened: _Opened, category: str) -> schema.SessionConfigOptionSelect | None:
    menus = (option for option in opened.config_options or () if isinstance(option, schema.SessionConfigOptionSelect))
    return next((option for option in menus if option.category == category), None)
