"""The lead and its repo agents. The tests make the calls that an agent would make through its tools."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from polyharness.agents.processes import is_alive
from polyharness.base.errors import PolyError
from polyharness.session.writing import add_note
from polyharness.supervisor.client import Supervisor
from polyharness.supervisor.following import attach
from polyharness.supervisor.prompting import agent_status, answer_request, launch, run_prompt, stop_agents, switch_agent
from polyharness.supervisor.protocol import Message
from tests.supervisor.people import Person
from tests.support.scripted_agent import ScriptedAgent, eventually, rule

pytestmark = pytest.mark.slow


def states(local):
    return {agent.repo: agent.state for agent in agent_status(local).agents}


def release(local, folder=""):
    (local.workspace / folder / "go").touch()


def test_a_lead_in_its_own_ui_delegates_waits_and_hears_of_requests(machine, local):
    ScriptedAgent(
        machine,
        rule({"wait_for": "go"}, "The API is renamed.", repo="api"),
        rule({"run": "true", "ask": True}, "The page follows.", repo="web"),
    )
    lead = Supervisor(local, agent="claude")

    lead.delegate("api", "Rename it")
    assert (lead.wait(0.01).state, lead.wait(0.01).working) == ("pending", ["api"])

    lead.delegate("web", "Follow")
    report = lead.wait(90)
    assert report.state == "needs_answer"
    lead.answer(report.requests[0].id, "allow")
    eventually(lambda: states(local)["web"] == "idle")
    lead.send_message("lead", "Which name?", sender="api")
    assert (heard := lead.wait(90)).messages == [Message("api", "Which name?")]

    release(local, "api")
    report = lead.wait(90)
    assert report.state == "done"
    assert [result.answer for result in heard.results + report.results] == ["The page follows.", "The API is renamed."]
    assert lead.wait(90).results == []
    assert {str(turn.started.author) for turn in local.state().turns.values()} == {"claude (lead)"}
    with pytest.raises(PolyError, match="no repo apl"):
        lead.delegate("apl", "A typo")


def test_a_lead_that_does_not_wait_is_woken_with_the_results(machine, local):
    agent = ScriptedAgent(
        machine,
        rule("Now it is all done.", when="News from the repo agents"),
        rule({"wait_for": "go"}, "I have delegated.", repo="lead"),
        rule({"wait_for": "go"}, {"write": "a.txt", "text": "", "ask": True}, "Renamed."),
    )
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_prompt, local, "Rename it", approve="edits")
        eventually(lambda: agent.prompts("lead"))
        Supervisor(local).delegate("api", "Your part")
        release(local)
        eventually(lambda: states(local)[None] == "idle")
        release(local, "api")

    answers = [(turn.repo, turn.answer) for turn in run.result().turns]
    assert answers == [(None, "I have delegated."), ("api", "Renamed."), (None, "Now it is all done.")]
    assert "api (done):\nRenamed." in agent.prompts("lead")[1].request
    assert (local.workspace / "api/a.txt").exists(), "the lead's policy holds for what it delegates"


def test_a_question_outlasts_the_supervisor_and_its_answer_reaches_the_agent(machine, local):
    agent = ScriptedAgent(machine, rule({"wait_for": "go"}, "Noted."))
    run_prompt(local, "Start", repos=["api"], detach=True)
    eventually(agent.prompts)
    Supervisor(local).send_message("person", "Keep the old name?", sender="api")
    Supervisor(local).send_message("web", "I am renaming it", sender="api")
    assert Supervisor(local).confirm("Open pull requests?", repo="api") is False, "nobody attends that run"
    assert eventually(lambda: agent.prompts("web"))[0].request == "Message from api: I am renaming it"
    release(local, "api")
    eventually(lambda: states(local)["api"] == "idle")
    stop_agents(local)

    person = Person("No, drop it")
    [turn] = attach(local, person).turns

    assert [(request.kind, request.title) for request in person.requests] == [("question", "Keep the old name?")]
    assert (turn.repo, turn.status) == ("api", "done")
    assert agent.prompts("api")[-1].request.endswith("The person answers: No, drop it")
    assert agent_status(local).requests == []


def test_a_confirmation_waits_for_the_person_whatever_the_policy(machine, local):
    lead = Supervisor(local, agent="claude", approve="all")
    assert lead.confirm("Open pull requests?", timeout=0.01) is False
    assert agent_status(local).requests == []

    with ThreadPoolExecutor() as pool:
        agreed = pool.submit(lead.confirm, "Open pull requests?", timeout=90)
        [request] = eventually(lambda: agent_status(local).requests)
        answer_request(local, request.id, "allow")

    assert agreed.result() is True


def test_agents_cannot_pass_work_back_and_forth_for_ever(machine, local):
    def reply_to(other):
        return {"call": "send_message", "arguments": {"to": other, "text": "Your turn"}, "echo": True}

    ScriptedAgent(machine, rule(reply_to("web"), repo="api"), rule(reply_to("api"), repo="web"))

    turns = run_prompt(local, "Begin", repos=["api"]).turns

    assert len(turns) == 21
    assert "since a person last spoke" in turns[-1].answer


def test_a_follow_up_goes_to_the_same_agent_with_the_news_and_no_second_brief(machine, local):
    agent = ScriptedAgent(machine, rule("The API is renamed.", repo="api"), rule("Fine."))
    run_prompt(local, "First", repos=["web"])
    run_prompt(local, "Rename it", repos=["api"])
    add_note(local, "Keep the old name for a release", "decision")

    run_prompt(local, "Second", repos=["web"])
    run_prompt(local, "Third", repos=["web"])

    first, second, third = agent.prompts("web")
    assert (first.pid, first.session) == (second.pid, second.session)
    assert "Change the button" in first.context
    assert "Change the button" not in second.context
    assert "The API is renamed." in second.context
    assert "Keep the old name for a release" in second.context
    assert third.context == ""


@pytest.mark.parametrize("loads", [True, False])
def test_the_cap_queues_work_and_an_evicted_agent_comes_back_with_its_context(machine, local, loads):
    agent = ScriptedAgent(machine, rule({"wait_for": "go"}, "Done."), load_session=loads, on_load=[{"say": "Replay."}])
    machine.configure(max_agents=1)

    run_prompt(local, "First", each=True, detach=True)
    api = psutil.Process(eventually(agent.prompts)[0].pid)
    assert states(local) == {"api": "working", "web": "queued"}
    release(local, "api")
    eventually(lambda: agent.prompts("web"))
    assert not is_alive(api)
    release(local, "web")

    [turn] = run_prompt(local, "Second", repos=["api"]).turns

    first, second = agent.prompts("api")
    assert turn.answer == "Done."
    assert (second.session == first.session) == loads
    assert ("Change the button" in second.context) == (not loads)


def test_switching_sends_nothing_until_the_new_agent_is_asked(machine, local):
    ScriptedAgent(machine, rule("I tried a regex, and it failed."))
    other = ScriptedAgent(machine, rule("Taking over."), name="other", default=False, models=["small", "large"])
    run_prompt(local, "Start")

    launch(local, "other")
    switch_agent(local, "other", model="large", repos=["web"])
    assert other.prompts() == []

    assert [turn.agent for turn in run_prompt(local, "Go on").turns] == ["other"]
    assert "I tried a regex, and it failed." in other.prompts("lead")[0].context
    run_prompt(local, "Go on", each=True)
    assert [other.prompts(repo)[0].model for repo in ("api", "web")] == [None, "large"]
    [turn] = run_prompt(local, "Go on", repos=["web"], model="larg").turns
    assert turn.cause == "other has no model larg. Did you mean large? It offers small, large."
