"""One running agent, and the conversation with it over the Agent Client Protocol."""

import asyncio
import base64
import re
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from polyharness._version import __version__
from polyharness.agents.callbacks import Callbacks, FormFiller, Listener, Objection
from polyharness.agents.catalogue import Agent
from polyharness.agents.failures import AgentError, crashed, explain
from polyharness.agents.images import Image
from polyharness.agents.menus import MODE, MODEL, Setting
from polyharness.agents.own_tools import server_arguments, servers_over_acp
from polyharness.agents.pipes import Pace, Pipes, speaker, unhurried
from polyharness.agents.processes import MARK, end_processes, kept
from polyharness.agents.tracing import as_text
from polyharness.agents.usage import Tokens, growth, read_tokens
from polyharness.base.errors import did_you_mean
from polyharness.base.text import shorten

Result = TypeVar("Result")
_Opened = schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse

_POLL_SECONDS = 0.5
_LAST_OUTPUT_SECONDS = 10
_EXIT_SECONDS = 5  # Its reaper first ends what it left running.
_LAST_LINES = 6
_LONGEST_LINE = 300
# What Node and Python print around the one line that says what went wrong.
_STACK_TRACE = re.compile(r'Traceback \(most|\s+File "|\s{4}|\s*\^+$|file://\S+:\d+$|Node\.js v')


@dataclass(frozen=True)
class AgentWorkplace:
    """Where an agent works, and with what."""

    folder: Path
    other_folders: Sequence[Path]
    env: Mapping[str, str]
    tools_command: Sequence[str]
    mark: str
    on_stderr: Callable[[str], None] | None = None


@dataclass(frozen=True)
class Answer:
    stop_reason: str
    usage: Tokens | None


