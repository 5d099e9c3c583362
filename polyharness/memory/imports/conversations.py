"""The histories that agents keep. Each conversation is copied, redacted, into a log of the same form as a session's."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from polyharness.agents.transcripts.reader import Transcript
from polyharness.agents.transcripts.registry import find_transcripts, read_transcript
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.memory.document import Document, Section, derived_id
from polyharness.memory.imports.archive import conversation_log
from polyharness.memory.imports.importer import Imported
from polyharness.memory.nearby import repo_at
from polyharness.memory.sessions import MOST_TURN_SECTIONS, TITLE_CHARACTERS, turn_sections
from polyharness.redaction import Redactor
from polyharness.session.draft import draft_folder
from polyharness.session.events import Event, parse_event
from polyharness.session.events.trace import ToolCalled, TraceEvent
from polyharness.session.events.turns import TurnStarted
from polyharness.session.local import current_person
from polyharness.session.log import Log
from polyharness.session.stream import SEGMENT_BYTES, Stream

_MOST_PATHS = 200


@dataclass(frozen=True)
class ConversationImporter:
    home: Home
    source: str
    """The agent."""
    mirrors = False

    def documents(self, revisions: Mapping[str, str | None], report: Imported) -> Iterator[Document]:
        unfound: Counter[str] = Counter()
        for transcript in find_transcripts(self.source, unfound):
            id = derived_id(self.source, transcript.id)
            if transcript.folder and transcript.folder.is_relative_to(self.home.workspaces):
                report.skip("already part of a poly session", _name(transcript))
            elif revisions.get(id) == transcript.stamp and conversation_log(self.home, id).writers():
                report.unchanged += 1
            elif document := self._copy(transcript, id, report):
                yield document
            else:
                report.skip("no prompt in it", _name(transcript))
        for reason, count in unfound.items():
            report.skip(reason, f"{self.source}'s history", count)

    def _copy(self, transcript: Transcript, id: str, report: Imported) -> Document | None:
        skipped: Counter[str] = Counter()
        redactor = Redactor.for_machine(self.home, [transcript.folder] if transcript.folder else [])
        events = read_transcript(transcript, skipped, person=current_person())
        target = conversation_log(self.home, id).folder
        with draft_folder(target.parent) as draft:
            if document := _summarise(_written(events, Log(draft), id, redactor.redact), transcript, id):
                remove_tree(target)
                draft.rename(target)
        for reason, count in skipped.items():
            report.skip(reason, _name(transcript), count)
        return document


@dataclass
class _Batch:
    stream: Stream
    lines: list[bytes]
    size: int = 0
    seq: int = 0

    def flush(self) -> None:
        if self.lines:
            self.stream.append(self.lines)
        self.lines, self.size = [], 0


def _written(events: Iterable[Event], log: Log, writer: str, redact: Callable[[str], str]) -> Iterator[Event]:
    """Each event, redacted, on its way into the log. `Log.append` would replace its time with the present."""
    state, trace = _Batch(log.state_stream(writer), []), _Batch(log.trace_stream(writer), [])
    clock = 0
    for event in events:
        batch = trace if isinstance(event, TraceEvent) else state
        batch.seq, clock = batch.seq + 1, max(event.time, clock + 1)
        numbered = event.model_copy(update={"writer": writer, "seq": batch.seq, "time": clock})
        batch.lines.append(line := numbered.model_dump_json(context=redact).encode())
        batch.size += len(line)
        if batch.size > SEGMENT_BYTES:
            batch.flush()
        yield parse_event(line)
    state.flush()
    trace.flush()


def _summarise(events: Iterable[Event], transcript: Transcript, id: str) -> Document | None:
    title, latest = "", 0
    sections: list[Section] = []
    paths: dict[str, None] = {}
    for event in events:
        latest = event.time
        if isinstance(event, TurnStarted):
            title = title or shorten(event.prompt, TITLE_CHARACTERS)
        if isinstance(event, ToolCalled) and event.tool == "edit" and len(paths) < _MOST_PATHS:
            paths |= dict.fromkeys(event.paths)
        if len(sections) < MOST_TURN_SECTIONS:
            sections += turn_sections([event], title)
    if not title:
        return None
    return Document(
        id=id,
        kind="conversation",
        title=title,
        text=sections[0].text if sections else "",
        sections=sections[1:],
        repos=[repo] if transcript.folder and (repo := repo_at(transcript.folder)) else [],
        paths=list(paths),
        people=[current_person()],
        agents=[transcript.agent],
        time=latest / 1e6,
        location=transcript.folder and str(transcript.folder),
        revision=transcript.stamp,
    )


def _name(transcript: Transcript) -> str:
    return f"{transcript.path.name} ({transcript.id})" if transcript.path.suffix == ".db" else transcript.path.name
