import pytest

from polyharness_tui.screens.deliver import DeliverScreen
from tests.support.org import git, write
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session
from tests.tui.driver import running

pytestmark = pytest.mark.slow


@pytest.fixture
def broken(machine, org):
    machine.configure(repos={"api": {"setup": "true", "test": "cat state; grep -q good state"}})
    local = open_session(machine, org.add("api", {"state": "good\n"}))
    write(local.workspace, {"api/state": "it went [bad]\n"})
    return local


async def test_a_failure_is_found_fixed_pushed_and_landed_only_once_the_person_agrees(machine, org, broken):
    ScriptedAgent(machine, rule({"write": "state", "text": "very good\n", "ask": True}))
    async with running(broken.home, lambda: DeliverScreen(broken)) as person:
        await person.sees("api", "not verified")
        await person.press("v")
        await person.sees("✗ own change", "it went [bad]")

        await person.press("f")
        await person.sees("api asks", "+very good")
        await person.press("down", "enter")
        await person.sees("✓ pass")

        await person.press("p")
        await person.sees("Push and open pull requests?", "a new commit of 1 file: state")
        await person.press("enter", "n")
        assert git(org.url("api"), "branch", "--list", "poly/*") == ""
        await person.press("p")
        await person.sees("Push and open")
        await person.press("y")
        await person.sees("Pushed to poly/work")

        await person.press("l")
        await person.sees("cannot be taken back", "Wave 1")
        assert git(org.url("api"), "show", "main:state") == "good"
        await person.press("y")
        await person.sees("Landed")

    assert git(org.url("api"), "show", "main:state") == "very good"


async def test_quitting_in_the_middle_of_a_test_run_asks_and_ends_it(machine, broken, tmp_path):
    machine.configure(repos={"api": {"setup": "true", "test": f"touch {tmp_path}/began; sleep 600"}})
    async with running(broken.home, lambda: DeliverScreen(broken)) as person:
        await person.press("v")
        await person.until((tmp_path / "began").exists)
        await person.press("escape", "ctrl+q")
        await person.sees("Under way: Verifying.")
        await person.press("y")
        await person.until(lambda: not person.app.running_jobs)
    assert [process for process in machine.processes() if process.name() == "sleep"] == []
