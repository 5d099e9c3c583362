"""Reading and writing the session."""

from polyharness.brief import build_brief
from polyharness.mcp.caller import Caller
from polyharness.mcp.tool import Tool, paged
from polyharness.session.events.work import NoteAdded, NoteKind


def show_session(caller: Caller, page: int = 1) -> str:
    """The intent, plan, notes, repos and latest turns."""
    return paged(build_brief(caller.local, caller.repo), page)


def note(caller: Caller, text: str, kind: NoteKind = "note") -> str:
    """Record something for whoever works on this later."""
    caller.local.record(NoteAdded(note_kind=kind, text=text), author=caller.author)
    return "Noted."


TOOLS = [Tool(show_session, for_repo_agents=True, read_only=True), Tool(note, for_repo_agents=True)]
