import json
import subprocess
import sys
import time

import pytest

from polyharness.base.errors import PolyError
from polyharness.session import stream
from polyharness.session.events import Author, Event
from polyharness.session.events.trace import AgentSaid
from polyharness.session.events.work import NoteAdded, PlanSet, Step
from polyharness.session.log import Log

pytestmark = pytest.mark.slow

FIRST, SECOND, TURN = "a" * 16, "b" * 16, "c" * 16


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "writers")


def append(log, *events, writer=FIRST, redact=str):
    return log.append(writer, events, author=Author(person="dev"), redact=redact)


def segment(log):
    return log.state_stream(FIRST).segments()[-1]


def add_line(log, **fields):
    envelope = {"v": 1, "writer": FIRST, "seq": 2, "time": time.time_ns() // 1000, "author": {"person": "dev"}}
    with segment(log).open("a") as file:
        file.write(json.dumps(envelope | fields) + "\n")


def test_events_come_back_numbered_and_signed(log):
    written = append(log, NoteAdded(text="one"), NoteAdded(text="two"))
    assert list(log.events()) == written
    assert [(e.seq, e.writer, e.author.person) for e in written] == [(1, FIRST, "dev"), (2, FIRST, "dev")]


def test_the_trace_is_a_stream_apart(log):
    append(log, NoteAdded(text="state"), AgentSaid(turn=TURN, text="trace"))
    assert [event.text for event in log.events()] == ["state"]
    assert [(event.text, event.seq) for event in log.trace()] == [("trace", 1)]


def test_a_reply_follows_what_it_saw_even_when_that_clock_ran_ahead(log, monkeypatch):
    with monkeypatch.context() as fast_clock:
        in_an_hour = time.time_ns() + 3600 * 10**9
        fast_clock.setattr(time, "time_ns", lambda: in_an_hour)
        append(log, NoteAdded(text="question"), writer=SECOND)
    append(log, NoteAdded(text="reply"))
    assert [event.text for event in log.events()] == ["question", "reply"]


def test_a_torn_tail_is_ignored_and_then_cut(log):
    append(log, NoteAdded(text="whole"))
    with segment(log).open("ab") as file:
        file.write(b'{"kind":"note_added","text":"' + b"x" * 10_000)
    assert [event.text for event in log.events()] == ["whole"]
    append(log, NoteAdded(text="next"))
    assert [(event.seq, event.text) for event in log.events()] == [(1, "whole"), (2, "next")]


def test_segments_are_read_as_one_stream_from_any_point(log, monkeypatch):
    monkeypatch.setattr(stream, "SEGMENT_BYTES", 400)
    for number in range(1, 13):
        append(log, AgentSaid(turn=TURN, text=str(number)))
    trace = log.trace_stream(FIRST)
    assert len(trace.segments()) > 3
    for after in range(13):
        assert [event.seq for event in trace.events(after=after)] == list(range(after + 1, 13))
    assert [event.seq for event in log.trace_backwards()] == list(range(12, 0, -1))


def test_free_text_is_redacted_at_any_depth_and_names_are_not(log):
    append(log, PlanSet(steps=[Step(repo="hush", text="say hush")]), redact=lambda text: text.replace("hush", "*"))
    (plan,) = log.events()
    assert (plan.steps[0].repo, plan.steps[0].text) == ("hush", "say *")


def test_text_that_is_not_unicode_is_still_logged(log):
    append(log, NoteAdded(text="caf\udce9 \u2028 line\nbreak"))
    assert [event.text for event in log.events()] == ["caf? \u2028 line\nbreak"]


def test_unknown_kinds_and_fields_are_kept(log):
    append(log, NoteAdded(text="known"))
    add_line(log, kind="from_the_future", colour="teal")
    append(log, NoteAdded(text="later"))
    _, unknown, later = log.events()
    assert (type(unknown), unknown.colour, later.seq) == (Event, "teal", 3)


def test_a_newer_format_asks_for_an_upgrade(log):
    append(log, NoteAdded(text="known"))
    add_line(log, kind="note_added", v=2)
    with pytest.raises(PolyError, match="newer poly"):
        list(log.events())


@pytest.mark.parametrize(
    "fault", [{"folder": "../out"}, {"folder": ".git"}, {"branch": "--force"}, {"base_sha": "--output=x"}]
)
def test_an_event_cannot_name_an_outside_path_or_an_option(log, fault):
    append(log, NoteAdded(text="known"))
    fine = {"repo": "ui", "url": "/ui", "folder": "ui", "branch": "b", "default_branch": "main", "base_sha": "0" * 40}
    add_line(log, kind="repo_added", **fine | fault)
    with pytest.raises(PolyError, match=f"line 2: bad {next(iter(fault))}"):
        list(log.events())


def test_eight_processes_sharing_a_writer_lose_nothing(log):
    script = f"""
import sys, pathlib
from polyharness.session.events import Author
from polyharness.session.events.work import NoteAdded
from polyharness.session.log import Log
for number in range(20):
    note = NoteAdded(text=f"{{sys.argv[1]}}:{{number}}")
    Log(pathlib.Path({str(log.folder)!r})).append({FIRST!r}, [note], author=Author(person="dev"), redact=str)
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, str(process)]) for process in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    events = list(log.events())
    assert [event.seq for event in events] == list(range(1, 161))
    assert {event.text for event in events} == {f"{process}:{number}" for process in range(8) for number in range(20)}
