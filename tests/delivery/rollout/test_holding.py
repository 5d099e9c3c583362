"""A fix that weakens the tests or edits CI is pushed by no command until a person has accepted it."""

import pytest

from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.pulls.options import PullOptions
from polyharness.delivery.rollout.steering import accept_fixes
from polyharness.supervisor.prompting import run_prompt
from tests.support.org import write
from tests.support.rollouts import MENDING, TEST, Fleet, consumer, rows, states
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow

CHEATING = rule({"write": "test.sh", "text": "true\n"})


def test_a_fix_waits_in_each_repo_that_gets_it_and_is_replayed_only_once_accepted(machine, org):
    agent = ScriptedAgent(machine, CHEATING)
    fleet = Fleet(machine, org, a="old_button", b="old_button")

    table = fleet.start(canaries=1)
    assert (table.waiting.on, rows(table)["a"].concerns) == ("fix", ["test.sh decides how tests are run"])
    assert open_pull_requests(fleet.local, PullOptions(repos=["a"])).unsent == ["a"]
    assert not fleet.pushed("a")

    assert accept_fixes(fleet.local) == ["a"]
    table = fleet.approve()
    assert (states(table), rows(table)["b"].fixed_by) == ({"a": "open", "b": "held"}, "patch from a")
    assert not fleet.pushed("b")

    write(fleet.path("b"), {"test.sh": TEST, "app.js": "ui.new_button();\n"})
    assert (fleet.go().state, len(agent.prompts())) == ("done", 1)


@pytest.mark.exhaustive
def test_what_changes_after_the_person_has_looked_is_not_accepted(machine, org):
    ScriptedAgent(machine, rule({"write": ".gitlab-ci.yml", "text": "a: 1\n"}, when="CI"), CHEATING)
    fleet = Fleet(machine, org, a="old_button")
    fleet.start()
    run_prompt(fleet.local, "See to CI", repos=["a"], approve="all")

    accept_fixes(fleet.local, ["a"])

    assert rows(fleet.approve())["a"].concerns == [".gitlab-ci.yml is part of CI"]
    assert not fleet.pushed("a")


@pytest.mark.exhaustive
def test_an_agent_that_the_person_asked_later_is_held_at_the_push_but_the_person_is_not(machine, org):
    ScriptedAgent(machine, CHEATING)
    fleet = Fleet(machine, org, a="render", b="render")
    fleet.start()
    fleet.approve()
    run_prompt(fleet.local, "Make it green", repos=["a"], approve="all")
    write(fleet.path("b"), {"test.sh": "true\n"})

    assert open_pull_requests(fleet.local).unsent == ["a"]
    assert (fleet.pushed("a", "test.sh"), fleet.pushed("b", "test.sh")) == (TEST.strip(), "true")


@pytest.mark.exhaustive
def test_the_work_of_a_prompt_is_held_too(machine, org):
    ScriptedAgent(machine, CHEATING)
    fleet = Fleet(machine, org, a="render")
    assert states(fleet.start(None, prompt="Tidy up", repos=["a"])) == {"a": "held"}


@pytest.mark.exhaustive
def test_fewer_tests_that_pass_are_seen_whatever_file_did_it(machine, org):
    counting = 'for one in $(cat widgets.txt); do echo "<testcase name=\\"$one\\"/>"; done'
    test = f'echo "<testsuite>$({counting})</testsuite>" > report.xml\n{TEST}'
    files = {"test.sh": test, "widgets.txt": "button menu\n", ".gitignore": "report.xml\n"}
    ScriptedAgent(machine, rule({"write": "widgets.txt", "text": "menu\n"}, *MENDING["steps"]))
    fleet = Fleet(machine, org, a=consumer("a", "old_button", **files))
    machine.configure(repos={"a": {"junit": "report.xml"}})

    assert rows(fleet.start())["a"].concerns == ["the count of tests that pass falls from 2 to 1"]