class Connection:
    """Every failure is an AgentError."""

    def __init__(
        self, agent: Agent, place: AgentWorkplace, process: asyncio.subprocess.Process, mark: str, pace: Pace
    ) -> None:
        assert process.stdin
        assert process.stdout
        self.agent = agent
        self.conversation = ""
        self._place, self._process, self._mark = place, process, mark
        self._client = Callbacks(place.folder, offers_files=not agent.own_files)
        self.presence = self._client.presence
        self.may_have_moved = False
        """It has run a command that could have left its shell in another folder."""
        self._pipes = Pipes(process.stdin, process.stdout, pace)
        speaker.set(agent.title)
        self._acp = acp.connect_to_agent(cast(acp.Client, self._client), self._pipes, use_unstable_protocol=True)
        self._has_modes = False
        self._tokens_so_far: Tokens = (0, 0)
        self._greeting: schema.InitializeResponse | None = None
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._draining = asyncio.create_task(self._drain_stderr())

    @classmethod
    async def spawn(cls, agent: Agent, place: AgentWorkplace, pace: Pace = unhurried) -> Self:
        mark = f"{place.mark}-{secrets.token_hex(4)}"
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *kept([*agent.command_line, *server_arguments(agent, place.tools_command, mark)]),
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

    async def greet(self) -> schema.InitializeResponse:
        client = schema.Implementation(name="polyharness", version=__version__)
        greeting = await self._call(self._acp.initialize(acp.PROTOCOL_VERSION, self._client.capabilities, client))
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            versions = f"version {greeting.protocol_version} of ACP, and poly version {acp.PROTOCOL_VERSION}"
            raise AgentError("error", f"{self.agent.title} speaks {versions}.", "Upgrade whichever is older.")
        self._greeting = greeting
        return greeting

    async def login_state(self) -> str | None:
        """ACP's word for it, such as `authenticated`. None if the agent has no way to say."""
        if not ((auth := self._abilities.auth) and auth.status):
            return None
        return (await self._call(self._acp.auth_status())).state

    async def authenticate(self, method: str) -> None:
        await self._call(self._acp.authenticate(method))

    async def open(self, earlier: str | None = None) -> None:
        """Bring back the `earlier` conversation if the agent can, and otherwise start one."""
        if not self._greeting:
            await self.greet()
        try:
            opened = await self._open_conversation(earlier)
        except AgentError as error:
            if error.failure != "needs_login" or not self.agent.login_method:
                raise
            await self.authenticate(self.agent.login_method)
            opened = await self._open_conversation(earlier)
        self.presence.take_options(opened.config_options, opened.modes)
        self._has_modes = bool(opened.modes)
        if self.agent.mode and (mode := self.presence.menus.setting(MODE)):
            await self.choose(mode, self.agent.mode)
        if self.agent.model and not self.agent.model_variable:
            await self._set_model(self.agent.model)

    async def choose(self, setting: Setting, value: str) -> None:
        """The agent decides, since some accept more than they list."""
        try:
            if setting.category == MODE and self._has_modes:
                await self._call(self._acp.set_session_mode(self.conversation, value))
                self.presence.take_mode(value)
            else:
                changed = await self._call(self._acp.set_config_option(setting.id, self.conversation, value))
                if changed and changed.config_options:
                    self.presence.take_options(changed.config_options)
        except AgentError as error:
            offered = [choice.value for choice in setting.choices]
            if error.failure != "error" or value in offered:
                raise
            advice = did_you_mean(value, offered, otherwise=f"It offers {shorten(', '.join(offered), 300)}.")
            what = setting.category if setting.category in (MODE, MODEL) else setting.name.lower()
            raise AgentError("error", f"{self.agent.title} has no {what} {value}. {advice}") from error

    async def discard(self) -> None:
        """Take the conversation out of the agent's history, if the agent can."""
        if self.conversation and self._session_abilities.delete:
            with suppress(AgentError):
                await self._call(self._acp.delete_session(self.conversation))

    async def prompt(
        self,
        parts: Sequence[str | Image],
        listener: Listener,
        objection: Objection | None = None,
        form_filler: FormFiller | None = None,
    ) -> Answer:
        """With no `objection` to ask, the agent can write nothing through poly."""
        client = self._client
        client.listener, client.objection, client.form_filler = listener, objection, form_filler
        try:
            response = await self._call(self._acp.prompt(self.conversation, list(map(_block, parts))))
        finally:
            client.listener = client.objection = client.form_filler = None
        return Answer(response.stop_reason, self._usage_in(self._pipes.last_answer))

    @property
    def takes_images(self) -> bool:
        return bool((abilities := self._abilities.prompt_capabilities) and abilities.image)

    @property
    def can_be_steered(self) -> bool:
        match self._greeting and self._greeting.field_meta:
            case {"steering": {"supported": True}}:
                return True
        return False

    async def steer(self, parts: Sequence[str | Image]) -> bool:
        """Add to the turn that is running. False if the agent did not take it, as when that turn has just ended."""
        message = {
            "sessionId": self.conversation,
            "prompt": [_block(part).model_dump(mode="json", by_alias=True, exclude_none=True) for part in parts],
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},  # Or it would start a turn that nobody hears.
        }
        with suppress(AgentError):
            return ((await self._call(self._acp.ext_method("session/steering", message))) or {}).get(
                "outcome"
            ) == "injected"
        return False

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

    def _usage_in(self, answer: object) -> Tokens | None:
        """ACP has dropped this field, and most agents still send no other."""
        tokens = read_tokens(answer.get("usage")) if isinstance(answer, dict) else None
        if tokens and self.agent.usage_is_total:
            tokens, self._tokens_so_far = growth(self._tokens_so_far, tokens), tokens
        return tokens

    @property
    def _abilities(self) -> schema.AgentCapabilities:
        return (self._greeting and self._greeting.agent_capabilities) or schema.AgentCapabilities()

    @property
    def _session_abilities(self) -> schema.SessionCapabilities:
        return self._abilities.session_capabilities or schema.SessionCapabilities()

    async def _open_conversation(self, earlier: str | None) -> _Opened:
        folders = self._place.other_folders if self._session_abilities.additional_directories else ()
        options: dict[str, Any] = {
            "cwd": str(self._place.folder),
            "mcp_servers": servers_over_acp(self.agent, self._place.tools_command, self._mark),
            "additional_directories": [str(folder) for folder in folders] or None,
            **self.agent.session_meta,
        }
        # Loading replays the whole conversation, which poly has in its own log, so resuming comes first.
        ways: list[Callable[..., Awaitable[_Opened]]] = [self._acp.resume_session] * bool(
            self._session_abilities.resume
        )
        ways += [self._acp.load_session] * bool(self._abilities.load_session)
        for reopen in ways if earlier else ():
            with suppress(AgentError):
                reopened = await self._call(reopen(session_id=earlier, **options))
                self.conversation = earlier or ""
                return reopened
        opened = await self._call(self._acp.new_session(**options))
        self.conversation = opened.session_id
        return opened

    async def _set_model(self, model: str) -> None:
        if not (setting := self.presence.menus.setting(MODEL)):
            advice = f"Set it in the agent's own settings, and clear it in poly with `poly switch {self.agent.name}`."
            raise AgentError("error", f"{self.agent.title} offers no way to choose the model {model}. {advice}")
        await self.choose(setting, model)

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
            last_words = "\n".join(self._last_lines)
            raise crashed(self.agent, self._process.returncode, last_words, at_start=not self._greeting) from error
        finally:
            reply.cancel()

    async def _drain_stderr(self) -> None:
        """It is kept off the disk, since nothing has redacted it."""
        assert self._process.stderr
        while not self._process.stderr.at_eof():
            with suppress(ValueError):  # A line too long to be a message.
                line = (await self._process.stderr.readline()).decode(errors="replace").rstrip()
                if line and self._place.on_stderr:
                    self._place.on_stderr(line)
                if line and not _STACK_TRACE.match(line):
                    self._last_lines.append(shorten(line.strip(), _LONGEST_LINE))


def _block(part: str | Image) -> Any:
    if isinstance(part, str):
        return schema.TextContentBlock(type="text", text=part)
    return schema.ImageContentBlock(
        type="image", data=base64.b64encode(part.content).decode(), mime_type=part.media_type
    )
