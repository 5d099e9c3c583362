"""poly keeps to what an agent advertises, and bears with what it does not know."""

import json

import pytest

from polyharness.lifecycle.new import new_session
from polyharness.supervisor.prompting import report_cost, run_prompt, stop_agents
from tests.support.adapters import program, strict_command

pytestmark = pytest.mark.slow


def use(machine, **settings):
    calls = machine.root / "calls"
    machine.configure(default_agent="strict", agents={"strict": {"command": strict_command(calls=calls, **settings)}})
    return calls


def test_a_folder_outside_the_workspace_is_not_sent_to_an_agent_that_takes_none(machine, org):
    org.add("ui")
    use(machine)
    assert run_prompt(new_session(machine.home, name="here", in_place=org.clones / "ui").session, "[]").succeeded


@pytest.mark.parametrize(
    ("abilities", "method"),
    [
        ({"loadSession": True, "sessionCapabilities": {"resume": {}}}, "session/resume"),
        ({"loadSession": True}, "session/load"),
        ({}, "session/new"),
    ],
)
def test_a_conversation_comes_back_in_the_best_way_on_offer(machine, local, abilities, method):
    calls = use(machine, abilities=abilities)
    run_prompt(local, "[]")
    stop_agents(local)
    run_prompt(local, "[]")
    assert calls.read_text().split()[-3:] == ["initialize", method, "session/prompt"]


def test_an_unknown_notification_is_one_line_in_the_log_and_the_rest_is_heard(machine, local):
    use(machine)
    unknown = [["quota/surprise", {}], ["session/update", {"sessionUpdate": "surprise"}], ["_private/news", {}]]
    spent = ["session/update", {"sessionUpdate": "token_usage", "usage": {"totalTokens": 70, "outputTokens": 7}}]

    assert run_prompt(local, json.dumps([*unknown, spent, *unknown, spent])).succeeded

    first, second = (local.folder / "agents/supervisor.log").read_text().splitlines()
    assert "strict sent a kind of `quota/surprise` notification" in first
    assert "`session/update`" in second
    assert report_cost(local).total.tokens == 140


def test_an_adapter_that_cannot_start_says_why_without_its_stack(machine, local):
    stack = "SyntaxError: no export named createZstdDecompress\n    at ModuleJob._instantiate\n\nNode.js v20.1.0"
    program(machine, "codex-acp", f"echo '{stack}' >&2; exit 1")
    program(machine, "node", "echo v20.1.0")
    assert "needs Node 22.15 or newer, and the installed version is 20.1.0" in run_prompt(local, "Go").turns[0].cause

    program(machine, "node", "echo v22.15.0")
    cause = run_prompt(local, "Go").turns[0].cause
    assert cause.endswith("createZstdDecompress `poly doctor --fix` installs the tested version of its adapter.")


def test_another_version_of_the_protocol_is_refused(machine, local):
    use(machine, protocol=2)
    assert "speaks version 2 of ACP" in run_prompt(local, "[]").turns[0].cause
