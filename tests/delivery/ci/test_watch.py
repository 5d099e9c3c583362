from functools import partial

import pytest

from polyharness.delivery.ci.api import Watch
from polyharness.forges.pacing import Limits, Pacer
from polyharness.session.pull_requests import deliveries
from tests.support.delivery import Change
from tests.support.forges import SimulatedClock
from tests.support.forges.server import Answer


@pytest.fixture
def change(machine, forge):
    change = Change(machine, forge, ui=[])
    change.commit("ui")
    change.pr()
    return change


def watch(change, timeline, timeout=None):
    """`timeline` maps a second to what happens then. Returns the states seen, and when the watch ended."""

    def catch_up():
        for second in [second for second in timeline if second <= clock.elapsed]:
            timeline.pop(second)()

    seen, clock = [], SimulatedClock(catch_up)
    change.ci(clock, watch=Watch(timeout, lambda vector: seen.append(vector.state)))
    return seen, clock.elapsed


@pytest.mark.parametrize("outcome", ["passed", "failed"])
def test_it_follows_checks_from_before_they_start_until_they_end(change, outcome):
    seen, ended = watch(change, {10: lambda: change.report(ui="pending"), 400: lambda: change.report(ui=outcome)})
    assert seen == ["no_checks", "pending", outcome]
    assert 400 <= ended <= 430


def test_it_does_not_wait_for_ever_on_a_repo_with_no_ci(change):
    seen, ended = watch(change, {})
    assert (seen, 120 <= ended <= 150) == (["no_checks"], True)


def test_it_ends_at_its_timeout(change):
    change.report(ui="pending")
    assert watch(change, {}, timeout=45) == (["pending"], pytest.approx(45))


def test_it_outlasts_an_outage(change, forge):
    change.report(ui="passed")
    forge.intercept = lambda request: Answer(502)
    assert watch(change, {20: lambda: setattr(forge, "intercept", lambda request: None)})[0] == ["pending", "passed"]


def test_a_quiet_pull_request_costs_nothing_to_watch(change, forge):
    change.report(ui="pending")
    before = forge.charged
    watch(change, {}, timeout=100)
    assert forge.charged - before == 7  # The first look, and the reviews once more at the end.


@pytest.mark.parametrize("state", ["action_required", "stale"])
def test_it_does_not_wait_for_what_only_a_person_can_start(change, forge, state):
    run = forge.run("ui", change.head("ui"), {}, state=state)
    assert watch(change, {}) == (["pending"], 0)
    [result] = change.ci().repos
    assert ("running" in result.reason, result.next_step) == (False, f"Handle that at {forge.server.url}/{run.id}.")


def test_it_waits_for_a_required_check_and_ends_with_the_reviews_as_they_are_then(change, forge):
    forge.protect("ui", checks=["slow", "poly/gate"])
    change.pr(ready=True)
    change.report(ui="passed")
    assert change.ci().repos[0].reason == "slow is required, but not reported"
    slow = {30: "pending", 60: "passed"}
    timeline = {at: partial(forge.report, "ui", change.head("ui"), "slow", state) for at, state in slow.items()}
    assert watch(change, timeline | {40: lambda: forge.approve("ui", 1)})[0] == ["pending", "pending", "passed"]
    assert deliveries(change.local.state())[0].rules == "approved by reviewer; required checks: slow and poly/gate"


def test_it_waits_for_the_runs_that_ready_starts(change, forge):
    forge.run("ui", change.head("ui"), {"lint": "passed", "test": "skipped"})
    forge.pull("ui").draft, forge.pull("ui").ready_at = False, SimulatedClock().now()
    assert watch(change, {4: lambda: forge.run("ui", change.head("ui"), {"test": "failed"})})[0][-1] == "failed"


@pytest.mark.parametrize(("hourly_limit", "allowance"), [("5000", 600), ("15000", 600), ("1000", 120)])
def test_a_watcher_that_rests_as_told_stays_within_its_share_of_the_tokens_limit(hourly_limit, allowance):
    clock, requests = SimulatedClock(), 0
    pacer = Pacer(Limits(at_once=1, polling_per_hour=600, usual_per_hour=5000), clock)
    while clock.elapsed < 3600:
        pacer.charge({"x-ratelimit-limit": hourly_limit})
        requests += 1
        clock.sleep(pacer.polling_pause())
    assert requests == pytest.approx(allowance, abs=1)


def test_writes_stay_within_their_hourly_limit():
    clock, times = SimulatedClock(), []
    pacer = Pacer(Limits(at_once=1, write_gap=1, writes_per_hour=3), clock)
    for _ in range(5):
        with pacer.turn(writes=True):
            times.append(clock.elapsed)
    assert times == [0, 1, 2, 3600, 3601]
