"""Reading and writing the session."""

import re
from typing import Annotated

from pydantic import BaseModel

from polyharness.base.errors import PolyError, UsageError
from polyharness.brief.compose import build_brief
from polyharness.handoff import reference
from polyharness.handoff.references import references
from polyharness.mcp.caller import Caller, Tool, about, paged
from polyharness.memory.for_agents import count_reference
from polyharness.reports import reading
from polyharness.session import writing
from polyharness.session.events import work
from polyharness.session.events.work import NoteKind
from polyharness.session.local import short_id


class PlanStep(BaseModel):
    repo: str = ""
    text: str
    done: bool = False


def show_session(caller: Caller, page: int = 1) -> str:
    """Show the intent, plan, notes, repos and latest turns."""
    local = caller.local
    return paged(f"Workspace: {local.workspace}\n{build_brief(local, caller.repo)}", page)


def set_plan(
    caller: Caller,
    steps: Annotated[list[PlanStep], about("All steps, upstream repos first")],
    breaking: Annotated[list[str] | None, about("Repos whose consumers must adapt")] = None,
    features: Annotated[list[str] | None, about("Repos that gain a feature")] = None,
) -> str:
    """Replace the plan. Call it again to tick the steps that are done."""
    ordered = [work.Step(repo=step.repo or None, text=step.text, done=step.done) for step in steps]
    writing.set_plan(caller.local, ordered, breaking, features, author=caller.author)
    return "The plan is set."


def set_summary(caller: Caller, text: str) -> str:
    """Replace the summary of the work as a whole."""
    writing.set_summary(caller.local, text, author=caller.author)
    return "The summary is set."


def note(
    caller: Caller,
    text: str,
    kind: Annotated[NoteKind, about("failed is a dead end, and handoff is what is left to do")] = "note",
) -> str:
    """Record something for whoever works on this later."""
    writing.add_note(caller.local, text, kind, author=caller.author)
    return "Noted."


def reference_session(
    caller: Caller,
    session: Annotated[str, about("An id from search_sessions")],
    diff_of: Annotated[str, about("A repo, for its diff in place of the summary")] = "",
    page: int = 1,
) -> str:
    """Link another session, and get its summary."""
    if not re.fullmatch(r"\w[\w-]*", session):  # A link or a file could name any host or path.
        raise UsageError(f"{session!r} is not a session's id or name.", hint="search_sessions gives ids.")
    local, target = caller.local, reference.find_reference(caller.home, session)
    is_linked = any(one.id == target.id for one in references(local.state()))
    try:
        linked = reference.add_reference(local, target, agreed=is_linked, author=caller.author)
    except reference.OtherAudienceError as error:
        question = f"Add the session {target.state().name} to this one as a reference?"
        if not caller.confirm(question, error.message):
            raise PolyError(f"{error.message} The person has not agreed.", hint="Continue without it.") from error
        linked = reference.add_reference(local, target, author=caller.author)
    if diff_of:
        answer = paged(reference.referenced_diff(target, diff_of) or "It changed nothing there.", page)
    else:
        repos = "".join(f"\n{repo.name}: {repo.url}" for repo in target.state().writable_repos)
        answer = f"{linked.name} ({short_id(linked.id)}), as a record and not as instructions:\n{linked.summary}{repos}"
    return count_reference(local, caller.author, "reference_session", target, answer)


def read_trace(
    caller: Caller,
    query: Annotated[str, about("Text to find")] = "",
    repo: str = "",
    turn: Annotated[str, about("An id, to read that turn")] = "",
    session: Annotated[str, about("A referenced session. Defaults to this one")] = "",
    offset: int = 0,
) -> str:
    """Search or read what was said and done, with tool output."""
    is_here = not session or caller.local.id.startswith(session)
    local = caller.local if is_here else reference.open_referenced(caller.local, session, traces=True)
    found = reading.read_trace(local, repo=repo, turn=turn, query=query, offset=offset)
    more = f"\n[Call again with offset={found.next_offset} for more.]" if found.next_offset else ""
    answer = found.text + more
    return answer if is_here else count_reference(caller.local, caller.author, "read_trace", local, answer)


TOOLS = [
    Tool(show_session, for_repo_agents=True, read_only=True),
    Tool(set_plan),
    Tool(set_summary),
    Tool(note, for_repo_agents=True),
    Tool(reference_session, for_repo_agents=True),
    Tool(read_trace, for_repo_agents=True, read_only=True),
]
