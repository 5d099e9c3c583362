import pytest

from polyharness.base.errors import PolyError
from polyharness.supervisor.prompting import agent_status, report_cost, run_prompt, stop_agents
from tests.supervisor.people import Person
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


def test_cost_adds_up_across_turns_and_restarts_and_is_unknown_where_unreported(machine, local):
    ScriptedAgent(machine, rule({"usage": {"usd": 0.25, "input": 1000, "output": 100}}))
    ScriptedAgent(machine, rule("No figures."), name="mute", default=False)
    machine.configure(repos={"web": {"agent": "mute"}})
    person = Person()

    run_prompt(local, "Go", each=True, budget="5", audience=person)
    run_prompt(local, "Go", repos=["api"])
    stop_agents(local)
    run_prompt(local, "Go", repos=["api"])

    assert any("mute did not report" in getattr(update, "text", "") for update in person.updates)
    assert [line.split(None, 1)[1].split() for line in machine.poly("cost", "-s", "work").stdout.splitlines()[1:]] == [
        ["script", "3", "3,300", "$0.75"],
        ["mute", "1", "unknown", "unknown"],
        ["api", "3", "3,300", "$0.75"],
        ["web", "1", "unknown", "unknown"],
        ["4", "at", "least", "3,300", "at", "least", "$0.75"],
        ["$5.00"],
    ]


def test_a_budget_pauses_every_agent_in_mid_turn_until_it_is_raised(machine, local):
    ScriptedAgent(
        machine,
        rule("Finished.", when="Go on"),
        rule({"usage": {"usd": 1.5}}, {"wait_for": "never"}, repo="api"),
        rule({"wait_for": "never"}),
    )

    turns = run_prompt(local, "Spend", each=True, budget="1").turns

    assert [turn.status for turn in turns] == ["paused", "paused"]
    assert "$1.50 of its budget of $1.00" in agent_status(local).agents[1].cause
    with pytest.raises(PolyError, match="paused"):
        run_prompt(local, "Go on")
    report_cost(local, budget="2")
    assert run_prompt(local, "Go on", each=True).succeeded
