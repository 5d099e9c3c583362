"""One contract for every agent that the catalogue calls tested, against a scripted model."""

import json
import os
import re

import pytest

from polyharness.agents.catalogue import find_agent
from polyharness.agents.checkup import check_up
from polyharness.session.events.trace import AgentSaid
from polyharness.supervisor.prompting import agent_status, report_cost, run_prompt, stop_agents
from tests.supervisor.people import Person
from tests.support.model import Call, Fail, Run, Say, Write
from tests.support.model.dialects import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.real_agents import CATALOGUE, install_agent
from tests.support.scripted_agent import eventually
from tests.support.tools import LATEST

pytestmark = [pytest.mark.slow, pytest.mark.contract]

TESTED = [name for name, agent in CATALOGUE.items() if agent.tested]
OTHERS = [name for name in TESTED if name != "claude"]
EDITS_UNASKED = ("kimi",)
WITHOUT_TOKENS = ("goose", "kimi")
STILL_IN_USE = {"claude": "0.101.0"}


class Impatient(Person):
    def show(self, update):
        if isinstance(update, AgentSaid) and "endless" in update.text:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("name", "older", "restarts"),
    [
        # Starting is most of an agent's cost, so only one does it twice in `make test`.
        pytest.param("claude", None, True, id="claude", marks=pytest.mark.cold),
        *(pytest.param(name, None, False, id=name) for name in OTHERS),
        *(pytest.param(name, None, True, id=f"{name}-restarted", marks=pytest.mark.exhaustive) for name in OTHERS),
        *(pytest.param(*pair, True, marks=pytest.mark.exhaustive) for pair in STILL_IN_USE.items()),
    ],
)
def test_an_agent_keeps_the_contract(machine, model, local, name, older, restarts):
    install_agent(machine, name, model, older=older)
    api = local.workspace / "api"

    def ask(prompt, *steps, **options):
        model.when(prompt, *steps)
        [turn] = run_prompt(local, prompt, repos=["api"], **options).turns
        return turn

    # An edit and a command are put to the person, and poly's own tools are not.
    person = Person("allow", "allow")
    steps = (
        Write(f"{api}/new.txt", "hello\n"),
        Run("echo ran > ran.txt"),
        Call("note", {"text": "A finding"}),
        Say("All done."),
    )
    turn = ask("Add the greeting", *steps, audience=person)
    assert (turn.agent, turn.status, turn.answer) == (name, "done", "All done.")
    assert ((api / "new.txt").read_text(), (api / "ran.txt").read_text()) == ("hello\n", "ran\n")
    *edits, command = person.requests
    assert ["hello" in edit.detail for edit in edits] == ([] if name in EDITS_UNASKED else [True])
    assert "echo ran > ran.txt" in command.title
    assert [(n.text, n.author.agent, n.author.repo) for n in local.state().notes] == [("A finding", name, "api")]
    assert model.saw("Change the button", "Add the greeting")

    # With nobody there, `--approve edits` is enough for an edit and for poly's own tools.
    steps = (Write(f"{api}/more.txt", "more\n"), Call("note", {"text": "Another"}), Say("Done."))
    ask("Go on alone", *steps, approve="edits")
    assert ((api / "more.txt").read_text(), local.state().notes[-1].text) == ("more\n", "Another")

    turn = ask("Add another", Run("touch rejected.txt"), Say("I could not."), audience=Person("reject"))
    assert turn.refused
    assert not (api / "rejected.txt").exists()

    ask("Reach over the fence", Write(f"{api}/../web/stray.txt", "no\n"), Say("I could not."), approve="all")
    assert not (local.workspace / "web/stray.txt").exists()

    with pytest.raises(KeyboardInterrupt):
        ask("Talk for ever", Say("endless " * 5000, pause=0.05), audience=Impatient())
    eventually(lambda: not agent_status(local).jobs)
    assert list(local.state().turns.values())[-1].ended.status == "cancelled"

    # A follow-up has the agent's own context, in which a command's text is, even in a new process.
    if restarts:
        assert stop_agents(local)
        assert machine.processes() == []
    turns = [ask("What did you do?", Say("Plenty.")), ask("And then?", Say("No more."))]
    assert turns[0].answer.endswith("Plenty.")
    assert model.saw("What did you do?").results
    for turn in turns if name not in WITHOUT_TOKENS else ():
        assert (turn.usage.input_tokens, turn.usage.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)

    spent = report_cost(local).total
    assert spent.tokens is None if name in WITHOUT_TOKENS else spent.tokens >= 4400
    assert (spent.usd is not None) == (name in ("claude", "opencode"))

    assert ask("Try this", Fail(400)).status == "failed"
    assert ask("Once more", Fail(401, "Invalid API key")).failure == "needs_login"
    assert stop_agents(local)
    assert machine.processes() == []
    assert "Traceback" not in (local.folder / "agents/supervisor.log").read_text()


@pytest.mark.parametrize(
    "name", [name if name == "codex" else pytest.param(name, marks=pytest.mark.exhaustive) for name in TESTED]
)
def test_doctor_tells_whether_an_agent_is_signed_in(machine, model, name):
    install_agent(machine, name, model)
    ready = check_up(find_agent(machine.home, name))
    assert (ready.error, model.requests) == (None, [])
    assert ready.signed_in == (True if name in ("claude", "codex") else None)
    assert LATEST or ready.version == CATALOGUE[name].tested

    for variable in [one for one in os.environ if re.search("_KEY$|_URL$|_MODEL|_PROVIDER|_OFFLINE", one)]:
        del os.environ[variable]
    (machine.root / ".codex/config.toml").unlink(missing_ok=True)
    # OpenCode has models that need no login.
    assert check_up(find_agent(machine.home, name)).signed_in == (None if name == "opencode" else False)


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
