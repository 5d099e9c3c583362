"""Agents and supervisors that go wrong."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from polyharness.agents.processes import is_alive
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.session.events.trace import AgentSaid
from polyharness.session.lookup import local_session
from polyharness.supervisor.address import SupervisorAddress, supervisor_command
from polyharness.supervisor.prompting import agent_status, run_prompt, run_prompts, stop_agents
from tests.supervisor.people import Person
from tests.support.scripted_agent import ScriptedAgent, eventually, rule

pytestmark = pytest.mark.slow

_DAEMON = "env -i setsid /bin/sleep 999 >/dev/null 2>&1 & echo $! >> pids;"
# One escapes the process tree and its Unix session, one clears its environment, one does both, and one ignores SIGTERM.
_LEAVE_CHILDREN = (
    f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(999)' >/dev/null 2>&1 & echo $! >> pids;"
    "env -i /bin/sleep 999 >/dev/null 2>&1 & echo $! >> pids;"
    f"{_DAEMON if sys.platform == 'linux' else ''}"
    "(trap '' TERM; exec sleep 999) >/dev/null 2>&1 & echo $! >> pids; mv pids children"
)


def children_left_in(checkout):
    eventually((checkout / "children").exists)
    return [psutil.Process(int(pid)) for pid in (checkout / "children").read_text().split()]


def states(local):
    return {agent.repo: agent for agent in agent_status(local).agents}


def test_a_failure_is_a_state_with_a_cause_and_disturbs_nobody_else(machine, local):
    agent = ScriptedAgent(
        machine,
        rule("Half a thought", {"crash": "out of memory"}, when="crash"),
        rule({"error": "You have hit your usage limit"}, when="limit"),
        rule({"error": "Authentication required", "code": -32000}, when="login"),
        rule({"error": "The model is overloaded"}, when="other"),
        rule({"wait_for": "go"}, "Undisturbed.", when="steady"),
        rule("Back again."),
    )
    run_prompt(local, "steady", repos=["web"], detach=True)

    for prompt, failure, cause in [
        ("crash", "crashed", "out of memory"),
        ("limit", "usage_limit", "poly switch"),
        ("login", "needs_login", "Log in"),
        ("other", "error", "overloaded"),
    ]:
        [turn] = run_prompt(local, prompt, repos=["api"]).turns
        assert (turn.status, turn.failure, states(local)["api"].state) == ("failed", failure, failure)
        assert cause in states(local)["api"].cause

    assert "Half a thought" in [event.ended.answer for event in local.state().turns.values() if event.ended]
    assert run_prompt(local, "Try again", repos=["api"]).succeeded
    (local.workspace / "web/go").touch()
    eventually(lambda: states(local)["web"].state == "idle")
    assert len(agent.prompts("web")) == 1


def test_an_agent_that_cannot_start_says_why(machine, local):
    machine.configure(
        agents={"broken": {"command": ["sh", "-c", "echo Usage: broken; echo no such flag >&2; exit 3"]}},
        repos={"api": {"agent": "broken"}},
    )
    ScriptedAgent(machine, on_start=[{"error": "Authentication required", "code": -32000}])

    api, web = run_prompt(local, "Go", each=True).turns

    assert (api.failure, web.failure) == ("crashed", "needs_login")
    assert "status 3" in api.cause
    assert "no such flag" in api.cause


def test_a_silent_agent_shows_as_stalled_and_is_then_ended(machine, local):
    agent = ScriptedAgent(machine, rule({"hang": True}, when="hang"), rule("Awake."))
    assert run_prompt(local, "Start", repos=["api"]).succeeded
    machine.configure(agent_timeout=2)
    process, person = psutil.Process(agent.prompts()[0].pid), Person()

    [turn] = run_prompt(local, "Now hang", repos=["api"], audience=person).turns

    assert turn.failure == "hung"
    assert any(agent.state == "stalled" for update in person.updates for agent in getattr(update, "agents", ()))
    assert not is_alive(process)


@pytest.mark.cold
def test_stop_leaves_no_process_behind(machine, local):
    ScriptedAgent(machine, rule({"run": _LEAVE_CHILDREN}, {"hang": True}))
    run_prompt(local, "Go", repos=["api"], detach=True)
    children = children_left_in(local.workspace / "api")

    assert stop_agents(local)

    assert not any(map(is_alive, children))
    assert machine.processes() == []
    assert list(machine.tmp.glob("poly-supervisor-*")) == []
    assert [turn.ended.status for turn in local.state().turns.values()] == ["cancelled"]


def test_a_crash_leaves_no_process_behind(machine, local):
    ScriptedAgent(machine, rule({"run": _LEAVE_CHILDREN}, {"wait_for": "go"}, {"run": "kill -9 $PPID"}))
    run_prompt(local, "Go", repos=["api"], detach=True)
    children = children_left_in(local.workspace / "api")

    (local.workspace / "api/go").touch()

    assert "killed by signal 9" in eventually(lambda: states(local)["api"].cause)
    assert not any(map(is_alive, children))


def test_stop_reaches_a_supervisor_that_is_still_starting(local):
    with subprocess.Popen(supervisor_command(local)) as starting:
        eventually(psutil.Process(starting.pid).cmdline)
        assert stop_agents(local)
        assert starting.poll() is not None


def test_a_killed_supervisor_loses_nothing_that_was_shown_and_the_next_command_recovers(machine, local):
    counting = {"say": "line {n}\n", "repeat": 100_000, "delay": 0.002}
    ScriptedAgent(machine, rule({"run": _LEAVE_CHILDREN}, counting, when="Count"), rule("Recovered."))

    class Killer(Person):
        text = ""

        def show(self, update):
            if isinstance(update, AgentSaid):
                self.text += update.text
                if "line 50\n" in self.text and (process := SupervisorAddress.of(local).process()):
                    self.children = children_left_in(local.workspace / "api")
                    process.kill()

    killer = Killer()
    with pytest.raises(PolyError, match="supervisor has stopped"):
        run_prompt(local, "Count", repos=["api"], audience=killer)

    assert eventually(lambda: states(local).get("api")).state == "interrupted"
    assert not any(map(is_alive, killer.children))
    assert "".join(event.text for event in local.log.trace() if isinstance(event, AgentSaid)).startswith(killer.text)
    assert run_prompt(local, "Go on", repos=["api"]).turns[0].answer == "Recovered."


def test_commands_that_start_together_share_one_supervisor_which_exits_when_idle(machine, local):
    ScriptedAgent(machine, rule("Done."))
    machine.configure(agent_idle_seconds=1)

    commands = [machine.start("run", "-s", "work", "--repo", repo, "Go") for repo in ("api", "web", "api")]

    assert [(command.communicate()[1], command.returncode) for command in commands] == [("", 0)] * 3
    assert [turn.ended.status for turn in local.state().turns.values()] == ["done"] * 3
    eventually(lambda: machine.processes() == [])
    assert SupervisorAddress.of(local) is None


def test_a_later_command_brings_its_variables_and_a_copied_home_its_own_supervisor(machine, local, tmp_path):
    ScriptedAgent(machine, rule({"run": "echo $MY_LOGIN_TOKEN | tee seen"}))
    run_prompt(local, "Go", repos=["api"])
    os.environ["MY_LOGIN_TOKEN"] = "correct-horse-battery"

    run_prompts(local, {"web": "Go"})

    assert (local.workspace / "web/seen").read_text() == "correct-horse-battery\n"
    assert not any("correct-horse" in event.model_dump_json() for event in local.log.trace())

    shutil.copytree(machine.home.sessions, tmp_path / "copy/sessions")
    assert not stop_agents(local_session(Home.at(tmp_path / "copy"), local.id))
    assert SupervisorAddress.of(local).process()
