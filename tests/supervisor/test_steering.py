"""Talking to an agent that is at work."""

import pytest

from polyharness.agents.cost import session_cost
from polyharness.agents.images import mark_for
from polyharness.agents.menus import MODE, MODEL
from polyharness.base.errors import PolyError
from polyharness.supervisor import steering
from polyharness.supervisor.allowing import allow, ask_about_everything, withdraw
from polyharness.supervisor.prompting import agent_status, run_prompt, stop_agents
from tests.supervisor.people import Person
from tests.support.model import Run, Say, Use
from tests.support.real_agents import install_agent
from tests.support.scripted_agent import ScriptedAgent, eventually, rule

pytestmark = pytest.mark.slow

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000d4944415478da63f8cfc0f01f00050001ff56c72f0d"
    "0000000049454e44ae426082"
)


def settled(local):
    eventually(lambda: not agent_status(local).jobs)
    return [turn.ended for turn in local.state().turns.values()]


def test_a_message_steers_the_turn_and_an_interrupt_does_not_lose_it(machine, local):
    agent = ScriptedAgent(
        machine,
        rule("Working. ", {"listen": "Heard: "}, when="Listen"),
        rule("Busy.", {"sleep": 600}, when="Ignore"),
        rule("Taken up."),
        steers=True,
    )
    steering.send(local, "api", "Listen")
    steering.send(local, "api", "Use tabs")
    assert [turn.answer for turn in settled(local)] == ["Working. Heard: Use tabs"]

    steering.send(local, "api", "Ignore me")
    steering.send(local, "api", "Also the docs")
    eventually(lambda: "Also the docs" in steering.earlier_prompts(local.state(), "api"))
    assert steering.interrupt(local, "api")

    assert [turn.status for turn in settled(local)] == ["done", "cancelled", "done"]
    assert [prompt.request for prompt in agent.prompts()] == ["Listen", "Ignore me", "Also the docs"]
    assert len({prompt.pid for prompt in agent.prompts()}) == 1


def test_a_reason_a_form_an_image_and_a_fresh_brief_reach_the_agent(machine, local):
    colours = {"type": "array", "title": "Which?", "items": {"enum": ["Red", "Green", "Blue"]}}
    compacted = {"update": {"sessionUpdate": "compaction_update", "compactionId": "1", "status": "completed"}}
    agent = ScriptedAgent(
        machine,
        rule({"form": {"colour": colours}}, when="Ask instead"),
        rule({"run": "touch a", "ask": True}, {"run": "touch b"}, when="Begin"),
        rule(compacted, {"usage": {"usd": 0.5}}, when="Fill up"),
        rule("42% used", when="/context"),
        rule({"usage": {"usd": 0.25}}),
    )

    def ask(prompt, *answers):
        [turn] = run_prompt(local, prompt, repos=["api"], audience=Person(*answers)).turns
        return turn

    turn = ask("Begin", "reject: Ask instead", "3, 1")
    assert (turn.status, turn.answer) == ("done", "accept: {'colour': ['Blue', 'Red']}")
    assert agent.prompts()[1].request == "I rejected this, so it was not done: touch a\n\nAsk instead"
    assert not list((local.workspace / "api").glob("[ab]"))

    for prompt in ("Fill up", "/context", "After compacting", "Later", "/clear", "After clearing"):
        ask(prompt)
    briefed = [prompt.request for prompt in agent.prompts() if "Change the button" in prompt.context]
    assert briefed == ["Begin", "After compacting", "After clearing"]
    assert agent.prompts()[-1].session != agent.prompts()[0].session
    assert session_cost(local.state()).total.turns_without_usd == 1  # Only the first, and neither command.

    (machine.root / "shot.png").write_bytes(PNG)
    with pytest.raises(PolyError, match="does not exist"):
        steering.send(local, "api", mark_for(machine.root / "gone.png"))
    steering.send(local, "api", f"Like {mark_for(machine.root / 'shot.png')}\n> [Image: /quoted.png]")
    settled(local)
    assert agent.prompts()[-1].images == ["image/png"]


