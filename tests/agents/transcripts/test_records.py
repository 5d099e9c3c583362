"""Records that are damaged, huge or rare."""

import json
import tracemalloc
from collections import Counter

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from polyharness.agents.transcripts import lines
from polyharness.agents.transcripts.reader import Transcript
from polyharness.agents.transcripts.registry import find_transcripts, read_transcript
from polyharness.session.events.turns import TurnEnded, TurnStarted
from tests.support.org import write


def user(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def assistant(*blocks, stop="end_turn", **fields):
    return {"type": "assistant", "message": {"content": list(blocks), "stop_reason": stop, **fields}}


def text(words):
    return {"type": "text", "text": words}


def transcript_of(folder, records, agent="claude"):
    path = folder / "talk.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return Transcript(agent, "talk", path, None, 1e9, "")


def story(folder, *records, agent="claude", live=False):
    skipped = Counter()
    events = read_transcript(transcript_of(folder, records, agent), skipped, person="dev", live=live)
    ends = (TurnStarted, TurnEnded)
    return [getattr(e, "prompt", None) or e.status for e in events if isinstance(e, ends)], skipped


def test_a_turn_in_progress_stays_open_only_while_the_transcript_is_live(tmp_path):
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {}}
    records = user("build it"), assistant(text("I will."), stop=None), assistant(call, stop="tool_use")
    assert story(tmp_path, *records, live=True)[0] == ["build it"]
    assert story(tmp_path, *records)[0] == ["build it", "cancelled"]


def test_what_the_person_did_not_ask_the_model_is_no_turn(tmp_path):
    turns, skipped = story(
        tmp_path,
        user("Caveat", isMeta=True),
        user("<command-name>/clear</command-name><command-args></command-args>"),
        user("<local-command-stdout></local-command-stdout>"),
        user("<command-name>/review</command-name><command-args>the diff</command-args>"),
        user("look here", isSidechain=True),
        assistant(text("Fine.")),
        user([text("and this"), {"type": "image"}]),
        user([text("[Request interrupted by user]")]),
    )
    assert turns == ["/review the diff", "done", "and this", "cancelled"]
    assert skipped == {"subagent record": 1, "attachment": 1}


def test_usage_that_is_repeated_for_each_block_counts_once(tmp_path):
    blocks = (assistant(text("Hi"), id="m", usage={"input_tokens": 10, "output_tokens": n}) for n in (1, 5))
    *_, ended = read_transcript(transcript_of(tmp_path, [user("hi"), *blocks]), Counter(), person="dev")
    assert (ended.usage.input_tokens, ended.usage.output_tokens) == (10, 5)


def test_a_compressed_codex_rollout_is_read_once(machine):
    records = [
        {"type": "session_meta", "payload": {"id": "one", "cwd": "/"}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "list it"}},
    ]
    plain, name = "".join(f"{json.dumps(one)}\n" for one in records), ".codex/sessions/2026/01/02/rollout-one.jsonl"
    for files in ({f"{name}.zst": zstandard.compress(plain.encode())}, {name: plain}):
        write(machine.root, files)
        [found] = find_transcripts("codex", Counter())
        assert (found.id, next(iter(read_transcript(found, Counter(), person="dev"))).prompt) == ("one", "list it")

    write(machine.root, {name: None, f"{name}.zst": b"not zstd"})
    [found] = find_transcripts("codex", skipped := Counter())
    assert (list(read_transcript(found, skipped, person="dev")), skipped) == ([], {lines.DAMAGED: 1})


def test_an_older_codex_rollout_is_read_from_its_model_calls(tmp_path):
    payloads = [
        ("event_msg", {"type": "user_message", "message": "list it"}),
        ("response_item", {"type": "function_call", "call_id": "1", "name": "shell", "arguments": '{"cmd": "ls"}'}),
        ("response_item", {"type": "function_call_output", "call_id": "1", "output": "a.txt"}),
        ("event_msg", {"type": "agent_message", "message": "One file."}),
    ]
    transcript = transcript_of(tmp_path, [{"type": kind, "payload": payload} for kind, payload in payloads], "codex")
    told = [event.describe() for event in read_transcript(transcript, Counter(), person="dev")]
    assert told == ["asked codex (lead): list it", "ls (completed)", "One file.", "done: One file."]


def test_an_older_gemini_document_is_read(machine):
    messages = [{"id": "1", "type": "user", "content": "hi"}, {"id": "2", "type": "gemini", "content": "Hello."}]
    write(machine.root, {".gemini/tmp/abc/chats/session-1.json": json.dumps({"messages": messages}, indent=2)})
    [transcript] = find_transcripts("gemini", Counter())
    *_, ended = read_transcript(transcript, Counter(), person="dev")
    assert ended.describe() == "done: Hello."


def test_an_oversized_record_is_counted_and_the_next_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_RECORD", 200)
    assert story(tmp_path, user("x" * 1000), user("hi"), assistant(text("Hello."))) == (
        ["hi", "done"],
        {"oversized record": 1},
    )


def test_memory_does_not_grow_with_the_transcript(tmp_path):
    call = assistant({"type": "tool_use", "id": "1", "name": "Read", "input": {}}, stop="tool_use")
    result = user([{"type": "tool_result", "tool_use_id": "1", "content": "some text " * 10_000}])
    transcript = transcript_of(tmp_path, [user("read it all"), *[call, result] * 300])
    tracemalloc.start()
    events = sum(1 for _ in read_transcript(transcript, Counter(), person="dev"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert events == 302
    assert peak < transcript.path.stat().st_size / 10


def test_files_that_cannot_be_read_are_counted(machine):
    write(machine.root, {".local/share/opencode/opencode.db": "no database", ".claude/projects/p/agent-1.jsonl": ""})
    (machine.root / ".claude/projects/p/folder.jsonl").mkdir()
    skipped = Counter()
    assert not [*find_transcripts("opencode", skipped), *find_transcripts("claude", skipped)]
    assert skipped == {"unreadable file": 2, "subagent conversation": 1}


WORDS = st.sampled_from(
    ["type", "user", "assistant", "gemini", "message", "content", "text", "id", "event_msg", "payload", "timestamp"]
)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner),
    max_leaves=4,
)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.lists(
        st.fixed_dictionaries({"type": WORDS, "message": VALUES, "payload": VALUES, "content": VALUES}), max_size=4
    )
)
def test_records_of_any_shape_give_whole_turns(tmp_path, agent, records):
    events = list(read_transcript(transcript_of(tmp_path, records, agent), Counter(), person="dev"))
    started, ended = ([e.turn for e in events if isinstance(e, kind)] for kind in (TurnStarted, TurnEnded))
    assert started == ended
