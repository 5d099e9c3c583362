"""Reading and writing the session."""

from pydantic import BaseModel

from polyharness.brief import build_brief
from polyharness.mcp.caller import Caller
from polyharness.mcp.tool import Tool, paged
from polyharness.operations import reading, writing
from polyharness.session.events import work
from polyharness.session.events.work import NoteKind


class Step(BaseModel):
    repo: str = ""
    text: str
    done: bool = False


def show_session(caller: Caller, page: int = 1) -> str:
    """The intent, plan, notes, repos and latest turns."""
    local = caller.local
    return paged(f"Workspace: {local.workspace}\n{build_brief(local, caller.repo)}", page)


def set_plan(caller: Caller, steps: list[Step], breaking: list[str] | None = None) -> str:
    """Replace the plan. Steps are in order. `breaking`: repos whose consumers must adapt."""
    ordered = [work.Step(repo=step.repo or None, text=step.text, done=step.done) for step in steps]
    writing.set_plan(caller.local, ordered, breaking, author=caller.author)
    return "The plan is set."


def set_summary(caller: Caller, text: str) -> str:
    """Replace the summary of the work as a whole."""
    writing.set_summary(caller.local, text, author=caller.author)
    return "The summary is set."


def note(caller: Caller, text: str, kind: NoteKind = "note") -> str:
    """Record something for whoever works on this later."""
    writing.add_note(caller.local, text, kind, author=caller.author)
    return "Noted."


def read_trace(caller: Caller, query: str = "", repo: str = "", turn: str = "", offset: int = 0) -> str:
    """Search or read what people and agents said and did, with tool output."""
    found = reading.read_trace(caller.local, repo=repo, turn=turn, query=query, offset=offset)
    more = f"\n[Call again with offset={found.next_offset} for more.]" if found.next_offset else ""
    return found.text + more


TOOLS = [
    Tool(show_session, for_repo_agents=True, read_only=True),
    Tool(set_plan),
    Tool(set_summary),
    Tool(note, for_repo_agents=True),
    Tool(read_trace, for_repo_agents=True, read_only=True),
]