def test_asking_about_everything_holds_for_work_that_was_started_with_approve_all(machine, local, tmp_path):
    ScriptedAgent(machine, rule({"wait_for": str(tmp_path / "go")}, {"run": "touch a", "ask": True}))
    steering.send(local, "api", "Go", approve="all")

    ask_about_everything(local)
    (tmp_path / "go").touch()

    assert [request.title for request in eventually(lambda: agent_status(local).requests)] == ["touch a"]


def test_grants_are_listed_withdrawn_and_set_aside_by_ask(machine, local):
    ScriptedAgent(machine, rule({"write": "a.py", "text": "", "ask": True}, {"run": "ls", "ask": True}))

    def asked(*answers, **options):
        run_prompt(local, "Go", repos=["api"], audience=(person := Person(*answers)), **options)
        return len(person.requests)

    assert (asked("session"), asked(), asked("allow", "allow", approve="ask")) == (1, 0, 2)
    [grant] = machine.json("permissions", "-s", "work")["grants"]
    assert grant["covers"] == "edits of source files, in all the session's repos"
    assert (withdraw(local, [grant["id"]]).grants, asked("session")) == ([], 1)
    ask_about_everything(local)
    assert asked("allow", "allow") == 2

    steering.send(local, "api", "Go")
    eventually(lambda: agent_status(local).requests)
    allow(local, ["all"])
    assert settled(local)[-1].status == "done"


@pytest.mark.contract
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_agent_is_steered_corrected_tuned_and_briefed_again(machine, model, local, name):
    install_agent(machine, name, model)
    api = local.workspace / "api"
    menus = steering.menus_of(local, "api")
    assert "compact" in [command.name for command in menus.commands]
    assert model.requests == []

    model.when("Wait", Run("until test -e go; do sleep 0.1; done"), Say("Waited."))
    for words, end in (("Use tabs", (api / "go").touch), ("Also the docs", lambda: steering.interrupt(local, "api"))):
        (api / "go").unlink(missing_ok=True)
        steering.send(local, "api", "Wait", approve="all")
        eventually(lambda: any("until" in one.doing for one in agent_status(local).vitals))
        steering.send(local, "api", words)
        eventually(lambda: words in steering.earlier_prompts(local.state(), "api"))  # noqa: B023 - it is called at once
        end()
        settled(local)
        assert model.requests[-1].text.count(words) == 1
    assert [turn.status for turn in settled(local)] == ["done", "cancelled", "done"]

    model.when("Remove it", Run("rm api.py"), Say("I went on."))
    model.when("Keep it", Say("Kept."))
    [turn] = run_prompt(local, "Remove it", repos=["api"], audience=Person("reject: Keep it")).turns
    assert (turn.status, turn.answer[-5:], (api / "api.py").exists()) == ("done", "Kept.", True)

    chosen = {"claude": "haiku", "codex": "gpt-6.1-terra"}[name]
    (api / "shot.png").write_bytes(PNG)
    steering.send(local, "api", f"Look at {mark_for(api / 'shot.png')}")
    settled(local)
    assert "image/png" in str(model.requests[-1].body)

    model.reset()  # The brief quotes earlier prompts.
    for command in ("/compact", "/clear"):
        assert run_prompt(local, command, repos=["api"]).succeeded
        assert run_prompt(local, f"After {command}", repos=["api"]).succeeded
        assert "Change the button" in next(
            text for _, text in model.requests[-1].items[::-1] if f"After {command}" in text or "# Your task" in text
        )

    if name == "claude":
        options = [{"label": colour, "description": colour} for colour in ("Red", "Blue")]
        question = {"question": "Which colour?", "header": "Colour", "multiSelect": False, "options": options}
        model.when(
            "Ask me",
            Use("AskUserQuestion", {"questions": [question]}),
            Run("cd tests || mkdir sub && cd sub"),
            Run("touch here"),
        )
        run_prompt(local, "Ask me", repos=["api"], audience=Person("2"), approve="all")
        assert model.saw('"Which colour?"="Blue"')
        assert (api / "here").exists()  # A `cd` does not last, so a request says where its command runs.
        steering.choose_setting(local, "api", menus.setting(MODE), "plan")
    steering.choose_setting(local, "api", menus.setting(MODEL), chosen)
    stop_agents(local)
    again = steering.menus_of(local, "api")
    assert (again.setting(MODEL).current, again.setting(MODE).current) == (
        chosen,
        "plan" if name == "claude" else "read-only",
    )
