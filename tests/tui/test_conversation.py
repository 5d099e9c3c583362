from hypothesis import given
from hypothesis import strategies as st

from polyharness.session.events import Author
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.events.turns import TurnStarted
from polyharness.supervisor.conversation import ConversationTail, passages
from tests.tui.conftest import record_turn

LEAD = Author(person="dev", agent="script")
TURN = "0123456789abcdef"


def said(conversation):
    return [entry.text for entry in conversation.entries if isinstance(entry, AgentSaid)]


def test_pieces_join_calls_update_in_place_and_what_others_say_stays_out(local):
    local.record(TurnStarted(turn=TURN, repo=None, agent="script", prompt="Go"))
    local.record(ToolCalled(turn=TURN, call="1", title="ls"), AgentSaid(turn=TURN, text="Hel"), author=LEAD)
    conversation = ConversationTail(local, local.state(), None, size=10)
    record_turn(local, "ui", "Yours", lambda turn: [AgentSaid(turn=turn, text=f"Not for {TURN}")])
    done = ToolCalled(turn=TURN, call="1", title="ls", status="completed")
    local.record(AgentSaid(turn=TURN, text="lo"), done, author=LEAD)

    conversation.catch_up(local.state(), trim=True)

    assert [entry.describe() for entry in conversation.entries[1:]] == [
        "ls (completed)",
        "Hello",
        "asked script in ui: Yours",
        "done",
    ]
    assert said(ConversationTail(local, local.state(), None, size=10)) == ["Hello"]


def test_speech_that_arrives_before_its_turn_is_known_is_not_lost(local):
    before = local.state()
    conversation = ConversationTail(local, before, None, size=10)
    record_turn(local, None, "Go", lambda turn: [AgentSaid(turn=turn, text="Early")])
    conversation.catch_up(before, trim=True)
    conversation.catch_up(local.state(), trim=True)
    assert said(conversation) == ["Early"]


def test_an_endless_turn_holds_a_bounded_number_of_entries(local):
    local.record(TurnStarted(turn=TURN, repo=None, agent="script", prompt="Go"))
    session = local.state()
    conversation = ConversationTail(local, session, None, size=10)
    local.record(*(AgentSaid(turn=TURN, text=f"{'word ' * 300}{n}\n\n") for n in range(50)), author=LEAD)
    conversation.catch_up(session, trim=True)
    assert len(conversation.entries) <= 10
    assert conversation.has_earlier
    assert said(conversation)[-1].endswith("49\n\n")


@given(st.lists(st.sampled_from(["word " * 200, "\n", "\n\n", "- item\n", "x" * 5000])).map("".join))
def test_passages_lose_nothing_and_are_never_long(text):
    pieces = list(passages(text))
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= 8001


def test_a_long_code_block_is_closed_and_opened_again():
    pieces = list(passages("```python\n" + "x = 1\n\n" * 1000 + "```\nAfter"))
    assert len(pieces) == 2
    assert all(piece.startswith("```python\n") and piece.count("```") == 2 for piece in pieces)
