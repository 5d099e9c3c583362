import asyncio
import errno
from unittest import mock

import pytest

from polyharness.session.events import Author
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.log import Log
from polyharness.supervisor.journal import Journal
from tests.support.fake_secrets import github_token

pytestmark = pytest.mark.slow

AUTHOR = Author(person="dev", agent="script")
ONE, OTHER = "1" * 16, "2" * 16


@pytest.fixture
def published():
    return []


@pytest.fixture
async def journal(local, published):
    journal = Journal(local, published.extend)
    writing = asyncio.create_task(journal.run())
    yield journal
    writing.cancel()


def said(events, turn):
    return "".join(event.text for event in events if isinstance(event, AgentSaid) and event.turn == turn)


async def test_a_secret_is_redacted_however_its_chunks_are_batched_and_interleaved(local, journal, published):
    text = f"The token is {github_token()} now"
    for start in range(0, len(text), 7):
        journal.add(AgentSaid(turn=ONE, text=text[start : start + 7]), AUTHOR)
        journal.add(AgentSaid(turn=OTHER, text="la "), AUTHOR)
        journal.add(AgentThought(turn=ONE, text="hm"), AUTHOR)
        journal.add(ToolCalled(turn=ONE, call="1", title="In the background"), AUTHOR)
        await journal.flush()
    journal.end_text(ONE)
    await journal.flush()

    assert said(published, ONE) == "The token is [redacted] now"
    assert said(published, OTHER) == "la " * len(range(0, len(text), 7))
    assert published == list(local.log.trace())


async def test_chunks_become_one_event_and_keep_their_order_with_tool_calls(local, journal):
    for letter in "Let me look":
        journal.add(AgentSaid(turn=ONE, text=letter), AUTHOR)
    journal.end_text(ONE)
    journal.add(ToolCalled(turn=ONE, call="1", title="Read"), AUTHOR)
    journal.add(AgentSaid(turn=ONE, text="Seen.\n"), AUTHOR)
    await journal.flush()

    assert [event.describe() for event in local.log.trace()] == ["Let me ", "look", "Read (pending)", "Seen.\n"]


async def test_events_wait_while_the_disk_is_full(local, journal, published):
    with mock.patch.object(Log, "append", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        journal.add(AgentSaid(turn=ONE, text="Kept.\n"), AUTHOR)
        while not published:
            await asyncio.sleep(0.01)
    await journal.flush()

    assert "No space left" in published[0].text
    assert said(local.log.trace(), ONE) == "Kept.\n"
