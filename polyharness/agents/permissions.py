"""Which requests are settled without the person, and what the person is shown of the rest."""

import difflib
import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from polyharness.agents.write_scope import WRITING_TOOLS, WriteScope
from polyharness.session.events.trace import Edit, ToolCalled

Approve = Literal["ask", "edits", "all"]

SERVER = "poly"

UNASKED_TOOLS = (
    *("find_repos", "affected", "why", "start_session", "add_repo", "show_session", "set_plan", "set_summary", "note"),
    *("reference_session", "read_trace", "delegate", "wait", "send_message", "stop_agent", "link", "open_prs"),
    *("ci_status", "ci_log", "search_sessions", "blame", "add_lesson", "rate_lesson"),
)
"""They need no permission. Those that reach beyond the session ask the person themselves."""

_UNASKED = {f"{SERVER}/{tool}" for tool in UNASKED_TOOLS}


@dataclass(frozen=True)
class Policy:
    approve: Approve | None = None
    attended: bool = False
    """A person is there to ask."""

    @property
    def asks(self) -> bool:
        return self.attended or self.approve == "ask"


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    reason: str


def rule_on(call: ToolCalled, write_scope: WriteScope, policy: Policy, grants: Collection[str]) -> Ruling | None:
    """None if the person must decide."""
    if objection := next(filter(None, map(write_scope.objection, write_scope.targets(call))), None):
        return Ruling(False, objection)
    if call.mcp_tool in _UNASKED:
        return Ruling(True, "it is one of poly's tools")
    if _reads_another_repo(call, write_scope):
        return Ruling(True, "it reads a repo of the session")
    if policy.approve == "all" or (policy.approve == "edits" and _edits_source(call, write_scope)):
        return Ruling(True, f"--approve {policy.approve}")
    if grant_for(call, write_scope) in grants:
        return Ruling(True, "the person allowed it for the session")
    if policy.asks:
        return None
    flag = "--approve edits" if _edits_source(call, write_scope) else "--approve all"
    return Ruling(False, f"nobody was there to ask; {flag} would allow it")


def grant_for(call: ToolCalled, write_scope: WriteScope) -> str:
    """What "allow for the session" covers: all edits of source files, or else this very call."""
    if _edits_source(call, write_scope):
        return "edits"
    parts = (call.tool, call.title, call.input or "", *map(str, write_scope.targets(call)))
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()


def detail_of(call: ToolCalled, write_scope: WriteScope) -> str:
    """The diff, or else the command and its arguments."""
    diffs = [_diff(edit, write_scope.show(write_scope.folder / edit.path)) for edit in call.edits]
    return "\n".join(diffs) or call.input or call.output or "\n".join(call.paths)


def _reads_another_repo(call: ToolCalled, write_scope: WriteScope) -> bool:
    """Agents ask before they look outside their folder. In their own, they ask only if the person has set that."""
    paths = [write_scope.resolve(path) for path in call.paths] if call.tool == "read" else []
    return bool(paths) and all(map(write_scope.is_neighbour, paths))


def _edits_source(call: ToolCalled, write_scope: WriteScope) -> bool:
    targets = write_scope.targets(call)
    return call.tool in WRITING_TOOLS and bool(targets) and all(map(write_scope.is_source, targets))


def _diff(edit: Edit, name: str) -> str:
    before = "/dev/null" if edit.old is None else name
    return "\n".join(
        difflib.unified_diff((edit.old or "").splitlines(), edit.new.splitlines(), before, name, lineterm="")
    )
