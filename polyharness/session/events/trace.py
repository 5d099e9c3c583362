"""What an agent did during a turn, in one shape for all agents."""

from typing import Literal

from pydantic import Field

from polyharness.session.events.base import Event, Id, Record, Text


class TraceEvent(Event):
    """Goes to the trace stream, which opening a session never reads. Its author says which agent, in which repo."""

    turn: Id


class AgentSaid(TraceEvent):
    """A piece of the answer. The pieces of a turn, joined in order, give its text."""

    kind: Literal["agent_said"] = "agent_said"
    text: Text

    def describe(self) -> str:
        return self.text


class AgentThought(TraceEvent):
    kind: Literal["agent_thought"] = "agent_thought"
    text: Text

    def describe(self) -> str:
        return f"thought: {self.text}"


class Edit(Record):
    path: Text
    old: Text | None = None
    new: Text
    line: int | None = None
    """Where `old` and `new` begin in the file, if they are known to be whole lines."""


class ToolCalled(TraceEvent):
    """The state of one tool call. A later event with the same `call` replaces it."""

    kind: Literal["tool_called"] = "tool_called"
    call: str
    title: Text
    tool: str = "other"
    """ACP's kind of tool: read, edit, execute, ..."""
    status: str = "pending"
    """pending, in_progress, completed or failed."""
    input: Text | None = None
    output: Text | None = None
    paths: list[Text] = Field(default_factory=list)
    edits: list[Edit] = Field(default_factory=list)
    mcp_tool: Text | None = None
    """`server/tool`, where the agent says that this is an MCP call."""
    parent: str | None = None
    """The call that started the subagent whose call this is."""

    def describe(self) -> str:
        return f"{self.title} ({self.status.replace('_', ' ')})"


class Todo(Record):
    text: Text
    status: str
    """pending, in_progress or completed."""


class TodosSet(TraceEvent):
    """The agent's own list of things to do. A later one in the same turn replaces it."""

    kind: Literal["todos_set"] = "todos_set"
    todos: list[Todo]

    def describe(self) -> str:
        return f"to do: {'; '.join(todo.text for todo in self.todos if todo.status != 'completed') or 'nothing'}"


class ContextReset(TraceEvent):
    kind: Literal["context_reset"] = "context_reset"
    how: str
    """`cleared` or `compacted`."""

    def describe(self) -> str:
        return f"The context was {self.how}. The agent is briefed again with its next prompt."


class PermissionDecided(TraceEvent):
    """For the record only. It grants nothing to a later turn, or on another machine."""

    kind: Literal["permission_decided"] = "permission_decided"
    call: str
    title: Text
    allowed: bool
    reason: Text

    def describe(self) -> str:
        return f"{'allowed' if self.allowed else 'refused'} {self.title}: {self.reason}"
