import random

import pytest

from polyharness.delivery.rollout.disk import size_of
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.verify.status import experiments_folder
from tests.support.rollouts import MENDING, SETTINGS, Fleet, consumer, refuse_pushes, rows, states
from tests.support.scripted_agent import ScriptedAgent

pytestmark = pytest.mark.slow


def test_a_merged_or_closed_pull_request_makes_room_for_the_next(machine, forge):
    fleet = Fleet(machine, forge, **dict.fromkeys("abcde", "render"))
    fleet.start(max_open=2, test=False)

    table = fleet.approve()
    assert (table.waiting.on, table.counts) == ("pull_requests", {"open": 2, "queued": 3})
    assert fleet.go().counts == table.counts
    assert [name for name in "abcde" if fleet.pushed(name)] == ["a", "b"]
    assert (forge.pull("a").title, forge.pull("a").draft) == ("Update ui to 2.0.0", True)

    assert "Landing order" not in forge.pull("a").body

    forge.merge("a", 1)
    forge.close("b", 1)
    assert list(states(fleet.go()).values()) == ["merged", "closed", "open", "open", "queued"]


def test_when_the_tests_are_turned_off_only_the_repos_that_had_none_say_so(machine, org):
    fleet = Fleet(machine, org, a="render", b="render")
    fleet.start(None, script="echo core > OWNERS", repos=["a", "b"], canaries=1)
    fleet.go(test=False)

    found = {name: (row.state, row.note) for name, row in rows(fleet.approve()).items()}
    assert found == {"a": ("open", None), "b": ("open", "Not tested.")}


def test_when_nothing_can_be_pushed_no_more_repos_are_started(machine, org):
    fleet = Fleet(machine, org, a="render", b="render", c="render")
    fleet.start(canaries=2, test=False)
    refuse_pushes(org, "a")
    (org.remotes / "b.git").rename(org.remotes / "away")

    table = fleet.approve()
    assert (table.waiting.on, states(table)) == ("forge", {"a": "failed", "b": "ready", "c": "queued"})
    assert "`poly pr --repo a`" in rows(table)["a"].error.hint

    (org.remotes / "away").rename(org.remotes / "b.git")
    assert states(fleet.go()) == {"a": "failed", "b": "open", "c": "open"}


def test_checkouts_stay_within_the_disk_limit_and_merged_ones_make_room(machine, forge):
    ballast = random.Random(0).randbytes(1_000_000)
    fleet = Fleet(machine, forge, **{name: consumer(name, ballast=ballast) for name in "abc"})
    fleet.start(canaries=2, max_disk=5_500_000, test=False)

    table = fleet.approve()
    assert (table.waiting.on, states(table)["c"]) == ("disk", "queued")
    assert 4_000_000 < size_of(machine.home.workspaces) <= 5_500_000

    forge.merge("a", 1)
    assert states(fleet.go()) == {"a": "merged", "b": "open", "c": "open"}
    assert sorted(path.name for path in fleet.local.workspace.iterdir()) == ["b", "c"]


def test_the_token_budget_pauses_agents_and_what_was_installed_is_not_kept(machine, org):
    agent = ScriptedAgent(machine, MENDING)
    fleet = Fleet(machine, org, a="old_button", b="old_menu", c="old_table", d="old_list")
    machine.configure(repos={"*": SETTINGS | {"setup": "mkdir -p node_modules/ui && touch node_modules/ui/index.js"}})

    table = fleet.start(canaries=4, max_agents=1, budget="1000-tokens")
    assert (table.waiting.on, len(agent.prompts()), table.counts) == ("budget", 1, {"ready": 1, "broken": 3})

    assert fleet.go(budget="none", max_agents=2).counts == {"ready": 4}
    at_work = most = 0
    for event in fleet.local.state().events:
        at_work += isinstance(event, TurnStarted) - isinstance(event, TurnEnded)
        most = max(most, at_work)
    assert most == 2
    assert not [*fleet.local.workspace.rglob("node_modules"), *experiments_folder(fleet.local).rglob("node_modules")]
