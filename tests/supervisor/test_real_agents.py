"""One contract for the four real agents, against a scripted model."""

import json

import pytest

from polyharness.operations.agents.prompting import agent_status, report_cost, run_prompt, stop_agents
from polyharness.session.events.trace import AgentSaid
from tests.supervisor.people import Person
from tests.support.model import Call, Fail, Run, Say, Write
from tests.support.real_agents import AGENTS, install_agent
from tests.support.scripted_agent import eventually

pytestmark = pytest.mark.slow


class Impatient(Person):
    def show(self, update):
        if isinstance(update, AgentSaid) and "endless" in update.text:
            raise KeyboardInterrupt


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_keeps_the_contract(machine, model, local, name):
    install_agent(machine, name, model)
    api = local.workspace / "api"

    def ask(prompt, *steps, **options):
        model.when(prompt, *steps)
        [turn] = run_prompt(local, prompt, repos=["api"], **options).turns
        return turn

    # An edit and a command are put to the person, and poly's own tools are not.
    person = Person("allow", "allow")
    steps = (
        Write("new.txt", "hello\n"),
        Run("echo ran > ran.txt"),
        Call("note", {"text": "A finding"}),
        Say("All done."),
    )
    turn = ask("Add the greeting", *steps, audience=person)
    assert (turn.agent, turn.status, turn.answer) == (name, "done", "All done.")
    assert ((api / "new.txt").read_text(), (api / "ran.txt").read_text()) == ("hello\n", "ran\n")
    assert "+hello" in person.requests[0].detail
    assert "echo ran > ran.txt" in person.requests[1].title
    assert [(n.text, n.author.agent, n.author.repo) for n in local.state().notes] == [("A finding", name, "api")]
    assert model.saw("Change the button", "Add the greeting")

    turn = ask("Add another", Write("rejected.txt", "no\n"), Say("I could not."), audience=Person("reject"))
    assert turn.refused
    assert not (api / "rejected.txt").exists()

    ask("Reach over the fence", Write("../web/stray.txt", "no\n"), Say("I could not."), approve="all")
    assert not (local.workspace / "web/stray.txt").exists()

    with pytest.raises(KeyboardInterrupt):
        ask("Talk for ever", Say("endless " * 5000, pause=0.05), audience=Impatient())
    eventually(lambda: not agent_status(local).jobs)
    assert list(local.state().turns.values())[-1].ended.status == "cancelled"

    # A follow-up has the agent's own context, in which a command's text is, even in a new process.
    assert stop_agents(local)
    assert machine.processes() == []
    assert ask("What did you do?", Say("Plenty.")).answer.endswith("Plenty.")
    assert model.saw("What did you do?").results

    spent = report_cost(local).total
    assert spent.tokens >= 4400
    assert (spent.usd is not None) == (name in ("claude", "opencode"))

    assert ask("Once more", Fail(401, "Invalid API key")).failure == "needs_login"


def test_an_error_that_codex_passes_off_as_an_answer_fails_the_turn(machine, model, local):
    install_agent(machine, "codex", model)
    model.when("Too much", Fail(429))
    model.when("Later", Say("Back."))

    assert run_prompt(local, "Too much").turns[0].failure == "usage_limit"
    assert run_prompt(local, "Later").succeeded


def test_opencode_still_denies_what_the_person_denies(machine, model, local):
    install_agent(machine, "opencode", model)
    settings = machine.root / ".config/opencode/opencode.json"
    denials = {"permission": {"bash": {"touch denied*": "deny"}, "edit": "deny"}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | denials))
    model.when("Try them all", Run("touch denied"), Write("denied.txt", "no\n"), Run("touch asked"), Say("Tried."))
    person = Person("allow", "allow", "allow")

    run_prompt(local, "Try them all", repos=["api"], audience=person)

    assert [request.title for request in person.requests] == ["touch asked"]
    assert [path.name for path in (local.workspace / "api").glob("[ad][se]*")] == ["asked"]
