from acp import schema

from polyharness.agents.records import Conversation
from polyharness.agents.usage import UsageMeter, read_tokens


def call(**counts):
    return schema.SessionUpdateTokenUsage(usage=schema.Usage(**counts))


def running_total(read, written):
    total = schema.CumulativeUsage(total_tokens=read + written, input_tokens=read, output_tokens=written)
    return schema.UsageUpdate(session_update="usage_update", used=0, size=1, cumulative_usage=total)


def turn(conversation, *updates, answer=None):
    meter = UsageMeter()
    for update in updates:
        meter.hear(update, conversation)
    meter.finish(read_tokens(answer))
    return meter.usage and (meter.usage.input_tokens, meter.usage.output_tokens)


def test_the_same_tokens_reported_in_every_way_count_once():
    one_call = call(total_tokens=110, input_tokens=100, output_tokens=10)
    answer = {"totalTokens": 220, "inputTokens": 200, "outputTokens": 20}
    updates = (one_call, running_total(100, 10), one_call, running_total(200, 20))
    assert turn(Conversation(agent="a", id="1"), *updates, answer=answer) == (200, 20)


def test_a_running_total_counts_from_the_last_turn_and_again_after_a_reset():
    conversation = Conversation(agent="a", id="1")
    totals = (running_total(100, 10), running_total(300, 50), running_total(40, 2))
    assert [turn(conversation, total) for total in totals] == [(100, 10), (200, 40), (40, 2)]


def test_a_total_alone_counts_and_nonsense_stays_unknown():
    conversation = Conversation(agent="a", id="1")
    assert turn(conversation, call(total_tokens=500)) == (500, 0)
    assert turn(conversation, answer={"totalTokens": -1}) is None
    assert turn(conversation, answer="lots") is None
