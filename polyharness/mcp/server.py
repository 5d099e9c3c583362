"""The MCP server: which tools an agent is offered, and how their answers and failures reach it."""

import inspect
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.tools import Tool as ServedTool
from mcp_types import CallToolResult, TextContent, ToolAnnotations

from polyharness import __version__
from polyharness.errors import PolyError
from polyharness.mcp import agents, delivery, graph, memory, session, verification
from polyharness.mcp.caller import Caller
from polyharness.mcp.tool import PAGE_CHARACTERS, Tool

TOOLS: list[Tool] = [*graph.TOOLS, *session.TOOLS, *agents.TOOLS, *verification.TOOLS, *delivery.TOOLS, *memory.TOOLS]

_FOR_THE_LEAD = (
    "You lead one change across several repos. Read any of them. Record a plan, delegate each repo's edits "
    "(upstreams first), and wait until all have ended. Keep the summary current, and note decisions and failed "
    "approaches: whoever resumes the session gets those."
)
_FOR_A_REPO_AGENT = (
    "You make one repo's part of a change across several. Write only in that repo; for the others, message the lead. "
    "Note decisions and failed approaches: whoever resumes the session gets those."
)
_FOR_A_CONNECTED_AGENT = (
    "For work that spans repos. add_repo or start_session opens a session around this checkout, and you then lead it: "
    "edit this repo yourself, delegate the others' edits, and wait. Note decisions and failed approaches."
)
_LONGEST_ANSWER = 2 * PAGE_CHARACTERS


def build_server(caller: Caller) -> MCPServer[None]:
    offered = [tool for tool in TOOLS if tool.for_repo_agents or caller.repo is None]
    instructions = _FOR_A_REPO_AGENT if caller.repo else _FOR_THE_LEAD if caller.bound else _FOR_A_CONNECTED_AGENT
    tools = [_served(tool, caller) for tool in offered]
    return MCPServer("poly", instructions=instructions, version=__version__, tools=tools, log_level="WARNING")


def _served(tool: Tool, caller: Caller) -> ServedTool:
    def call(**arguments: Any) -> CallToolResult:
        try:
            return _result(tool.function(caller, **arguments))
        except PolyError as error:
            return _result(f"{error.message} {error.hint or ''}".strip(), failed=True)
        except OSError as error:
            return _result(f"{error}. Tell the person.", failed=True)

    signature = inspect.signature(tool.function, eval_str=True)
    parameters = list(signature.parameters.values())[1:]
    call.__dict__["__signature__"] = signature.replace(parameters=parameters, return_annotation=CallToolResult)
    served = ServedTool.from_function(
        call,
        name=tool.function.__name__,
        description=" ".join((tool.function.__doc__ or "").split()),
        annotations=ToolAnnotations(read_only_hint=True) if tool.read_only else None,
        structured_output=False,
    )
    served.parameters = _compact(served.parameters, served.parameters.get("$defs", {}))
    return served


def _result(text: str, *, failed: bool = False) -> CallToolResult:
    if len(text) > _LONGEST_ANSWER:
        text = f"{text[:_LONGEST_ANSWER]}\n[{len(text) - _LONGEST_ANSWER:,} more characters were cut.]"
    # A file name that is not UTF-8 would otherwise end the connection.
    return CallToolResult(content=[TextContent(text=text.encode(errors="replace").decode())], is_error=failed)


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
