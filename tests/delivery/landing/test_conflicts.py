"""A conflict with the base goes to the repo's agent."""

import pytest

from polyharness.delivery.landing.resolving import resolve_conflicts
from tests.delivery.landing.conftest import Lander, Steps, reasons
from tests.support.delivery import states
from tests.support.org import git
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


def test_a_conflict_between_waves_is_resolved_by_its_agent_and_checked_again(machine, org, pair):
    agent = ScriptedAgent(machine, rule({"write": "work.txt", "text": "both", "ask": True}))
    stopped = pair.land(progress=Steps("Releasing", lambda: org.push("app", {"work.txt": "theirs"}, "Their change")))
    assert (states(stopped), stopped.repos[1].conflicts) == ({"ui": "merged", "app": "failed"}, True)

    refused = resolve_conflicts(pair.local, stopped)
    assert reasons(refused) == {"app": "its agent left conflicts in work.txt"}
    assert "--approve edits" in refused.repos[1].next_step
    assert all(text in agent.prompts("app")[0].request for text in ("> work.txt", "Their change", "Change the button"))

    landed = machine.json("land", "--yes", "--resolve", "--approve", "edits", "-s", "work")
    assert (landed["state"], pair.on_main("app", "work.txt")) == ("landed", "both")
    assert "ui>=2.0.0,<3" in pair.on_main("app")
    assert git(pair.path("app"), "status", "--short") == ""


def test_neither_doing_nothing_nor_a_red_resolution_lands(machine, org):
    change = Lander(machine, org, ui=[])
    change.commit("ui", {"pyproject.toml": None})
    change.green()
    org.push("ui", {"pyproject.toml": "[project]\nname = 'ui'\n"})
    agent = ScriptedAgent(machine, rule("I looked at it."))
    stopped = change.land()
    assert reasons(resolve_conflicts(change.local, stopped)) == {"ui": "its agent left conflicts in pyproject.toml"}

    agent.script(rule({"run": "git rm -q pyproject.toml && touch broken && git add -A && git commit -qm Mine"}))
    assert resolve_conflicts(change.local, stopped) is None
    assert (reasons(change.land()), change.merges("ui")) == ({"ui": "its verdict is own_change"}, [])
