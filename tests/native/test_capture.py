import json
import time
from datetime import UTC, datetime

import pytest

from polyharness.native.capture import Capture, WantedConversation
from polyharness.session.events.turns import TurnStarted
from tests.support.sessions import open_session


class Conversation:
    """One of Claude Code's files, growing."""

    def __init__(self, machine, name, folder):
        self.path = machine.root / ".claude/projects/any" / f"{name}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def add(self, role, *blocks, stop=None):
        time.sleep(0.002)  # Transcripts count in milliseconds.
        message = {"content": list(blocks), "stop_reason": stop}
        record = {"type": role, "message": message, "cwd": str(self.folder), "timestamp": datetime.now(UTC).isoformat()}
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def ask(self, text):
        self.add("user", {"type": "text", "text": text})

    def call(self, output):
        self.add("assistant", {"type": "tool_use", "id": output, "name": "Tool", "input": {}}, stop="tool_use")
        self.add("user", {"type": "tool_result", "tool_use_id": output, "content": output})

    def answer(self, text):
        self.add("assistant", {"type": "text", "text": text}, stop="end_turn")


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui"))


@pytest.fixture
def talk(machine, local):
    return Conversation(machine, "talk", local.workspace)


def turns(local):
    return [(turn.started.prompt, turn.ended and turn.ended.describe()) for turn in local.state().turns.values()]


def trace(local):
    return [getattr(event, "output", None) or event.text.strip() for event in local.log.trace()]


def test_a_turn_is_recorded_as_it_grows_and_only_once(local, talk):
    def catch_up():
        return Capture(local, WantedConversation("claude", since=0), pytest.fail).catch_up()

    talk.ask("Build it")
    talk.call("first")
    assert not catch_up()
    assert turns(local) == [("Build it", None)]

    talk.call("second")
    talk.answer("Built.")
    assert catch_up()
    assert not catch_up()

    talk.call("third")
    talk.answer("And tested.")
    assert catch_up()
    assert turns(local) == [("Build it", "done: And tested.")]
    assert trace(local) == ["first", "second", "Built.", "third", "And tested."]


def test_leaving_in_mid_turn_ends_the_turn(local, talk):
    talk.ask("Build it")
    talk.call("first")
    capture = Capture(local, WantedConversation("claude", since=0), pytest.fail)
    capture.catch_up()
    capture.catch_up(final=True)
    assert turns(local) == [("Build it", "cancelled")]


def test_other_folders_earlier_turns_and_a_supervised_lead_are_left_out(machine, local, talk):
    talk.ask("Yesterday")
    talk.answer("Yes.")
    capture = Capture(local, WantedConversation("claude", since=time.time()), pytest.fail)
    local.record(TurnStarted(turn="ab" * 8, repo=None, agent="claude", prompt="By poly run", supervised=True))
    for conversation, prompt in (
        (Conversation(machine, "repo-agent", local.workspace / "ui"), "In a repo"),
        (Conversation(machine, "lead", local.workspace), "The brief. By poly run"),
        (talk, "Today"),
    ):
        conversation.ask(prompt)
        conversation.answer("Yes.")
    capture.catch_up()
    assert turns(local) == [("By poly run", None), ("Today", "done: Yes.")]


@pytest.mark.parametrize(("earlier_turns", "prompts"), [(True, ["Why?", "Add it"]), (False, ["Add it"])])
def test_of_two_conversations_in_one_folder_only_the_marked_one_is_recorded(machine, local, earlier_turns, prompts):
    for name, output in (("private", "nothing"), ("marked", "mark 1234")):
        conversation = Conversation(machine, name, machine.root)
        conversation.ask("Why?")
        conversation.answer("Because.")
        conversation.ask("Add it")
        conversation.call(output)
    warnings = []
    for _ in range(2):
        Capture(
            local, WantedConversation("claude", 0, "mark 1234", earlier_turns), lambda: warnings.append(turns(local))
        ).catch_up()
    assert warnings == ([[]] if earlier_turns else [])
    assert [prompt for prompt, _ in turns(local)] == prompts
    assert "nothing" not in trace(local)
