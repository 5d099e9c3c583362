from pathlib import Path

from polyharness.brief.compose import build_brief
from polyharness.brief.news import is_news
from polyharness.mcp.caller import Caller
from polyharness.mcp.delivery import _in_tools, _unless_shown, _without_folders
from polyharness.session.events.review import PlanApproval
from polyharness.session.events.turns import TurnEnded
from polyharness.supervisor.holding import as_sent
from tests.support.sessions import open_session
from tests.tui.conftest import record_turn


def test_a_repo_agent_hears_the_intent_once_and_no_order_that_was_for_the_lead(machine, org):
    local = open_session(machine, org.add("ui"), intent="Rename the flag")
    local.record(PlanApproval(approved=False))
    record_turn(local, None, as_sent(local.state(), None, "Rename the flag"), answer="Planned.")
    record_turn(local, None, "I approve the plan. Carry it out.", answer="Under way.")
    record_turn(local, None, "/context", answer="Context: 31k tokens")
    record_turn(local, None, "Keep the old name", answer="OK.")

    brief, session = build_brief(local, "ui"), local.state()
    assert [brief.count(text) for text in ("Rename the flag", "Planned.", "Keep the old name")] == [1, 1, 1]
    assert [text for text in ("set_plan", "I approve", "/context", "31k", "OK.") if text in brief] == []
    assert [is_news(session, one) for one in session.every(TurnEnded)] == [True, True, False, False]


def test_a_repo_agent_is_told_its_test_command_and_the_lead_each_repos_instructions(machine, org):
    files = {"Makefile": "test:\n\ttrue\n", "CLAUDE.md": "Never rename an export."}
    local = open_session(machine, org.add("ui", files), org.add("web"))
    machine.configure(repos={"web": {"test": "./check --all"}})
    assert "tests are run\n- make test" in build_brief(local, "ui")
    assert "tests are run\n- ./check --all" in build_brief(local, "web")
    assert "- ui/CLAUDE.md: Never rename an export." in build_brief(local)


def test_verify_speaks_of_tools_and_quotes_an_error_once_with_short_paths(home):
    hint = "Fix ui, or mark the change as breaking with `poly plan --breaking ui`."
    assert _in_tools(hint, Caller(home, Path())).endswith("with set_plan, giving `breaking`.")
    log = 'File "/cache/x/1f/web/.env/lib/site/ui/button.py", line 3\nTypeError: no primary'
    tail, shown = _without_folders(log, Path("/cache/x")), {}
    assert _unless_shown(tail, "web", shown) == ['  > File "…/site/ui/button.py", line 3', "  > TypeError: no primary"]
    assert _unless_shown(tail, "shop", shown) == ["  It fails with the same error as web."]
    assert _unless_shown("KeyError: 'size'", "docs", shown) == ["  > KeyError: 'size'"]
