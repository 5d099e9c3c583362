"""Landing in the order of deployment."""

import pytest

from polyharness.delivery.landing.api import LandOptions, land
from polyharness.delivery.landing.revert import revert
from polyharness.delivery.landing.route import Route
from polyharness.session.deployment import deploy_order, kept_safe
from polyharness.session.events.landing import Merged
from polyharness.session.events.verification import MixedPair
from polyharness.session.events.work import PlanSet
from polyharness.verify.api import verify
from tests.delivery.landing.conftest import reasons
from tests.services.conftest import CLIENT, ORDERS, SERVER, Shop, calling, serving
from tests.support.forges import SimulatedClock
from tests.support.org import git
from tests.support.rollouts import Fleet, states


def merged(shop):
    return [event.repo.rpartition("/")[2] for event in shop.local.state().every(Merged)]


def proposed(shop, serves, reads):
    verify(shop.change(serves, reads).declare_breaking().local)
    shop.machine.poly("pr", "-s", "work", "--yes")
    return shop


@pytest.mark.slow
def test_with_no_safe_order_nothing_merges_until_the_person_says_so(shop, machine):
    refused = land(proposed(shop, "amount", "amount").local)
    assert (refused.state, merged(shop)) == ("failed", [])
    assert "no order of deployment is safe" in reasons(refused)["web"]
    assert land(shop.local, LandOptions(allow_cycle=True)).state == "landed"


@pytest.mark.slow
def test_a_dry_run_shows_every_obstacle_and_one_command_that_gets_past_them(shop, machine):
    web = {"test": "python -S check.py", "needs": ["orders"], "projects": {"site": {"test": False}}}
    machine.configure(repos={"web": web})
    shop.edit("web", {"site/page.js": "1"})
    shown = proposed(shop, "amount", "amount").machine.poly("land", "-s", "work", "--dry-run", code=1).stdout
    said = " ".join(shown.split())
    assert ("untested" in said, "no order of deployment" in said, "each other" in said) == (True, True, False)
    command = said.rpartition("poly ")[2].split()
    assert "each other" not in machine.poly(*command, "--dry-run").stdout
    machine.poly(*command, "--yes")
    assert sorted(merged(shop)) == ["orders", "web"]


@pytest.mark.slow
def test_the_consumer_goes_first_and_its_deployment_is_awaited(machine, forge):
    shop = proposed(Shop(machine, forge).open(), "amount", "amount total")
    assert "web must be deployed before" in forge.pull("orders").body.replace("acme/", "")

    shop.edit("web", {"reads.txt": "amount"})
    machine.poly("pr", "-s", "work", "--yes")
    for name in ("orders", "web"):
        forge.report(name, forge.repo(name).tip(forge.pull(name).head), "test", "passed")
    assert (land(shop.local, clock=SimulatedClock()).state, merged(shop)) == ("pending", [])

    proposed(shop, "amount", "total amount")
    for name in ("orders", "web"):
        forge.report(name, forge.repo(name).tip(forge.pull(name).head), "test", "passed")

    def deploying(state):
        return SimulatedClock(lambda: merged(shop) and forge.report("web", forge.repo("web").tip("main"), "cd", state))

    stopped = land(shop.local, clock=deploying("failed"))
    assert (merged(shop), "cd failed on the merge of" in reasons(stopped)["orders"]) == (["web"], True)
    forge.report("web", forge.repo("web").tip("main"), "cd", "pending")
    assert (land(shop.local, clock=deploying("passed")).state, merged(shop)) == ("landed", ["web", "orders"])


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_deployment_counts_though_no_ci_runs_on_pull_requests(machine, forge):
    shop = Shop(machine, forge).open()
    machine.configure(repos={"*": {"has_ci": False}})
    proposed(shop, "amount", "amount total")
    clock = SimulatedClock(lambda: merged(shop) and forge.report("web", forge.repo("web").tip("main"), "cd", "failed"))
    stopped = land(shop.local, clock=clock)
    assert (merged(shop), "cd failed on the merge of" in reasons(stopped)["orders"]) == (["web"], True)


def waves(local):
    return Route.of(local).order.waves


@pytest.mark.slow
def test_the_order_is_that_of_the_code_that_lands_whatever_was_verified_last(shop, machine):
    proposed(shop, "amount", "amount total")
    assert shop.change(reads="nothing").judge().pairs == []
    shop.change(reads="amount total")
    assert (land(shop.local).state, merged(shop)) == ("landed", ["web", "orders"])

    undoing = revert(shop.local).opened.session
    assert verify(undoing).deploy_order == waves(undoing) == [["orders"], ["web"]]


