"""Every reader, on what its real agent wrote."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from polyharness.agents.transcripts.registry import READERS, find_transcripts, read_transcript
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted
from tests.support.model import Run, Say, Write
from tests.support.real_agents import install_agent, run_headless


def read(agent, **options):
    skipped = Counter()
    [transcript] = find_transcripts(agent, skipped)
    return transcript, list(read_transcript(transcript, skipped, person="dev", **options)), skipped


def every(kind, events):
    return [event for event in events if isinstance(event, kind)]


def damage(transcript):
    if transcript.path.suffix == ".db":
        with closing(sqlite3.connect(transcript.path)) as database, database:
            for number, data in enumerate(['{"type": "hologram"}', '{"type": "te']):
                copy = "INSERT INTO part SELECT id || ?, message_id, session_id, 1, 1, ? FROM part LIMIT 1"
                database.execute(copy, (number, data))
    else:
        with transcript.path.open("a") as file:
            file.write('{"type": "hologram"}\n{"type": "us')


@pytest.mark.slow
@pytest.mark.contract
@pytest.mark.parametrize("agent", READERS)
def test_a_conversation_becomes_turns_and_a_trace(machine, model, org, agent):
    install_agent(machine, agent, model)
    org.add("ui")
    repo = org.clones / "ui"
    model.when("greeting", Write(str(repo / "hi.txt"), "héllo\n"), Run("/bin/cat hi.txt"), Say("I wrote it."))
    model.when("thanks", Say("Any time."))
    assert not list(find_transcripts(agent, Counter()))

    run_headless(machine, agent, "greeting", repo)
    earlier, first_turn, _ = read(agent, live=True)
    run_headless(machine, agent, "thanks", repo, follow_up=True)
    transcript, events, skipped = read(agent)

    assert (transcript.id, transcript.folder, skipped) == (earlier.id, repo, {})
    assert transcript.stamp != earlier.stamp
    assert events[: len(first_turn)] == first_turn
    assert [type(event) for event in first_turn] == [TurnStarted, ToolCalled, ToolCalled, AgentSaid, TurnEnded]
    assert [(turn.prompt, str(turn.author)) for turn in every(TurnStarted, events)] == [
        ("greeting", "dev"),
        ("thanks", "dev"),
    ]
    assert [(t.status, t.answer, t.usage.input_tokens, t.usage.output_tokens) for t in every(TurnEnded, events)] == [
        ("done", "I wrote it.", 3000, 300),
        ("done", "Any time.", 1000, 100),
    ]
    write, run = every(ToolCalled, events)
    assert (write.tool, write.paths, write.edits[0].new) == ("edit", ["hi.txt"], "héllo\n")
    assert (run.tool, run.title, run.status, run.author.agent) == ("execute", "/bin/cat hi.txt", "completed", agent)
    assert "héllo" in run.output
    assert (repo / "pyproject.toml").stat().st_mtime < events[0].at.timestamp() < events[-1].at.timestamp()
    assert not list(find_transcripts(agent, Counter(), since=transcript.modified + 60))

    damage(transcript)
    assert read(agent)[1:] == (events, {"unknown record: hologram": 1, "cut-off or damaged record": 1})
