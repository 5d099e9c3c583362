"""A fix that weakens the tests or edits CI is pushed by no command until a person has accepted it."""

import subprocess
import sys

import pytest

from polyharness.agents.processes import MARK, session_mark
from polyharness.base.errors import PolyError
from polyharness.config import load_config
from polyharness.delivery.holds.gate import hold_for
from polyharness.delivery.holds.trial import Trial
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.pulls.options import PullOptions
from polyharness.delivery.rollout.starting import adjust
from polyharness.delivery.rollout.steering import accept_fixes, approve_canaries, retry
from polyharness.session.events.rollout import FixLearned
from polyharness.session.rollout import Rollout
from polyharness.supervisor.prompting import report_cost, run_prompt
from polyharness.workspace.changes import working_tree
from tests.forges.conftest import github
from tests.support.org import git, write
from tests.support.rollouts import MENDING, TEST, Fleet, consumer, rows, states
from tests.support.scripted_agent import ScriptedAgent, rule

__all__ = ["github"]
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

    assert rows(fleet.start())["a"].concerns == ["the number of passing tests falls from 2 to 1"]

    write(path := fleet.path("a"), {"widgets.txt": ""})
    rollout, config = Rollout.required(fleet.local.state()), load_config(machine.home)
    hold = hold_for(rollout, config, "a", path, working_tree(path), has_tests=False)
    assert hold.concerns == ["the number of passing tests falls from 2 to 0"]


def test_an_agent_makes_none_of_the_persons_decisions(machine, org, monkeypatch):
    fleet = Fleet(machine, org, a="render")
    fleet.start()
    local, before = fleet.local, len(fleet.local.state().events)
    monkeypatch.setenv(MARK, session_mark(local))

    for decide in (
        accept_fixes,
        approve_canaries,
        retry,
        lambda one: adjust(one, budget="900"),
        lambda one: report_cost(one, budget="900"),
        lambda one: run_prompt(one, "Go on", repos=["a"], budget="900"),
        lambda _: fleet.start(),
    ):
        with pytest.raises(PolyError, match="An agent cannot"):
            decide(local)
    monkeypatch.delenv(MARK)
    monkeypatch.setenv("CODEX_THREAD_ID", "started-by-the-person")
    with pytest.raises(PolyError, match="Only a person can"):
        accept_fixes(local)
    assert len(local.state().events) == before


@pytest.mark.exhaustive
def test_an_agent_that_clears_its_mark_still_cannot_accept(machine, org):
    fleet = Fleet(machine, org, a="render")
    fleet.start()
    command = [sys.executable, "-m", "polyharness", "rollout", "-s", fleet.local.id, "--accept-fixes"]
    env = machine.env | {MARK: session_mark(fleet.local)}

    done = subprocess.run(["sh", "-c", f'env -u {MARK} "$@"; exit $?', "sh", *command], env=env, capture_output=True)

    assert (done.returncode, b"An agent cannot" in done.stderr) == (1, True)


@pytest.mark.exhaustive
def test_a_pull_request_that_is_adopted_gets_no_held_fix(machine, github):
    ScriptedAgent(machine, CHEATING)
    fleet = Fleet(machine, github, a="old_button")
    fleet.start()
    git(fleet.path("a"), "push", "--quiet", "origin", "HEAD:by-hand")
    pull = github.make_pull(github.repo("a"), github.repo("a"), "by-hand", "main", "Mine", "", False)
    options, before = PullOptions(adopt=[f"{github.server.url}/acme/a/pull/1"]), pull.sha

    assert open_pull_requests(fleet.local, options).unsent == ["acme/a"]
    assert git(fleet.remote("a"), "rev-parse", "by-hand") == before

    accept_fixes(fleet.local)
    assert not open_pull_requests(fleet.local, options).unsent
    assert git(fleet.remote("a"), "show", "by-hand:test.sh") == "true"


@pytest.mark.exhaustive
def test_a_patch_that_a_killed_run_left_on_trial_is_not_pushed(machine, org):
    fleet = Fleet(machine, org, a="render")
    fleet.start()
    assert Trial(fleet.path("a")).begin("--- /dev/null\n+++ b/.gitlab-ci.yml\n@@ -0,0 +1 @@\n+a: 1\n")

    assert open_pull_requests(fleet.local, PullOptions(repos=["a"])).unsent == ["a"]
    assert states(fleet.approve()) == {"a": "open"}
    assert ".gitlab-ci.yml" not in git(fleet.remote("a"), "ls-tree", fleet.head("a"))


@pytest.mark.exhaustive
def test_a_patch_that_passes_by_undoing_the_bump_is_taken_out_again(machine, org):
    fleet = Fleet(machine, org, a="render", b="old_button")
    fleet.start(canaries=1)
    undoing = '--- a/package.json\n+++ b/package.json\n@@ -4,3 +4,3 @@\n \t"dependencies": {\n'
    undoing += '-\t\t"ui": "^2.0.0"\n+\t\t"ui": "^1.0.0"\n \t}\n'
    fleet.local.record(FixLearned(repo="a", patch=undoing))

    assert states(fleet.approve())["b"] == "failed"
    assert "^2.0.0" in (fleet.path("b") / "package.json").read_text()
