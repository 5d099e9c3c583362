import pytest

from polyharness.review.progress import changed_files, read_review
from polyharness.session.events.trace import Edit, ToolCalled
from polyharness.session.writing import add_note, set_summary
from polyharness_tui.screens.review import ReviewScreen
from tests.support.org import write
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.tui.conftest import BUTTON, record_turn
from tests.tui.driver import running

pytestmark = pytest.mark.slow

VARIANT = BUTTON.replace("primary=False", "variant='plain'")
ESCAPED = VARIANT.replace("return label", "return escape(label)")


@pytest.fixture
def changed(local):
    """Two turns edited one file of `ui`, and nobody's trace explains the change in `web`."""
    for prompt, old, new in (("Add the variant", BUTTON, VARIANT), ("Escape the label", VARIANT, ESCAPED)):
        edits = [Edit(path="/elsewhere/ui/button.py", old=old, new=new)]
        call = {"call": "1", "title": "Edit button.py", "tool": "edit", "status": "completed", "edits": edits}
        record_turn(local, "ui", prompt, lambda turn, call=call: [ToolCalled(turn=turn, **call)])
    write(local.workspace, {"ui/button.py": ESCAPED, "web/page.py": "button('Pay', variant='[red]')\n"})
    set_summary(local, "The button has a **variant**.")
    add_note(local, "No fallback for primary", "decision")
    return local


def at(local):
    return running(local.home, lambda: ReviewScreen(local))


def checked(local):
    return [file.path for file in changed_files(local, local.state()) if file.reviewed_by]


async def test_the_levels_lead_from_the_summary_to_the_turn_that_wrote_a_line(changed):
    async with at(changed) as person:
        await person.sees("The button has a variant.", "0 of 2 files reviewed")
        await person.press("down")
        await person.sees("No fallback for primary")
        await person.press("n")
        await person.sees("ui · button.py")
        await person.looks_like("review")
        await person.press("enter", "down", "down", "t")
        await person.sees("wrote that line", "Add the variant")
        await person.press("escape", "down", "t")
        await person.sees("wrote that line", "Escape the label")
        await person.press("escape", "n")
        await person.sees("variant='[red]'")
        await person.press("t")
        await person.is_told("No turn's trace names page.py.")


async def test_a_mark_is_for_the_content_that_was_on_the_screen(changed):
    async with at(changed) as person:
        await person.sees("0 of 2")
        await person.press("n")
        await person.sees("ui · button.py")
        await person.press("space")
        await person.sees("1 of 2", "web · page.py")
        write(changed.workspace, {"web/page.py": "unseen()\n"})
        await person.sees("files have changed", "variant='[red]'")
        await person.press("space")
        await person.sees("unseen()", "not reviewed")
        assert checked(changed) == ["button.py"]

        await person.press("up", "up")
        await person.sees("reviewed by dev")
        await person.press("space")
        await person.sees("0 of 2")


async def test_a_comment_reaches_the_repos_agent_and_a_second_opinion_changes_nothing(machine, changed):
    agent = ScriptedAgent(machine, rule("Will do."))
    meddling = [{"write": "ui/button.py", "text": "unasked"}, {"run": "echo asked", "ask": True}]
    other = ScriptedAgent(machine, rule(*meddling, "Nobody imports `escape`."), name="other", default=False)
    async with at(changed) as person:
        await person.sees("0 of 2")
        await person.press("n")
        await person.sees("ui · button.py")
        await person.press("enter", "end", "c")
        await person.sees("Comment on button.py")
        await person.type("Import it\n")
        await person.is_told("Sent to the agent in ui.")
        await person.press("o")
        await person.sees("▌ other", "has worked on this")
        await person.press("enter")
        await person.sees("Nobody imports escape.")

    [comment] = eventually(lambda: agent.prompts("ui"))
    assert comment.request == "A review comment on button.py, line 2:\n>     return escape(label)\n\nImport it"
    assert "+    return escape(label)" in other.prompts()[0].request
    assert (changed.workspace / "ui/button.py").read_text() == ESCAPED
    assert [opinion.agent for opinion in read_review(changed).opinions] == ["other"]


def test_the_command_gives_the_same(machine, changed):
    agent = ScriptedAgent(machine, rule("Will do."))

    def review(*arguments, **options):
        return machine.json("review", "-s", "work", *arguments, **options)

    assert "No fallback for primary" in machine.poly("review", "-s", "work").stdout
    files = review("--mark", "ui", "--mark", "web", "--unmark", "web/page.py")["files"]
    assert {file["path"]: bool(file["reviewed_by"]) for file in files} == {"button.py": True, "page.py": False}
    origin = review("--turn", "ui/button.py:1")
    assert origin["prompt"] == "Add the variant"
    events = machine.json("log", "-s", "work", "--turn", origin["turn"][:6])["events"]
    assert {event["turn"] for event in events} == {origin["turn"]}
    assert review("--turn", "ui/button.py:9", code=2)["error"]["message"] == "ui/button.py has no line 9."
    assert "Every installed agent has worked" in review("--second-opinion", code=1)["error"]["message"]
    assert review("--comment", "web/page.py:1", "Why red?") == {"repo": "web", "path": "page.py", "line": 1}
    assert eventually(lambda: agent.prompts("web"))[0].request.endswith("Why red?")
