"""Writing a prompt, and reading what the lead's view says."""

import pytest
from textual.events import Paste

from polyharness.agents.forms import questions_in
from polyharness.agents.menus import AgentCommand
from polyharness.base.errors import UsageError
from polyharness.repos.checkout_graph import CheckoutTree
from polyharness.session.events import Author
from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.landing import LandingFinished
from polyharness.session.events.trace import Edit, Todo, TodosSet, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.events.verification import Verified
from polyharness.session.local import new_id
from polyharness.supervisor.mentions import FileFinder
from polyharness.supervisor.protocol import Request, Status
from polyharness_tui.alerts import Alerts
from polyharness_tui.screens.session import SessionScreen
from polyharness_tui.screens.slash import SlashMenu
from polyharness_tui.work import GivingWay
from tests.support.org import write
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.tui.conftest import BUTTON, record_turn
from tests.tui.driver import running


def at(local, size=(80, 24)):
    return running(local.home, lambda: SessionScreen(local), size)


@pytest.mark.slow
async def test_menus_the_shell_a_long_paste_and_a_draft(machine, local):
    commands = {
        "sessionUpdate": "available_commands_update",
        "availableCommands": [{"name": "ship", "description": "Go"}],
    }
    agent = ScriptedAgent(
        machine, rule("See https://docs.example/a."), on_start=[{"update": commands}], models=["small", "big"]
    )
    write(local.workspace, {"ui/shot.png": "GIF8"})
    pasted = "\n".join(f"line {number}" for number in range(200))
    async with at(local) as person:
        await person.type("/sh")
        await person.sees("/share", "/ship")
        await person.press("ctrl+c")
        await person.type("/model big\n")
        await person.sees("─ big ─")
        await person.type("!echo from $(basename $PWD/ui)\n")
        await person.sees("from ui", "with your command's output")
        await person.type("Fix @uibtn")
        await person.sees("ui/button.py")
        await person.press("tab")
        for text in (f"'{local.workspace}/ui/shot.png'", pasted):
            person.app.post_message(Paste(text))
        await person.sees("Fix @ui/button.py [Image #1] [Pasted #2")
        await person.press("enter")
        await person.sees("✓ done")
        await person.type("/copy\n")
        await person.sees("Last answer", "Link")
        await person.press("down", "enter")
        await person.until(lambda: person.app.clipboard == "https://docs.example/a")
        await person.type("Half a thought")

    [prompt] = agent.prompts()
    assert (prompt.model, prompt.images) == ("big", ["image/gif"])
    assert prompt.request.startswith("Fix @ui/button.py [Image: /")
    assert pasted in prompt.request
    assert "from ui" in prompt.request
    async with at(local) as person:
        await person.sees("│ Half a thought")


async def test_the_lead_sees_who_was_given_what_the_edits_the_answers_and_the_verdicts(local):
    lead, ui = Author(person="dev", agent="script"), Author(person="dev", agent="script", repo="ui")
    turn, part = new_id(), new_id()
    edit = Edit(path=f"{local.workspace}/ui/button.py", old="a\nb\n", new="a\nc\n", line=40)
    verify = ToolCalled(turn=turn, call="2", title="mcp__poly__verify", mcp_tool="poly/verify")
    local.record(TurnStarted(turn=turn, repo=None, agent="script", prompt="Go"))
    local.record(TurnStarted(turn=part, repo="ui", agent="script", prompt="Add a variant"), author=lead)
    local.record(ToolCalled(turn=part, call="1", title="Edit", edits=[edit], status="completed"), author=ui)
    local.record(TurnEnded(turn=part, repo="ui", agent="script", status="done", answer="I added no test."), author=ui)
    local.record(
        verify,
        Verified(repo="web", verdict="breaks_consumer", reason="ui breaks it.", trees={}),
        verify.model_copy(update={"status": "completed"}),
        ToolCalled(turn=turn, call="3", title="x", mcp_tool="poly/note", input="kind: decision\ntext: Keep it"),
        ToolCalled(turn=turn, call="4", title="ls", parent="3", tool="execute", output="```sh\na.py\n```"),
        TodosSet(turn=turn, todos=[Todo(text="Tidy up", status="pending")]),
        author=lead,
    )
    async with at(local, (120, 36)) as person:
        await person.sees(
            "» lead → ui  Add a variant", "✓ Edit ui/button.py", "41 + c", "✓ ui done", "I added no test."
        )
        await person.sees("✗ verify: web did not pass", "ui breaks it.", "note decision: Keep it", "○ Tidy up")
        await person.sees("│   ▸ ◐ ls", "a.py")
        assert "```" not in person.text
        person.app.screen.query_one("#conversation").focus()
        await person.press(*["up"] * 6, "space", "c")
        await person.sees("40   a")
        assert person.app.clipboard == "@@ -40,2 +40,2 @@\n a\n-b\n+c"
        await person.press("escape", "escape", "escape")
        await person.sees("/ rewind")


