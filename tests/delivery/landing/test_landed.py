"""What every view says before, during and after a landing."""

import pytest

from polyharness.handoff.summary import summarise
from polyharness.lifecycle.update import update_session
from polyharness.reports.board import read_board
from polyharness.reports.overview import session_rows
from polyharness.session.landed import has_landed
from polyharness_tui.widgets.board import totals
from tests.delivery.landing.conftest import Lander
from tests.support.org import git
from tests.support.rollouts import refuse_pushes

pytestmark = pytest.mark.slow


def board_of(change):
    return read_board(change.local, change.local.state(), {})


def test_a_landed_session_shows_as_landed_everywhere(machine, org):
    change = Lander(machine, org, release=None, ui=[], app=["ui"]).release("ui").green()
    assert change.land(timeout=0).state == "pending"
    assert not has_landed(change.local.state()), "app has no pull request yet, and is to get one"

    git(org.url("ui"), "tag", "v2.0.0", "main")
    assert change.land().state == "landed"
    assert " landed " in machine.poly("list").stdout
    assert [(row["state"], row["landed"]) for row in machine.json("list")["sessions"]] == [("open", True)]
    shown = machine.poly("show", "work").stdout
    assert ("landed, by" in shown, shown.count("merged as"), "before the latest changes" in shown) == (True, 2, False)
    assert "landed session" in machine.poly("search", "--no-abstain", "Change the button").stdout
    assert "This work has landed" in machine.poly("brief", "-s", "work").stdout
    assert [row.state for row in session_rows(machine.home)] == ["landed"]
    assert summarise(change.local.state(), str).landed
    assert "landed" in totals(change.local.state(), board_of(change)).plain
    assert [line.tests for line in board_of(change)] == ["pass", "pass"]

    update_session(change.local)
    change.edit("app")
    assert [line.tests for line in board_of(change)] == ["pass", "stale"]
    change.pr()
    assert not has_landed(change.local.state())


def test_a_merge_by_hand_lands_it_unless_another_repo_has_work(machine, org):
    change = Lander(machine, org, ui=[], tool=[])
    change.edit("ui", "tool")
    for name, is_all in (("ui", False), ("tool", True)):
        change.pr(repos=[name])
        git(org.url(name), "branch", "--force", "main", change.branch)
        change.ci()
        assert has_landed(change.local.state()) is is_all


def test_pr_exits_0_when_it_has_done_its_job_whatever_the_checks_say(machine, org):
    change, here = Lander(machine, org, ui=[]), ("--yes", "-s", "work")
    change.edit("ui")
    assert machine.json("pr", *here)["state"] == "no_checks"
    change.verified("ui", "own_change", owners=["ui"])
    assert machine.json("pr", *here)["state"] == "failed"
    refuse_pushes(org, "ui")
    change.edit("ui", text="more")
    assert machine.json("pr", *here, code=1)["unsent"] == ["ui"]
