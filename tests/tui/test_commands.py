import pytest

from polyharness.agents.records import read_records
from polyharness.session.events import Author
from polyharness.session.events.turns import TurnStarted
from polyharness.session.local import new_id
from polyharness.supervisor.holding import awaits_approval
from polyharness_tui.screens.first_run import FirstRunScreen
from polyharness_tui.screens.session import SessionScreen
from tests.support.org import commit, git
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session
from tests.tui.driver import running

pytestmark = pytest.mark.slow


def decisions(local):
    return [event for event in local.log.trace() if event.kind == "permission_decided"]


def at(local):
    return running(local.home, lambda: SessionScreen(local))


async def test_the_palette_steers_the_agents(machine, local):
    ScriptedAgent(machine)
    ScriptedAgent(machine, rule({"run": "echo unasked", "ask": True}, "Ran it."), name="other", default=False)
    async with at(local) as person:
        await person.sees("○ idle")
        await person.command("hold")
        await person.sees("you approve it first")
        await person.command("decision")
        await person.sees("What was decided")
        await person.type("No fallback\n")
        await person.sees("decision No fallback")
        await person.command("switch agent")
        await person.sees("Which agent?")
        await person.press("down", "enter")
        await person.is_told("other takes the next turn of the lead.")
        await person.command("permissions")
        await person.sees("Allow everything")
        await person.press("end", "enter")
        await person.sees("allowed: everything")
        await person.type("Go\n")
        await person.sees("Ran it.")
        await person.type("/permissions\n")
        await person.sees("Withdraw everything")
        await person.press("home", "enter")
        await person.sees("asks about everything")
        await person.type("Go\n")
        await person.sees("? lead asks")
        await person.command("stop all")
        await person.is_told("The agents are stopped.")
    assert (awaits_approval(local.state()), read_records(local).choices[""].agent) == (True, "other")


async def test_the_palette_adds_updates_removes_and_closes(machine, org, indexed):
    machine.configure(repos={"*": {"setup": "true", "link": "true", "link_proof": "true"}})
    local = open_session(machine, "ui")
    newest = commit(org.clones / "ui", {"later.txt": ""}, "Later")
    git(org.clones / "ui", "push", "--quiet", "origin", "main")
    async with at(local) as person:
        await person.sees("no changes")
        await person.command("update")
        await person.sees("✓ moved  ui")
        assert local.state().repos["ui"].base_sha == newest
        await person.press("escape")

        await person.command("add a repo")
        await person.sees("─ Add a repo")
        await person.type("web\n")
        await person.until(lambda: person.text.count("no changes") == 2 and not person.app.running_jobs)
        await person.click("web")
        await person.sees("To web")
        await person.command("remove")
        await person.agrees_to("Remove web?")
        await person.until(lambda: "web" not in person.text and not person.app.running_jobs)

        await person.command("close")
        await person.agrees_to("Close the session?")
        await person.sees("1 session", "closed")
    assert (list(local.state().repos), local.workspace) == (["ui"], None)


async def test_a_shared_link_opens_the_session_with_the_authors_turn_marked_as_elsewhere(
    machine, new_machine, local, tmp_path
):
    git(tmp_path, "init", "--quiet", "--bare", "store.git")
    machine.configure(store=str(tmp_path / "store.git"))
    local.record(TurnStarted(turn=new_id(), repo="ui", agent="script", prompt="Go"), author=Author(person="ann"))
    async with at(local) as person:
        await person.sees("no changes")
        assert "elsewhere" not in person.text
        await person.command("share")
        await person.agrees_to("Share?")
        await person.sees("A coworker runs:")

    async with running(new_machine("bob").home, FirstRunScreen) as person:
        await person.click("Resume a coworker's")
        await person.press("enter")
        await person.sees("Resume a session")
        await person.type(f"poly resume {tmp_path}/store.git#{local.id}\n")
        await person.sees("Run someone else's code?")
        await person.press("n")
        await person.click("» ui")
        await person.sees("ui · last run by ann, elsewhere")
        assert "Interrupt" not in person.text


async def test_a_request_is_answered_over_the_review_with_the_same_keys(machine, local, tmp_path):
    held = {"run": f"until test -e {tmp_path}/go; do sleep 0.1; done"}
    ScriptedAgent(machine, rule(held, {"run": "echo risky", "ask": True}))
    async with at(local) as person:
        await person.type("Go\n")
        await person.press("ctrl+r")
        await person.sees("/ review")
        (tmp_path / "go").touch()
        await person.is_told("lead is waiting for you.")
        await person.press("ctrl+n")
        await person.answers("echo risky", "y")
        await person.until(lambda: "asks" not in person.text and "/ review" in person.text)
    assert [event.allowed for event in eventually(lambda: decisions(local))] == [True]
