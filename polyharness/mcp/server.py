"""The MCP server: which tools an agent is offered, and how their answers and failures reach it."""

import asyncio
import inspect
import os
import re
import secrets
import select
import shutil
import threading
import time
from contextlib import suppress
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.tools import Tool as ServedTool
from mcp_types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations

from polyharness._version import __version__
from polyharness.agents.processes import runs_under_agent
from polyharness.agents.transcripts.registry import READERS
from polyharness.base.errors import PolyError
from polyharness.base.job import Job
from polyharness.base.parallel import in_daemon_thread
from polyharness.base.progress import Notices, sent_to
from polyharness.mcp import agents, delivery, graph, joining, memory, services, session
from polyharness.mcp.caller import PAGE_CHARACTERS, Caller, Tool
from polyharness.mcp.dialogs import Dialogs
from polyharness.native.capture import WantedConversation
from polyharness.native.follower import Follower

TOOLS: list[Tool] = [
    tool for module in (graph, joining, session, agents, delivery, services, memory) for tool in module.TOOLS
]

_FOR_THE_LEAD = (
    "You lead one change across several repos. Read any of them. Record a plan, delegate each repo's edits "
    "(upstreams first), wait until all have ended, and verify. Keep the summary current, and note decisions and failed "
    "approaches: whoever resumes the session gets those."
)
_FOR_A_REPO_AGENT = (
    "You make one repo's part of a change across several. Write only in that repo; for the others, message the lead. "
    "Run its tests. Note decisions and failed approaches: whoever resumes the session gets those."
)
_FOR_A_CONNECTED_AGENT = (
    "For work that spans repos. add_repo or start_session opens a session around this checkout, and you then lead it: "
    "edit this repo yourself, delegate the others' edits, wait, and verify. Note decisions and failed approaches."
)
_LONGEST_ANSWER = 2 * PAGE_CHARACTERS
_Answer = CallToolResult | InputRequiredResult
_TO_TELL = (
    "Tell the person that this conversation is now recorded in the session. "
    "If it had earlier turns, nothing is published until they run `poly share`."
)
_HANDSHAKE = re.compile(rb'^.*"method"\s*:\s*"initialize"', re.MULTILINE)


def build_server(caller: Caller) -> MCPServer[None]:
    offered = [tool for tool in TOOLS if tool.for_repo_agents or caller.repo is None]
    if caller.bound:
        offered = [tool for tool in offered if tool.function is not joining.start_session]
    instructions = _FOR_A_REPO_AGENT if caller.repo else _FOR_THE_LEAD if caller.bound else _FOR_A_CONNECTED_AGENT
    calls = _Calls(caller)
    tools = [_served(tool, calls) for tool in offered]
    return MCPServer("poly", instructions=instructions, version=__version__, tools=tools, log_level="WARNING")


class ConversationRecording:
    """Of an agent that the person started, once it has acted in a session."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._since = time.time()
        self._markers: dict[str, str] = {}
        self._followers: list[Follower] = []
        self._lock = threading.Lock()

    def mark(self) -> str:
        """What must be added to a tool's answer. It tells this conversation from the agent's others.

        Every answer gets it, since the server outlives a conversation that the person clears.
        """
        caller = self._caller
        with self._lock:
            if caller.bound or caller.agent is None or caller.agent not in READERS or not (local := caller.session):
                return ""
            if runs_under_agent(local):  # Something that a repo agent started is not the lead.
                return ""
            if local.id in self._markers:
                return self._markers[local.id]
            marker = self._markers[local.id] = f"\n[recording {secrets.token_hex(4)}]"
            wanted = WantedConversation(caller.agent, self._since, marker.strip(), earlier_turns=not self._followers)
            self._followers.append(Follower(local, wanted))
            return f"{marker} {_TO_TELL}"


class _Calls:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._dialogs = Dialogs(caller)
        self._recording = ConversationRecording(caller)

    async def answer(self, tool: Tool, arguments: dict[str, Any], context: Context) -> _Answer:
        self._caller.shows_dialogs = self._dialogs.can_be_shown(context)
        run = Job().doing(lambda: self._run(tool, arguments))
        work = await self._dialogs.resume(context) or asyncio.wrap_future(in_daemon_thread(run))
        try:
            return await (self._dialogs.during(work, context) if self._caller.shows_dialogs else work)
        except asyncio.CancelledError:
            if tool.on_cancel:
                threading.Thread(target=tool.on_cancel, args=[self._caller], daemon=True).start()
            raise

    def _run(self, tool: Tool, arguments: dict[str, Any]) -> CallToolResult:
        try:
            with sent_to(notices := Notices()):
                text, failed = tool.function(self._caller, **arguments), False
            text = text if tool.read_only else "\n".join([text, *notices.lines])
        except PolyError as error:
            text, failed = f"{error.message} {error.hint or ''}".strip(), True
        except OSError as error:
            text, failed = f"{error}. Tell the person.", True
        if len(text) > _LONGEST_ANSWER:
            text = f"{text[:_LONGEST_ANSWER]}\n[{len(text) - _LONGEST_ANSWER:,} more characters were cut.]"
        with suppress(PolyError):  # The folder is in several sessions, as the tool has just said.
            text += "" if tool.read_only else self._recording.mark()
            text += memory.corrections(self._caller)
        # A file name that is not UTF-8 would otherwise end the connection.
        return CallToolResult(content=[TextContent(text=text.encode(errors="replace").decode())], is_error=failed)


def _served(tool: Tool, calls: _Calls) -> ServedTool:
    async def call(context: Context, **arguments: Any) -> _Answer:
        return await calls.answer(tool, arguments, context)

    own = inspect.signature(call)
    parameters = list(inspect.signature(tool.function, eval_str=True).parameters.values())[1:]
    call.__dict__["__signature__"] = own.replace(parameters=[own.parameters["context"], *parameters])
    served = ServedTool.from_function(
        call,
        name=tool.function.__name__,
        description=" ".join((tool.function.__doc__ or "").split()),
        annotations=ToolAnnotations(read_only_hint=True) if tool.read_only else None,
        structured_output=False,
    )
    served.parameters = _compact(served.parameters, served.parameters.get("$defs", {}))
    return served


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """The same schema in fewer tokens: no references, no nulls, and no empty defaults."""
    if reference := schema.get("$ref"):
        return _compact(definitions[reference.rpartition("/")[2]], definitions)
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        return _compact({key: value for key, value in schema.items() if key != "anyOf"} | choices[0], definitions)
    compact = {key: value for key, value in schema.items() if key not in ("$defs", "title") and value}
    if "properties" in schema:
        compact["properties"] = {name: _compact(part, definitions) for name, part in schema["properties"].items()}
    if "items" in schema:
        compact["items"] = _compact(schema["items"], definitions)
    return compact


def skip_abandoned_probe() -> None:
    """Drop what waits on stdin before an `initialize`.

    Copilot tries the newer protocol first, and after ten seconds the older. The library would keep to the first that it
    reads, and refuse the second, so that on a busy machine the agent had no tools for its whole life.
    """
    if not select.select([0], [], [], 0)[0]:
        return
    waiting = os.read(0, 1 << 16)
    handshake = _HANDSHAKE.search(waiting)
    original, (reading, writing) = os.dup(0), os.pipe()
    os.dup2(reading, 0)
    os.close(reading)

    def relay() -> None:
        with suppress(OSError), os.fdopen(original, "rb", 0) as source, os.fdopen(writing, "wb", 0) as sink:
            sink.write(waiting[handshake.start() if handshake else 0 :])
            shutil.copyfileobj(source, sink)

    threading.Thread(target=relay, daemon=True).start()
