import pytest

from polyharness.delivery.ci.api import Watch
from polyharness.forges.pacing import Limits, Pacer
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
    assert forge.charged - before == 4


def test_a_watcher_that_rests_as_told_stays_within_its_allowance():
    clock, requests = SimulatedClock(), 0
    pacer = Pacer(Limits(at_once=1, polling_per_hour=600), clock)
    while clock.elapsed < 3600:
        pacer.charge()
        requests += 1
        clock.sleep(pacer.polling_pause())
    assert requests == pytest.approx(600, abs=1)
