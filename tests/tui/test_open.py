import pytest

from polyharness_tui.app import PolyApp
from polyharness_tui.screens import home as home_screen
from tests.support.machine import POLY
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.tui.driver import Driver
from tests.tui.terminal import on_terminal


def test_away_from_a_terminal_it_names_the_commands_that_work_there(machine):
    assert "`poly show`" in machine.poly("open", code=2).stderr


@pytest.mark.slow
def test_quitting_says_how_to_come_back(machine, local):
    ScriptedAgent(machine, rule("Busy.\n", {"sleep": 600}))
    with on_terminal([POLY, "open", "work"], machine) as terminal:
        terminal.wait_for("Say what you want done")
        terminal.send("Is it quick?\r")
        terminal.wait_for("Busy.")
        terminal.send("\x11")
        terminal.wait_for("The agents are still working.")
        terminal.wait_for(f"poly open {local.id[:6]}")
        assert terminal.process.wait(60) == 0
    assert [turn.started.prompt for turn in local.state().turns.values()] == ["Is it quick?"]


async def test_a_bug_in_an_operation_is_a_message_and_the_app_goes_on(home, monkeypatch):
    monkeypatch.setattr(home_screen, "session_rows", lambda home: 1 / 0)
    app = PolyApp(home, home_screen.HomeScreen)
    async with app.run_test() as pilot:
        person = Driver(app, pilot)
        await person.is_told("poly itself failed: ZeroDivisionError")
        await person.press("f1")
        await person.sees("Your sessions")
    assert "ZeroDivisionError" in (home.cache / "tui-error.log").read_text()
