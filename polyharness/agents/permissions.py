"""Which requests are settled without the person, and what the person is shown of the rest."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from polyharness.agents import grants
from polyharness.agents.edits import patch_of, text_of
from polyharness.agents.write_scope import WRITING_TOOLS, WriteScope
from polyharness.base.errors import PolyError
from polyharness.session.events.trace import Edit, ToolCalled

if TYPE_CHECKING:
    from polyharness.agents.commands import TestsOf
    from polyharness.agents.shell import ShellCall

Approve = Literal["ask", "edits", "all"]

SERVER = "poly"

UNASKED_TOOLS = (
    *("find_repos", "affected", "why", "start_session", "add_repo", "show_session", "set_plan", "set_summary", "note"),
    *("reference_session", "read_trace", "delegate", "wait", "send_message", "stop_agent", "link", "open_prs"),
    *("ci_status", "ci_log", "search_sessions", "blame", "add_lesson", "rate_lesson"),
)
"""They need no permission. Those that reach beyond the session ask the person themselves."""

LEAVES_PLAN_MODE = "switch_mode"
"""ACP's kind for the call with which an agent puts its own plan to the person."""

_UNASKED = {f"{SERVER}/{tool}" for tool in UNASKED_TOOLS}
_VERIFY = f"{SERVER}/verify"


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


@dataclass(frozen=True)
class Need:
    """What a call needs in order to be allowed."""

    settled: Ruling | None = None
    """Whatever the policy and the grants, unless it only reads and the person wants to be asked about that."""
    offer: Sequence[str] = ()
    """What "allow for the session" grants."""
    others: Sequence[Sequence[str]] = ()
    """Other sets of grants that cover it."""
    only_reads: bool = False
    """It reads the session's repos, and does nothing else."""


def need_of(
    call: ToolCalled, scope: WriteScope, command: "ShellCall | None" = None, tests_of: "TestsOf" = lambda repo: ()
) -> Need:
    """It can ask git, so it blocks."""
    targets = scope.targets(call)
    if objection := next(filter(None, map(scope.objection, targets)), None):
        return Need(Ruling(False, objection))
    if call.mcp_tool in _UNASKED:
        return Need(Ruling(True, "it is one of poly's tools"))
    parts = (call.tool, call.title, call.input or "", *map(str, targets))
    exact = [hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()]
    if _reads_another_repo(call, scope):
        return Need(Ruling(True, "it reads a repo of the session"), offer=exact, only_reads=True)
    if call.tool == LEAVES_PLAN_MODE:
        return Need()
    if call.tool in WRITING_TOOLS and targets and all(_is_source_file(path, scope) for path in targets):
        return Need(offer=[grants.EDITS], others=[[grants.edits_in(scope.repo_of(path) or "") for path in targets]])
    if call.mcp_tool == _VERIFY:
        return Need(offer=[grants.TESTS], others=[exact])
    if command and not (call.mcp_tool or targets):
        from polyharness.agents.commands import CommandJudge

        if (needed := CommandJudge(scope, tests_of).grants_for(command)) is not None:
            return Need(offer=needed or exact, others=[exact], only_reads=not needed)
    return Need(offer=exact)


def rule_on(need: Need, policy: Policy, granted: Collection[str], *, asks_to_read: bool = False) -> Ruling | None:
    """None if the person must decide."""
    if need.settled and not (need.only_reads and asks_to_read):
        return need.settled
    is_edit = grants.EDITS in need.offer
    if policy.approve == "all" or (policy.approve == "edits" and is_edit):
        return Ruling(True, f"--approve {policy.approve}")
    if need.only_reads and not (asks_to_read or policy.approve == "ask"):
        return Ruling(True, "it only reads the session's repos")
    covering = [need.offer, *need.others, *([[grants.EVERYTHING]] if policy.attended and need.offer else [])]
    if any(keys and all(key in granted for key in keys) for keys in covering):
        return Ruling(True, "the person allowed it for the session")
    if policy.asks:
        return None
    return Ruling(False, f"nobody was there to ask; --approve {'edits' if is_edit else 'all'} would allow it")


def title_of(call: ToolCalled) -> str:
    if call.mcp_tool == _VERIFY:
        return "Verify: run the repos' tests against each other's changes"
    return call.title if not call.mcp_tool else "Use {2}, a tool of {0}".format(*call.mcp_tool.partition("/"))


def detail_of(call: ToolCalled, scope: WriteScope) -> str:
    """The diff, or else the arguments that the title does not give."""
    if call.edits:
        shown = {scope.resolve(edit.path) for edit in call.edits}
        # A file that is renamed, or whose change is too large for the agent to send, is at least named.
        unshown = (Edit(path=str(path), old="", new="") for path in scope.targets(call) if path not in shown)
        return "\n".join(_patch(edit, scope) for edit in (*call.edits, *unshown))
    if call.tool == LEAVES_PLAN_MODE and call.output:
        return call.output
    if not call.input:
        return call.output or "\n".join(call.paths)
    said = (f"command: {call.title}", f"cwd: {scope.folder}")
    return re.sub(rf"(?m)^({'|'.join(map(re.escape, said))})$\n?", "", call.input).rstrip("\n")


def _is_source_file(path: Path, scope: WriteScope) -> bool:
    """To delete or move a folder would take whatever else is in it, `.git` included."""
    return scope.is_source(path) and not os.path.isdir(path)  # noqa: PTH112 - Path would raise for a long name


def _reads_another_repo(call: ToolCalled, scope: WriteScope) -> bool:
    """Agents ask before they look outside their folder. In their own, they ask only if the person has set that."""
    is_reading = call.tool in ("read", "search") and not re.search(r"(?m)^command: ", call.input or "")
    paths = [scope.resolve(path) for path in call.paths] if is_reading else []
    if not (paths and all(map(scope.is_neighbour, paths))):
        return False
    if call.tool == "read":
        return True
    patterns = [line for line in (call.input or "").split("\n") if line.partition(": ")[2] not in call.paths]
    with suppress(PolyError, OSError):
        return not any(re.search(r"\.\.|: [/~]", line) for line in patterns) and not any(map(scope.hides_files, paths))
    return False


def _patch(edit: Edit, scope: WriteScope) -> str:
    file = scope.resolve(edit.path)
    if edit.old is None and (replaced := text_of(file)):  # Some agents report writing over a file as making one.
        edit = Edit(path=edit.path, old=replaced, new=edit.new, line=1)
    return patch_of(edit, scope.show(file))
