"""Real agents that the person drives: started by `poly native`, or by themselves after `poly connect`."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from polyharness.native.capture import WantedConversation
from polyharness.native.follower import Follower
from polyharness.session.events.handoff import CheckpointTaken
from polyharness.session.lookup import find_session
from tests.native.test_capture import Conversation
from tests.support.machine import POLY
from tests.support.model import Call, Say, Write
from tests.support.org import git, write
from tests.support.real_agents import AGENTS, headless_arguments, install_agent, run_headless
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow

SECRET = "correct-horse-battery-9"


def finished_turns(local):
    return [
        (turn.started.repo, turn.started.prompt, turn.ended.answer)
        for turn in local.state().turns.values()
        if turn.ended
    ]


def status(checkout):
    return git(checkout, "status", "--porcelain", "--ignored")


@pytest.mark.contract
@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_a_native_lead_is_briefed_delegates_and_is_recorded(machine, model, org, agent):
    install_agent(machine, agent, model)
    ScriptedAgent(machine, rule({"write": "button.py", "text": "big\n"}, "Enlarged."))
    local = open_session(machine, org.add("ui"), org.add("web"), intent="Make the button bigger")
    ui, web = local.checkouts(local.state()).values()
    model.when(
        "Begin",
        Call("note", {"text": f"The key is {SECRET}"}),
        Call("delegate", {"repo": "ui", "task": "Enlarge it"}),
        Call("wait", repeat_while="pending"),
        Say(f"Used {SECRET} today."),
    )

    arguments = headless_arguments(agent, "Begin")
    run = machine.json("native", "-s", local.id, "--agent", agent, "--", *arguments, env={"DEPLOY_TOKEN": SECRET})

    assert (run["turns"], run["problems"]) == (1, [])
    assert "Make the button bigger" in model.requests[0].text
    assert "delegate" in model.requests[0].poly_tools
    assert model.saw("Enlarged.")
    assert set(finished_turns(local)) == {(None, "Begin", "Used [redacted] today."), ("ui", "Enlarge it", "Enlarged.")}
    assert str(local.state().notes[0].author) == f"{agent} (lead)"
    assert any("delegate" in event.describe() for event in local.log.trace())
    assert not [path for path in local.folder.rglob("*.jsonl") if SECRET in path.read_text()]
    assert (status(ui), status(web)) == ("?? button.py", "")


@pytest.mark.contract
@pytest.mark.parametrize("agent", AGENTS)
def test_a_connected_agent_opens_a_session_around_the_checkout(machine, model, org, agent):
    install_agent(machine, agent, model)
    org.add("app")
    org.add("vitest")
    mine = org.clones / "app"
    write(mine, {"draft.txt": "mine\n"})
    machine.poly("connect", agent)
    machine.configure(store=org.add_empty("sessions"), repos=ALL_AGREED)
    if agent == "codex":  # In its UI the server starts while the person types, and the person approves the call.
        config = machine.root / ".codex/config.toml"
        config.write_text(config.read_text() + 'required = true\ndefault_tools_approval_mode = "approve"\n')
    model.when("Why", Say("It is a bug upstream."))
    add = Call("add_repo", {"repo": org.url("vitest"), "read_only": True})
    model.when("Fetch", add, Write(str(mine / "fix.txt"), "fixed\n"), Say("I have it."))

    run_headless(machine, agent, "Why", mine)
    assert machine.json("list")["sessions"] == []
    run_headless(machine, agent, "Fetch", mine, follow_up=True)

    shown = machine.json("show", cwd=mine)
    assert [(repo["name"], repo["read_only"]) for repo in shown["repos"]] == [("app", False), ("vitest", True)]
    assert Path(shown["repos"][0]["path"]) == mine
    local = find_session(machine.home, shown["id"])
    eventually(lambda: not machine.processes())
    assert finished_turns(local) == [(None, "Why", "It is a bug upstream."), (None, "Fetch", "I have it.")]
    assert local.state().every(CheckpointTaken)
    assert "before it joined" in machine.json("show", cwd=mine)["sharing_failure"]
    assert git(org.url("sessions"), "for-each-ref") == ""
    assert (status(mine), git(mine, "branch", "--show-current")) == ("?? draft.txt\n?? fix.txt", "main")


@pytest.mark.contract
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_connected_agent_still_gets_its_own_tools_as_a_repo_agent(machine, model, org, agent):
    install_agent(machine, agent, model)
    machine.poly("connect", agent)
    local = open_session(machine, org.add("ui"))
    model.when("Remember", Call("note", {"text": "Noted in ui"}), Say("Done."))

    machine.poly("run", "Remember", "-s", local.id, "--repo", "ui", "--agent", agent)

    assert "delegate" not in model.requests[-1].poly_tools
    assert [str(note.author) for note in local.state().notes] == [f"{agent} in ui"]
    assert len(local.state().turns) == 1


def test_each_turn_is_checkpointed_and_published_even_if_the_terminal_closes(machine, new_machine, org):
    """The agent here is a stand-in that writes one of Claude Code's files and then waits."""
    local = open_session(machine, org.add("ui"))
    machine.poly("init", "--store", org.add_empty("sessions"), "--yes")
    machine.configure(repos=ALL_AGREED)
    (machine.bin / "claude").write_text("#!/bin/sh\ntouch started\nexec sleep 600\n")
    (machine.bin / "claude").chmod(0o755)
    command = [POLY, "native", "-s", local.id, "--", "--any"]
    with subprocess.Popen(command, env=machine.env, start_new_session=True) as terminal:
        try:
            eventually((local.workspace / "started").exists)
            talk = Conversation(machine, "talk", local.workspace)
            write(local.workspace / "ui", {"first.txt": "1\n"})
            talk.ask("One")
            talk.answer("Done.")
            eventually(lambda: local.state().every(CheckpointTaken) and finished_turns(local))
            write(local.workspace / "ui", {"second.txt": "2\n"})
            talk.ask("Two")
        finally:
            os.killpg(terminal.pid, signal.SIGHUP)
    eventually(lambda: not machine.processes())

    coworker = new_machine("bob")
    coworker.configure(store=org.url("sessions"))
    resumed = coworker.json("resume", local.id, "--trust", "--no-setup", "--no-launch")
    assert status(resumed["repos"][0]["path"]) == "?? first.txt\n?? second.txt"
    assert "Two" in coworker.poly("log", "-s", local.id).stdout


def test_the_last_turn_is_recorded_though_the_agent_kills_its_descendants_at_once(machine, org):
    local = open_session(machine, org.add("ui"))
    talk = Conversation(machine, "talk", local.workspace)
    talk.ask("One")
    talk.answer("Done.")

    follower = Follower(local, WantedConversation("claude", since=0))
    for process in set(psutil.Process().children(recursive=True)) & set(machine.processes()):
        process.kill()

    assert follower.finish() == []
    assert finished_turns(local) == [(None, "One", "Done.")]