@pytest.mark.slow
def test_a_machine_without_the_services_config_keeps_to_what_the_log_says(shop, machine):
    verify(shop.change(serves="amount").local)
    machine.poly("pr", "-s", "work", "--yes")
    machine.configure(repos={"orders": {"test": "true"}, "web": {"test": "true"}})
    assert reasons(land(shop.local))["orders"] == "it breaks web"

    shop.configure()
    verify(shop.change(reads="amount total").declare_breaking().local)
    machine.configure(repos={"orders": {"test": "true"}, "web": {"test": "true"}})
    assert shop.judge().pairs == []
    assert waves(shop.local) == [["web"], ["orders"]]


@pytest.mark.slow
def test_a_landing_that_is_taken_up_again_stops_if_its_new_verdicts_give_another_order(shop, machine, org):
    org.add("docs", {"page": "old"})
    machine.configure(repos={"*": {"test": "true"}, "web": {"test": "python -S check.py", "needs": ["orders"]}})
    shop.open("docs", "orders", "web", name="three").edit("docs", {"page": "new"})
    verify(shop.change("amount total", "amount total").declare_breaking().local)
    machine.poly("pr", "-s", "three", "--yes")
    git(org.url("docs"), "update-ref", "refs/heads/main", git(shop.local.workspace / "docs", "rev-parse", "HEAD"))
    shop.change(serves="amount")
    machine.poly("pr", "-s", "three", "--yes")

    assert "the order of deployment has changed" in reasons(land(shop.local))["orders"]
    assert (land(shop.local).state, [name for name in merged(shop) if name != "docs"]) == ("landed", ["web", "orders"])


@pytest.mark.slow
def test_tests_that_pass_either_way_do_not_clear_a_call_that_they_never_make(machine, org):
    shop = Shop(machine, org)
    org.push("orders", serving("old", "recent"))
    org.push("web", calling("old"))
    shop.open().edit("orders", serving("recent"))
    shop.edit("web", calling("recent"))
    assert verify(shop.local).deploy_order == [["web"], ["orders"]]


@pytest.mark.slow
def test_with_nothing_to_run_them_together_a_caller_that_lets_go_of_a_route_lands_first(machine, org):
    shop = Shop(machine, org)
    machine.configure(repos={"web": {"test": "true"}})
    org.push("orders", serving("old", "recent"))
    org.push("web", calling("old"))
    shop.open().edit("orders", serving("recent"))
    shop.edit("web", calling("recent"))
    assert verify(shop.local).deploy_order == [["web"], ["orders"]]
    machine.poly("pr", "-s", "work", "--yes")
    assert (land(shop.local).state, merged(shop)) == ("landed", ["web", "orders"])


def test_a_preference_gives_way_to_what_is_required_and_what_is_unknown_is_not_safe():
    def pair(provider, consumer, provider_first=True, consumer_first=True):
        return MixedPair(provider, consumer, provider_first, consumer_first, tested=True)

    assert deploy_order("abc", [pair("a", "b"), pair("b", "a"), pair("a", "c", False)]) == [["c"], ["a"], ["b"]]
    assert deploy_order("ab", [pair("a", "b", None, False)]) is None
    assert deploy_order("abc", [pair(*two, consumer_first=False) for two in ("ab", "bc", "ca")]) is None
    assert kept_safe([["b"], ["a", "c"]], [pair("a", "b")]) == [["b"], ["a", "c"]]
    assert kept_safe([["b"], ["a", "c"]], [pair("a", "b", consumer_first=False)]) == [["a"], ["b"], ["c"]]


@pytest.mark.slow
def test_a_rollout_runs_the_services_and_lands_in_their_order(machine, org):
    fleet = Fleet(
        machine,
        org,
        orders={"server.py": SERVER, "fields.txt": "total"},
        web={"check.py": CLIENT, "reads.txt": "total"},
    )
    machine.configure(
        services={"orders": ORDERS},
        repos={"orders": {"test": "true"}, "web": {"test": "python -S check.py", "needs": ["orders"]}},
    )
    renaming = "if test -e fields.txt; then echo amount > fields.txt; else echo amount total > reads.txt; fi"
    fleet.start(None, script=renaming, repos=["web", "orders"], canaries=0)
    assert states(fleet.approve()) == {"orders": "open", "web": "open"}
    fleet.local.record(PlanSet(breaking=["orders"]))
    landing = land(fleet.local, clock=SimulatedClock())
    assert (landing.state, landing.waves) == ("landed", [["web"], ["orders"]]), reasons(landing)
