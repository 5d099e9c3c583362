"""`poly run` and its neighbours, through the installed command."""

import os
import pty
import signal
import subprocess

import pytest

from polyharness.session.events.turns import TurnEnded
from tests.support.machine import POLY
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("api"), org.add("web"))


def test_each_repo_gets_an_agent_whose_work_streams_and_is_logged(machine, local):
    ScriptedAgent(machine, rule("Looking.", {"write": "new.txt", "text": "hello\n"}, "Wrote \x1b[2J[bold]it."))

    shown = machine.poly("run", "--each", "Add a file", cwd=local.workspace).stdout

    for repo in ("api", "web"):
        assert (local.workspace / repo / "new.txt").read_text() == "hello\n"
        assert [line.partition("│ ")[2] for line in shown.splitlines() if line.startswith(repo)] == [
            "script: Add a file",
            "Looking.",
            "· Edit new.txt",
            "Wrote \\x1b[2J[bold]it.",
            "done",
        ]
    edits = [event for event in local.log.trace() if event.kind == "tool_called" and event.status == "completed"]
    assert sorted(event.author.repo for event in edits) == ["api", "web"]

    [turn] = machine.json("run", "-s", "work", "-", stdin="From a pipe")["turns"]
    assert (turn["repo"], turn["agent"], turn["status"]) == (None, "script", "done")
    assert turn["answer"] == "Wrote \x1b[2J[bold]it."

    assert machine.json("stop", "-s", "work") == {"stopped": True}
    assert machine.processes() == []
    assert machine.json("stop", "-s", "work") == {"stopped": False}


def test_a_request_waits_for_a_later_command(machine, local):
    ScriptedAgent(machine, rule({"run": "touch ran", "ask": True}, "Finished."))

    refused = machine.poly("run", "-s", "work", "--repo", "api", "Go").stdout
    assert "refused touch ran: nobody was there to ask; --approve all would allow it" in refused

    waiting = machine.json("run", "-s", "work", "--repo", "api", "--approve", "ask", "Go", code=8)
    [request] = waiting["requests"]
    assert [turn["status"] for turn in waiting["turns"]] == ["pending"]
    assert "touch ran" in machine.poly("attach", "-s", "work", code=8).stdout
    assert "allow, session, reject" in machine.poly("answer", "-s", "work", request["id"], "sure", code=2).stderr
    assert not (local.workspace / "api/ran").exists()

    machine.poly("answer", "-s", "work", request["id"], "allow")

    assert "Finished." in machine.poly("attach", "-s", "work").stdout
    assert (local.workspace / "api/ran").exists()


def test_agents_outlive_their_terminal_but_ctrl_c_cancels_them(machine, local):
    agent = ScriptedAgent(machine, rule({"wait_for": "go"}, {"write": "late.txt", "text": ""}))
    terminal = machine.start("run", "-s", "work", "--repo", "api", "First")
    eventually(lambda: agent.prompts("api"))

    terminal.send_signal(signal.SIGHUP)
    terminal.communicate()
    (local.workspace / "api/go").touch()
    eventually((local.workspace / "api/late.txt").exists)

    terminal = machine.start("run", "-s", "work", "--repo", "web", "Second")
    eventually(lambda: agent.prompts("web"))
    terminal.terminate()  # As Ctrl-C, which a process that a test runner started in the background ignores.

    assert "Interrupted" in terminal.communicate()[1]
    assert terminal.returncode == 130
    eventually(lambda: [turn.status for turn in local.state().every(TurnEnded)] == ["done", "cancelled"])


def test_a_conversation_on_a_terminal(machine, local):
    ScriptedAgent(machine, name="first", default=False)
    steps = {"write": "new.txt", "text": "hello\n", "ask": True}, "Written."
    ScriptedAgent(machine, rule(*steps, repo="web"), rule("I am the lead."), name="second", default=False)
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    poly = subprocess.Popen([POLY, "attach", "-s", "work"], env=machine.env, **streams)
    os.close(terminal)

    def reply(to, keys):
        screen = ""
        while to not in screen:
            screen += os.read(keyboard, 4096).decode(errors="replace")
        if keys:
            os.write(keyboard, keys.encode())
        return screen

    assert "Codex" not in reply("1-2:", "2\n")
    reply("lead> ", "Who are you?\n")
    assert "I am the lead." in reply("lead> ", "@web Add a file\n")
    assert "+hello" in reply("Allow?", "y\n")
    assert "Written." in reply("lead> ", "\x04")
    assert "Come back with" in reply("`poly attach", "")

    assert poly.wait() == 0
    os.close(keyboard)
    assert (local.workspace / "web/new.txt").read_text() == "hello\n"
