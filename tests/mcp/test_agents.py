"""A lead in its own UI, with scripted repo agents under a real supervisor."""

import asyncio

import pytest
from mcp import Client
from mcp_types import ElicitResult

from polyharness.supervisor.prompting import agent_status, stop_agents
from tests.support.mcp import Tools
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui"))


def writing(path):
    return {"write": path, "text": "new\n", "ask": True}


def until_done(lead):
    reports = [lead("wait")]
    while reports[-1].startswith("pending"):
        reports.append(lead("wait"))
    return "\n".join(reports)


@pytest.mark.parametrize("protocol", ["auto", "legacy"])
def test_the_person_answers_a_repo_agent_in_the_leads_own_ui(machine, local, protocol):
    ScriptedAgent(machine, rule(writing("yes.py"), writing("no.py"), writing("dismissed.py"), "Over."))
    replies = iter(
        [
            ElicitResult(action="accept", content={"answer": "Allow once"}),
            ElicitResult(action="accept", content={"answer": "Reject"}),
            ElicitResult(action="cancel"),
        ]
    )
    dialogs = []

    async def person(_, form):
        dialogs.append(form.message)
        return next(replies)

    lead = Tools(machine.home, local, agent="codex", elicitation_callback=person, mode=protocol)
    lead("delegate", repo="ui", task="Write three files")
    report = until_done(lead)

    assert report.startswith("done")
    assert "Over." in report
    assert len(dialogs) == 3
    assert "+new" in dialogs[0]
    assert [path.name for path in (local.workspace / "ui").glob("*.py")] == ["yes.py"]


def test_with_no_dialogs_the_lead_is_told_where_the_person_can_answer(machine, local):
    ScriptedAgent(machine, rule(writing("a.py"), {"sleep": 60}))
    lead = Tools(machine.home, local)
    lead("delegate", repo="ui", task="Write a file")
    assert "poly attach" in until_done(lead)

    lead("stop_agent", repo="ui")
    assert "ui (cancelled)" in until_done(lead)
    assert not (local.workspace / "ui/a.py").exists()


def test_a_repo_agents_message_reaches_the_lead(machine, local):
    agent = ScriptedAgent(machine, rule("Will do."))
    lead = Tools(machine.home, local)
    Tools(machine.home, local, repo="ui")("send_message", to="lead", text="Which size?")
    assert "Message from ui: Which size?" in lead("wait")
    lead("send_message", to="ui", text="Large")
    eventually(lambda: any("Large" in prompt.request for prompt in agent.prompts("ui")))


def test_a_result_outlasts_an_interrupted_wait_and_the_supervisor(machine, local):
    agent = ScriptedAgent(machine, rule({"wait_for": "go"}, "The result."))
    lead = Tools(machine.home, local)
    lead("delegate", repo="ui", task="Take your time")

    async def interrupt():
        async with Client(lead.server) as client:
            waiting = asyncio.create_task(client.call_tool("wait"))
            await asyncio.to_thread(eventually, agent.prompts)
            waiting.cancel()

    asyncio.run(interrupt())
    (local.workspace / "ui/go").touch()
    eventually(lambda: not agent_status(local).jobs)

    assert lead("wait") == "done: no delegated work is left.\n\nui (done):\nThe result."
    stop_agents(local)
    assert lead("wait").endswith("last result:\n\nui (done):\nThe result.")
