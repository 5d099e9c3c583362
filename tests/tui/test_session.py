import pytest

from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.events.turns import Usage
from polyharness.session.events.work import Step
from polyharness.session.writing import set_plan
from polyharness.supervisor.prompting import agent_status
from polyharness.supervisor.steering import hold_for_approval
from polyharness_tui.screens.session import SessionScreen
from tests.support.org import write
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.tui.conftest import record_turn
from tests.tui.driver import running

pytestmark = pytest.mark.slow

HOSTILE = "[red]a[/red] [@click=app.quit]b[/] <b>c</b> \x1b]0;d\x07 &#x202e; :smile:"


def at(local, size=(80, 24)):
    return running(local.home, lambda: SessionScreen(local), size)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_a_session_at_a_glance(local, size):
    def trace(turn):
        yield ToolCalled(turn=turn, call="1", title="grep -rn button", tool="execute", status="completed")
        yield AgentSaid(turn=turn, text="Two repos change:\n\n- `ui` gets a **variant**\n- `web` passes it")

    record_turn(local, None, "Give the button a variant", trace, usage=Usage(usd=0.12))
    set_plan(local, [Step(repo="ui", text="Add variant", done=True), Step(repo="web", text="Pass it")])
    write(local.workspace, {"ui/button.py": "def button(label, variant):\n    return label\n"})
    pull = PullRequestSet(repo="ui", number=7, branch="b", base="main", head_sha="a" * 40)
    local.record(pull, CiSeen(repo="ui", state="failed"))
    async with at(local, size) as person:
        await person.sees("+1 -1")
        await person.looks_like(f"session-{size[0]}")


async def test_what_agents_and_repos_say_stays_text(local):
    def trace(turn):
        yield ToolCalled(turn=turn, call="1", title=HOSTILE, output=f"inside {HOSTILE}", status="failed")
        yield AgentSaid(turn=turn, text=HOSTILE)

    record_turn(local, None, HOSTILE, trace)
    set_plan(local, [Step(text="[red]a[/red] \x1b[2J")])
    shown = HOSTILE.replace("\x1b", r"\x1b").replace("\x07", r"\x07")
    async with at(local, (160, 48)) as person:
        await person.until(lambda: person.text.count(shown) == 4)
        await person.sees(r"[red]a[/red] \x1b[2J")
        await person.click("▸ ✗")
        await person.sees(f"inside {shown}")
        assert "\x1b" not in person.text


async def test_scrolling_to_the_top_loads_earlier_turns(local):
    for number in range(40):
        record_turn(local, None, f"Question {number}.", answer=f"Answer {number}.")
    async with at(local) as person:
        await person.sees("Answer 39.")
        transcript = person.app.screen.query_one("#conversation")
        assert len(transcript.entries) < 3 * 40
        await person.until(lambda: transcript.scroll_home(animate=False) or "Question 0." in person.text)


async def test_a_prompt_that_cannot_be_sent_is_kept(local):
    async with at(local) as person:
        await person.type("Do not lose me\n")
        await person.sees("No coding agent is installed")
        await person.press("escape")
        await person.sees("│ Do not lose me")


async def test_a_plan_with_a_slip_stays_in_the_editor(local):
    async with at(local) as person:
        await person.press("ctrl+o")
        await person.sees("Edit the plan")
        await person.type("ui: Add it")
        await person.press("ctrl+s")
        await person.sees("Line 1 of the plan is not a step")
        await person.press("home", "minus", "space", "ctrl+s")
        await person.sees("Plan 0/1", "○ ui: Add it")


async def test_the_person_talks_answers_interrupts_and_leaves(machine, local):
    agent = ScriptedAgent(
        machine,
        rule({"call": "delegate", "arguments": {"repo": "ui", "task": "Edit"}}, "Handed over.", when="First"),
        rule({"write": "button.py", "text": "new\n", "ask": True}, "Edited.\n", {"sleep": 600}, when="Edit"),
        rule({"call": "send_message", "arguments": {"to": "person", "text": "Which colour?"}}, when="Ask"),
        rule("Painting.\n", {"sleep": 600}, when="answers: Blue"),
        rule("Noted."),
    )
    async with at(local) as person:
        await person.type("First line")
        await person.press("ctrl+j")
        await person.type("second line\n")
        await person.sees("Handed over.", "? 1 waiting")
        assert agent.prompts("lead")[0].request == "First line\nsecond line"

        await person.press("y", "backspace", "ctrl+n")
        await person.sees("ui/button.py", "1 + new", "y allow", "“Always” allows edits of source files")
        await person.answers("? ui asks", "y")
        await person.sees("To lead", "» lead → ui  Edit", "✓ Edit ui/button.py", "ui  writing")
        await person.press("ctrl+down")
        await person.sees("Edited.", "+1 -2", "Interrupt")
        await person.type("Queued\n")
        await person.sees("◐ queued Queued")
        await person.press("up")
        await person.until(lambda: "◐ queued" not in person.text and "│ Queued" in person.text)
        await person.type(" and edited\n")
        await person.sees("◐ queued Queued and edited")
        await person.press("escape")
        await person.sees("interrupted", "Noted.")
        first, second = agent.prompts("ui")
        assert (second.request, second.pid) == ("Queued and edited", first.pid)

        await person.click("web")
        await person.press("enter")
        await person.type("Ask me\n")
        await person.sees("Answer web", "Which colour?")
        await person.type("Blue\n")
        await person.sees("Painting.")
        await person.press("up", "up")
        await person.until(lambda: person.app.screen.query_one("#prompt").text == "Ask me")
        await person.press("ctrl+q")

    assert (local.workspace / "ui/button.py").read_text() == "new\n"
    assert {one.repo: one.state for one in agent_status(local).agents}["web"] == "working"


async def test_the_lead_cannot_delegate_until_the_plan_is_approved(machine, local):
    delegate = {"call": "delegate", "arguments": {"repo": "ui", "task": "Add it"}, "echo": True}
    plan = {"call": "set_plan", "arguments": {"steps": [{"repo": "ui", "text": "Add it"}]}}
    agent = ScriptedAgent(
        machine, rule(plan, delegate, when="Begin"), rule(delegate, when="Carry it out"), rule("Done")
    )
    hold_for_approval(local)
    async with at(local) as person:
        await person.type("Begin\n")
        await person.sees("^o to approve", "The person wants to approve", "✓ done")
        assert agent.prompts("ui") == []
        await person.press("ctrl+n")
        await person.sees("Approve it, and allow edits in ui")
        await person.press("enter")
        await person.until(lambda: agent.prompts("ui"))
        await person.sees("allowed: edits in 1 repo")
