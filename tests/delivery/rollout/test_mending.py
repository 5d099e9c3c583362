import pytest

from polyharness.delivery.rollout import testing
from polyharness.delivery.rollout.steering import retry
from polyharness.session.events import Author
from polyharness.session.events.rollout import FixLearned
from polyharness.session.local import new_id
from tests.support.org import write
from tests.support.rollouts import MENDING, TEST, Fleet, consumer, rows, states
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


def test_one_agent_mends_a_canary_and_its_fix_goes_to_the_others(machine, org, monkeypatch):
    in_parallel = testing.for_each

    def last_finishes_first(names, work):
        return {name: in_parallel([name], work)[name] for name in sorted(names, reverse=True)}

    monkeypatch.setattr(testing, "for_each", last_finishes_first)
    agent = ScriptedAgent(machine, MENDING)
    fleet = Fleet(
        machine,
        org,
        a="old_button",
        alike="old_button",
        elsewhere=consumer("elsewhere", "old_button", source="main.js"),
        fine="render",
        red=consumer("red", broken=""),
    )

    table = fleet.start(canaries=2)
    assert (table.state, table.waiting.on, table.counts) == ("pending", "approval", {"ready": 2, "queued": 3})
    assert not fleet.pushed("a")

    table = fleet.approve()
    assert {name: (row.state, row.fixed_by, row.group) for name, row in rows(table).items()} == {
        "a": ("open", "agent", "A"),
        "alike": ("open", "patch from a", "A"),
        "elsewhere": ("open", "agent", "B"),
        "fine": ("open", None, "C"),
        "red": ("failed", None, "C"),
    }
    first, second = agent.prompts()
    assert (first.repo, second.repo) == ("a", "elsewhere")
    assert "> TypeError: ui.old_button is not a function" in first.request
    assert "> Use the new_ names." in second.request
    assert "> +ui.new_button();" in second.request
    assert "ui.new_button();" in fleet.pushed("alike", "app.js")
    assert not fleet.pushed("red")

    write(fleet.path("red"), {"broken": None})
    retry(fleet.local, ["red"])
    table = fleet.go()
    assert (table.state, rows(table)["red"].fixed_by, len(agent.prompts())) == ("done", "person", 2)


def test_a_patch_that_does_not_help_is_taken_out_again(machine, org):
    fleet = Fleet(machine, org, a="old_button", b=consumer("b", "old_button", **{"more.js": "ui.old_menu();\n"}))
    table = fleet.start(canaries=1)
    assert (table.waiting.on, table.waiting.reason) == ("agent", "No agent is installed.")

    write(fleet.path("a"), {"app.js": consumer("a", "new_button")["app.js"]})
    table = fleet.approve()

    assert states(table) == {"a": "open", "b": "broken"}
    assert "old_button" in (fleet.path("b") / "app.js").read_text()


@pytest.mark.exhaustive
def test_an_agent_that_gives_up_or_goes_back_to_the_old_release_fails_its_repo(machine, org):
    going_back = rule({"replace": "package.json", "old": "^2.0.0", "new": "^1.0.1"}, repo="cheat")
    agent = ScriptedAgent(machine, going_back, rule("I cannot."))

    found = rows(Fleet(machine, org, cheat="old_button", stuck="old_menu").start())

    assert found["cheat"].error.message == "It does not use ui 2.0.0."
    assert found["stuck"].error.message.startswith("It still fails after 2 turns of its agent.")
    assert len(agent.prompts()) == 3


@pytest.mark.exhaustive
def test_refused_edits_pause_the_rollout_before_more_agents_are_spent(machine, org):
    agent = ScriptedAgent(machine, rule({"replace": "app.js", "old": "old_", "new": "new_", "ask": True}))
    fleet = Fleet(machine, org, a="old_button", b="old_menu")

    table = fleet.start(max_agents=1, approve=None)

    assert "--approve edits" in table.waiting.hint
    assert len(agent.prompts()) == 1
    assert states(fleet.go(approve="edits")) == {"a": "ready", "b": "ready"}


def test_a_prompt_goes_to_every_agent_and_later_ones_see_what_the_first_did(machine, org):
    licensing = rule({"write": "LICENCE", "text": "MIT\n"}, "Added the file.")
    agent = ScriptedAgent(machine, rule("It has one.", repo="c"), licensing)
    fleet = Fleet(machine, org, a="render", b="render", c="render")
    fleet.start(None, prompt="Add a licence", repos=["a", "b", "c"], canaries=1, test=False)

    table = fleet.approve()

    assert (states(table), rows(table)["c"].note) == ({"a": "open", "b": "open", "c": "unchanged"}, "It has one.")
    assert "> +MIT" in agent.prompts("b")[0].request
    assert [group.repos for group in table.groups] == [["a", "b"]]
    assert not fleet.path("c").exists()


def test_a_patch_from_someone_elses_log_is_not_run_unless_it_is_in_a_checkout_here(machine, org):
    fleet = Fleet(machine, org, a="old_button")
    fleet.start()
    patch = "--- a/test.sh\n+++ b/test.sh\n@@ -1,2 +1,3 @@\n+exit 0\n" + "".join(
        f" {x}\n" for x in TEST.split("\n")[:2]
    )
    fix = FixLearned(repo="a", patch=patch)
    fleet.local.log.append(new_id(), [fix], author=Author(person="coworker"), redact=str)
    assert states(fleet.go()) == {"a": "broken"}

    fleet.local.record(fix)
    assert states(fleet.go()) == {"a": "held"}  # It has run, and the tests pass only because it ends them.


@pytest.mark.exhaustive
def test_a_consumer_that_only_its_upstream_breaks_gets_no_agent(machine, org):
    agent = ScriptedAgent(machine, MENDING)
    linking = {"link": 'cp "$POLY_UPSTREAM/app.js" upstream.js'}
    fleet = Fleet(machine, org, module="old_button", platform=consumer("platform", needs=["module"]))
    machine.configure(repos={"platform": linking | {"test": "! grep old_ upstream.js || ! grep '\\^2' package.json"}})

    assert states(fleet.start()) == {"module": "ready", "platform": "ready"}
    assert [prompt.repo for prompt in agent.prompts()] == ["module"]
