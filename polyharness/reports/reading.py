"""Reading a session in depth: its log, its trace and its diff."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, islice

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.handoff.locate import refresh_or_make_do
from polyharness.handoff.reference import referenced_diff
from polyharness.session.events import Event
from polyharness.session.events.trace import ToolCalled
from polyharness.session.local import LocalSession, short_id
from polyharness.session.state import SessionRepo
from polyharness.session.timeline import all_events, joined, repo_of
from polyharness.workspace.changes import (
    FileChange,
    changed_files,
    files_in_patch,
    oversized_files,
    patch,
    working_tree,
)
from polyharness.workspace.checkout import read_status
from polyharness.workspace.strays import described, strays_among

_PAGE_CHARACTERS = 6000
_ENTRY_CHARACTERS = 1500


@dataclass(frozen=True)
class TracePage:
    text: str
    next_offset: int | None


@dataclass(frozen=True)
class RepoDiff:
    repo: str
    base_sha: str
    files: list[FileChange]
    patch: str
    error: PolyError | None = None
    oversized: list[str] = field(default_factory=list)
    """New and edited files that are left out by their size."""
    strays: list[str] = field(default_factory=list)
    """New files and folders that poly does not commit, each with what it is."""


def read_log(
    local: LocalSession,
    *,
    repo: str | None = None,
    turn: str | None = None,
    query: str | None = None,
    trace: bool = True,
    last: int | None = None,
) -> Iterable[Event]:
    """Oldest first, and streamed. `query` keeps the events that hold all of its words."""
    if trace and local.workspace is None:
        refresh_or_make_do(local, traces=True, parts=False)
    session = local.state()
    events: Iterator[Event] = all_events(local.log, trace=trace)
    if repo:
        name = session.repo(repo).name
        events = (event for event in events if repo_of(event) == name)
    if turn:
        events = (event for event in events if str(getattr(event, "turn", "")).startswith(turn))
    events = joined(events)
    if words := (query or "").casefold().split():
        events = (event for event in events if all(word in _in_full(event).casefold() for word in words))
    return events if last is None else deque(events, maxlen=last)


def read_trace(
    local: LocalSession, *, repo: str | None = None, turn: str | None = None, query: str | None = None, offset: int = 0
) -> TracePage:
    """One page of the log for an agent, tool output included."""
    offset = max(offset, 0)
    entries: list[str] = []
    size = 0
    events = read_log(local, repo=repo, turn=turn, query=query)
    for event in islice(filterfalse(_is_look_up, events) if query else events, offset, None):
        if size > _PAGE_CHARACTERS:
            return TracePage("\n".join(entries), offset + len(entries))
        of_turn = f" turn {short_id(str(id))}" if (id := getattr(event, "turn", None)) else ""
        body = _excerpt(_in_full(event), query, _PAGE_CHARACTERS if turn else _ENTRY_CHARACTERS).replace("\n", "\n  ")
        entries.append(f"[{event.at:%Y-%m-%d %H:%M}{of_turn}] {event.author}: {body}")
        size += len(entries[-1])
    return TracePage("\n".join(entries) or "Nothing matches.", None)


def diff_session(local: LocalSession, repos: Sequence[str] = ()) -> list[RepoDiff]:
    """Since each repo's base; with no workspace, as of the last snapshot. A patch's paths start with the folder."""
    session = local.state()

    def diff(repo: SessionRepo) -> RepoDiff:
        if local.workspace is None:
            text = referenced_diff(local, repo.name)
            return RepoDiff(repo.name, repo.base_sha, files_in_patch(text), text)
        path = local.checkout(repo)
        tree = working_tree(path)
        text = patch(path, repo.base_sha, tree, prefix=f"{repo.folder}/")
        files = changed_files(path, repo.base_sha, tree)
        strays = described(strays_among(path, read_status(path).uncommitted), local.redactor)
        return RepoDiff(repo.name, repo.base_sha, files, text, oversized=oversized_files(path), strays=strays)

    return [
        RepoDiff(repo.name, repo.base_sha, [], "", result) if isinstance(result, PolyError) else result
        for repo, result in for_each(session.select(repos), diff).items()
    ]


def _is_look_up(event: Event) -> bool:
    """A search would find itself, and copies of what earlier searches found."""
    return isinstance(event, ToolCalled) and event.mcp_tool == "poly/read_trace"


def _in_full(event: Event) -> str:
    if not isinstance(event, ToolCalled):
        return event.describe()
    edits = (f"{edit.path} became:\n{edit.new}" for edit in event.edits)
    return "\n".join(filter(None, (event.describe(), event.input, *edits, event.output)))


def _excerpt(text: str, query: str | None, width: int) -> str:
    """At most `width` characters, around the query's first word."""
    word = next(iter((query or "").lower().split()), "")
    start = max(0, min(text.lower().find(word) - width // 3, len(text) - width))
    return ("…" if start else "") + text[start : start + width] + ("…" if start + width < len(text) else "")
