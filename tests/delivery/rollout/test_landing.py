"""A rollout's repos land one by one: none waits for another that it does not depend on."""

import pytest

from polyharness.base.errors import PolyError
from polyharness.delivery.landing.api import land, plan_landing
from polyharness.delivery.pulls.api import open_pull_requests
from tests.support.forges import SimulatedClock
from tests.support.forges.server import Answer
from tests.support.org import git
from tests.support.rollouts import Fleet, consumer, states

pytestmark = pytest.mark.slow


def test_a_failed_repo_is_never_pushed_and_holds_up_neither_its_upstream_nor_its_consumer(machine, org):
    fleet = Fleet(
        machine, org, a="render", b=consumer("b", needs=["a"], broken=""), c=consumer("c", needs=["a", "b"]), d="render"
    )
    fleet.start(max_open=2)
    for delivering in (open_pull_requests, land):
        with pytest.raises(PolyError, match="No repo of this rollout has a pull request yet"):
            delivering(fleet.local)
    assert states(fleet.approve()) == {"a": "open", "b": "failed", "c": "open", "d": "queued"}
    open_pull_requests(fleet.local)

    landing = land(fleet.local, clock=SimulatedClock())

    assert (landing.state, landing.waves) == ("landed", [["a"], ["c"]]), [one.reason for one in landing.repos]
    assert not fleet.pushed("b")
    assert (
        "The rollout has not landed in 2 repos: b and d" in machine.poly("land", "-s", fleet.local.id, "--yes").stdout
    )


def test_repos_with_no_ci_land_on_their_verdicts_and_are_not_said_to_have_passed_it(machine, forge):
    fleet = Fleet(machine, forge, app="render")
    machine.configure(repos={"acme/app": {"has_ci": False}})
    fleet.start(canaries=0)
    fleet.approve()
    assert "no CI ran" in machine.poly("ci", "-s", fleet.local.id).stdout
    assert "no CI ran" in machine.poly("log", "-s", fleet.local.id).stdout

    [row] = machine.json("rollout", "-s", fleet.local.id, "--status")["repos"]
    assert (row["state"], row["ci"]) == ("open", None)
    assert land(fleet.local, clock=SimulatedClock()).state == "landed"


def test_what_is_green_lands_and_the_rest_is_passed_over(machine, forge):
    repos = dict.fromkeys(("green", "late", "red", "refused"), "render") | {"user": consumer("user", needs=["red"])}
    fleet = Fleet(machine, forge, **repos)
    fleet.start(canaries=0)
    fleet.approve()

    def report(**checks):
        for name, state in checks.items():
            forge.report(name, git(fleet.path(name), "rev-parse", "HEAD"), "test", state)

    report(green="passed", late="pending", red="failed", refused="passed", user="passed")
    plan = plan_landing(fleet.local)
    assert (plan.state, [one.repo for one in plan.repos if one.steps]) == ("ready", ["acme/green", "acme/refused"])
    report(late="passed")
    forge.intercept = lambda request: request.path.endswith("refused/pulls/1/merge") and Answer(403, {"message": "No"})

    landing = land(fleet.local, agreed=plan, clock=SimulatedClock())

    assert landing.state == "failed"
    assert states(landing) == {
        "green": "merged",
        "late": "pending",
        "red": "failed",
        "refused": "failed",
        "user": "pending",
    }
    assert [name for name in repos if forge.pull(name).state != "open"] == ["green"]
