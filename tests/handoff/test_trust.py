"""Someone else's session, resumed only to be looked at."""

import json

import pytest

import polyharness
from polyharness.cli import terminal
from polyharness.cli.main import run
from polyharness.handoff.trust import is_trusted
from polyharness.session.lookup import find_session
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


@pytest.fixture
def link(alice):
    """Her change is to no file that an agent obeys."""
    alice.write({"button.py": "colour = 'blue'\n"})
    return alice.share().link


@pytest.fixture
def local(home, link):
    polyharness.resume(link)
    return find_session(home, "work")


def test_nothing_that_runs_their_code_starts(machine, local, capfd):
    agent = ScriptedAgent(machine, rule("Done."))
    machine.install("/bin/sh", "claude")
    for command in (
        *(["run", "Go"], ["run", "--each", "Go"], ["setup"], ["link"], ["unlink"]),
        *(["verify"], ["fix"], ["land", "--yes"], ["review", "--second-opinion", "--agent", "script"]),
        ["native", "--agent", "claude", "anything"],
        ["review", "--comment", "ui/button.py", "Why blue?"],
    ):
        assert run([*command, "-s", "work", "--json"]) == 2, command
        assert "--trust" in json.loads(capfd.readouterr().out)["error"]["hint"]
    assert (agent.prompts(), machine.processes(), is_trusted(local)) == ([], [], False)


def test_exec_finds_no_program_of_theirs(local, link, capsys):
    checkout = local.workspace / "ui"
    (checkout / "pyproject.toml").write_text('[project]\nname = "ui"\nversion = "1"\n')
    (checkout / ".venv/bin").mkdir(parents=True)
    (checkout / ".venv/bin/python").touch()

    def path():
        run(["exec", "-s", "work", "--json", "echo $PATH"])
        return json.loads(capsys.readouterr().out)["repos"][0]["stdout"]

    assert ".venv" not in path()
    polyharness.resume(link, trust=True)
    assert ".venv" in path()


@pytest.mark.parametrize(("answer", "code"), [("n", 2), ("y", 0)])
def test_a_terminal_is_asked(local, capsys, monkeypatch, answer, code):
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    monkeypatch.setattr(terminal, "ask", lambda prompt: answer)
    assert run(["link", "-s", "work"]) == code
    assert "will run code from alice" in capsys.readouterr().err
    assert is_trusted(local) == (answer == "y")


def test_the_flag_agrees(machine, local):
    ScriptedAgent(machine, rule("Done."))
    assert machine.json("run", "-s", "work", "--trust", "Go")["turns"][0]["answer"] == "Done."
