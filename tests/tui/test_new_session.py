import shutil

import pytest

from polyharness.repos.walking import Names
from polyharness.session.listing import session_ids
from polyharness.session.lookup import find_session
from polyharness.supervisor.holding import awaits_approval
from polyharness.supervisor.steering import agent_in
from polyharness_tui.screens.graph import GraphScreen
from polyharness_tui.screens.new_session import NewSessionScreen
from tests.support.adapters import without_its_adapter
from tests.support.scripted_agent import ScriptedAgent
from tests.tui.driver import running

pytestmark = pytest.mark.slow


def test_names_that_start_with_the_text_come_before_scattered_letters():
    names = Names(["acme/build", "acme/u-i", "acme/ui-kit", "acme/ui", "acme/web", "odd/[a]^"])
    assert names.matching("UI") == ["acme/ui", "acme/ui-kit", "acme/build", "acme/u-i"]
    assert names.matching("[]^") == ["odd/[a]^"]


async def test_the_form_opens_a_session_with_progress_for_each_repo(machine, home, indexed, tmp_path):
    agent = ScriptedAgent(machine)
    machine.configure(repos={"web": {"setup": f"until test -e {tmp_path}/go; do sleep 0.1; done", "link": "true"}})
    machine.configure(repos={"ui": {"setup": "true"}})
    async with running(home, NewSessionScreen) as person:
        await person.sees("[ ] shop", "script")
        await person.type("Rename the button")
        await person.press("tab")
        await person.type("ui\n")
        await person.sees("[x] ui", "it depends on ui")
        await person.type("wb\n")
        await person.sees("2 picked")
        await person.press("ctrl+s")
        await person.sees("Installing", "running  web", "done     ui")
        (tmp_path / "go").touch()
        await person.sees("web is not linked to ui")
        await person.press("escape")
        await person.sees("To lead", "│ Rename the button")

    session = find_session(home, "rename-the-button").state()
    assert (list(session.repos), awaits_approval(session), agent.prompts()) == (["ui", "web"], True, [])


async def test_the_form_offers_to_install_a_missing_adapter(machine, home, indexed):
    with without_its_adapter(machine, "claude"):
        async with running(home, lambda: NewSessionScreen(intent="Go", repos=["ui"], install=False)) as person:
            await person.sees("[x] ui", "Claude Code")
            await person.press("ctrl+s")
            await person.sees("Claude Code needs its adapter")
            await person.press("y")
            await person.sees("To lead")
    assert agent_in(find_session(home, "go"), None).program.is_relative_to(home.adapters)


async def test_a_repo_that_cannot_be_checked_out_leaves_the_form_as_it_was(machine, home, org, indexed):
    ScriptedAgent(machine)
    shutil.rmtree(org.url("ui"))
    shutil.rmtree(home.mirrors, ignore_errors=True)
    async with running(home, lambda: NewSessionScreen(intent="Keep these words", repos=["ui"])) as person:
        await person.sees("[x] ui")
        await person.press("ctrl+s")
        await person.is_told("ui")
        await person.sees("Keep these words", "[x] ui")
    assert session_ids(home) == []


async def test_the_graph_is_walked_with_its_evidence_and_starts_a_session(home, indexed):
    async with running(home, lambda: GraphScreen("ui")) as person:
        await person.sees("ui is used by", "via web", "web/pyproject.toml:4")
        await person.looks_like("graph")
        await person.type("requ")
        await person.sees("requests is used by", "shop/pyproject.toml:4  requests >=2")
        await person.press("enter", "enter")
        await person.sees("shop depends on")
        await person.press("shift+tab", "enter")
        await person.sees("web is used by")
        await person.press("ctrl+n")
        await person.sees("2 picked", "[x] web", "[x] shop", "web depends on it")