def test_a_person_hears_once_of_a_request_a_finished_turn_and_the_end_of_ci_or_a_landing(local):
    alerts, idle = Alerts(), Status([], [])

    def news(status=idle):
        return [text for _, text in alerts.news(local.state(), status)]

    record_turn(local, None, "Long ago")
    asking = Status([], [Request("1", "permission", "ui", "script", "ls")])
    assert (news(), news(asking), news(asking)) == ([], ["ui is waiting for you."], [])
    record_turn(local, None, "Go", answer="All done.")
    assert (news(), news()) == (["lead has finished. All done."], [])
    local.record(
        *(PullRequestSet(repo=one, number=1, branch="b", base="main", head_sha="a" * 40) for one in ("ui", "web"))
    )
    heard = []
    for repo, state in (("ui", "passed"), ("web", "failed"), ("web", "pending"), ("web", "passed")):
        local.record(CiSeen(repo=repo, state=state))
        heard += news()
    assert heard == ["CI failed in web.", "CI has passed."]
    local.record(LandingFinished())
    assert (news(), news()) == (["The landing has ended."], [])


def test_a_files_own_name_counts_for_more_than_its_folders():
    finder = FileFinder(
        ["ui/button/x.py", "ui/src/deep/Button.tsx", "ui/b/u/t/t/o/n.c", "ui/my_button.py", "ui/[a]^.py"], {}
    )

    assert finder.find("button") == ["ui/src/deep/Button.tsx", "ui/my_button.py", "ui/button/x.py", "ui/b/u/t/t/o/n.c"]
    assert (finder.find("[]^"), finder.find("zz"), len(finder.find("u", most=2))) == (["ui/[a]^.py"], [], 2)
    assert [finder.find(letters, most=3) for letters in ("my", "myb", "x.py")] == [["ui/my_button.py"]] * 2 + [
        ["ui/button/x.py"]
    ]


def test_among_many_files_each_key_finds_what_it_would_among_few():
    wanted = ["ui/zebra.py", "ui/a/my_zebra.py", "ui/zebra/the_x.py", "ui/deep/z_e_b_r_a.py", "ui/zero.py"]
    many, few = FileFinder([*(f"ui/part{n}.py" for n in range(3000)), *wanted], {}), FileFinder(wanted, {})
    typed = ("z", "ze", "zebra", "zebraq", "zer", "my", "z")

    assert [many.find(letters) for letters in typed] == [few.find(letters) for letters in typed]
    assert many.find("part2999") == ["ui/part2999.py"]


def test_reading_the_repos_stands_still_between_files_while_the_person_types(local):
    typing = [False, True, True]
    tree = GivingWay(lambda: bool(typing) and typing.pop()).doing(CheckoutTree)(local.workspace / "ui")
    assert typing == []

    typing += [False, True]
    assert (tree.read("button.py").decode(), typing) == (BUTTON, [])


def test_a_command_goes_to_whoever_has_it():
    menu = SlashMenu("claude", [AgentCommand("verify"), AgentCommand("init")], {"ui:ship": ("acme/ui", "ship")})

    assert [one.label for one in menu.matching("/verify")] == ["/verify", "/claude:verify"]
    routes = [menu.route(name, None) for name in ("claude:verify", "init", "ship", "ui:ship")]
    assert routes == [(None, "verify"), (None, "init"), ("acme/ui", "ship"), ("acme/ui", "ship")]


def test_a_question_takes_a_number_a_name_or_other_words():
    colour = {"type": "string", "title": "Colour", "oneOf": [{"const": one, "title": one} for one in ("Red", "Blue")]}
    fields = {"q": colour, "q_custom": {"type": "string"}, "sure": {"type": "boolean"}}
    first, second = questions_in("Please answer.", {"properties": fields})

    assert [first.fill(one) for one in ("2", "red", "Teal")] == [{"q": "Blue"}, {"q": "Red"}, {"q_custom": "Teal"}]
    assert second.fill("no") == {"sure": False}
    with pytest.raises(UsageError, match="not one of the choices"):
        second.fill("3")
