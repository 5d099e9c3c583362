import pytest

from polyharness.verify.api import verify
from polyharness_tui.screens.deliver import DeliverScreen
from tests.services.conftest import Shop, calling, serving
from tests.support.delivery import Change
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

    async with running(broken.home, lambda: DeliverScreen(broken)) as person:
        await person.sees("Log of the tests", "it went [bad]")
        await person.press("f")
        await person.answers("+ very good", "y")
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
        await person.sees("cannot be undone", "Wave 1")
        assert git(org.url("api"), "show", "main:state") == "good"
        await person.press("y")
        await person.sees("Landed")

    assert git(org.url("api"), "show", "main:state") == "very good"


async def test_a_red_repo_on_a_forge_lands_only_when_accepted_and_can_be_reverted(machine, forge):
    machine.configure(repos={"*": {"setup": "true"}})
    change = Change(machine, forge, api=[])
    change.edit("api")
    change.pr(ready=True)
    forge.approve("api", 1)
    forge.run("api", change.head("api"), {"lint": "passed", "unit": "failed"}, log="AssertionError: [b]1 != 2")
    async with running(machine.home, lambda: DeliverScreen(change.local), (120, 30)) as person:
        await person.sees("#1", "✗ failed", "approved by reviewer", "Log of", "AssertionError: [b]1 != 2")
        names, marks = (next(line for line in person.text.split("\n") if word in line) for word in ("verdict", "#1"))
        assert names.index("unit") < names.index("lint")
        assert marks[names.index("CI") :].split()[:4] == ["✗", "failed", "✓", "approved"]
        assert marks.split("approved")[1].split()[:2] == ["✗", "✓"]

        await person.press("l")
        await person.sees("Not landed", "--accept acme/api (a)")
        await person.press("escape", "a", "l")
        await person.sees("accepted even if checks fail", "approved by reviewer")
        assert forge.pull("api").state == "open"
        await person.agrees_to("cannot be undone")
        await person.sees("Landed")
        await person.press("escape")

        await person.sees("✓ merged", "u Revert")
        await person.press("u")
        await person.agrees_to("Revert?")
        await person.agrees_to("Installing runs code from outside your indexed sources")
        await person.sees("poly / revert-work", "+0 -1")


async def test_quitting_in_the_middle_of_a_test_run_asks_and_ends_it(machine, broken, tmp_path):
    machine.configure(repos={"api": {"setup": "true", "test": f"touch {tmp_path}/began; sleep 600"}})
    async with running(broken.home, lambda: DeliverScreen(broken)) as person:
        await person.press("v")
        await person.until((tmp_path / "began").exists)
        await person.press("escape", "ctrl+q")
        await person.sees("Still running: Verifying.")
        await person.press("y")
        await person.until(lambda: not person.app.running_jobs)
    assert [process for process in machine.processes() if process.name() == "sleep"] == []


async def test_a_small_terminal_shows_the_steps_the_broken_lines_and_the_order_of_deployment(machine, org):
    shop = Shop(machine, org)
    org.add("admin", calling("old"))
    org.push("orders", serving("old"))
    machine.configure(repos={"admin": {"test": "echo '2 passed in 0.1s'"}})
    shop.open("orders", "web", "admin").edit("orders", serving("recent"))
    verify(shop.change("amount", "amount total").declare_breaking().local)

    async with running(machine.home, lambda: DeliverScreen(shop.local), (80, 24)) as person:
        await person.sees("Order of deployment: web, then orders", "web must be deployed before orders")
        await person.press("down")
        await person.sees("─ orders ─", "Order of deployment: web, then orders")
        await person.press("down")
        await person.sees("test: 2 passed", "admin: page.py:2: GET /orders/old is gone")
