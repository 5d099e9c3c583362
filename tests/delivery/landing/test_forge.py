"""Landing through a forge's checks, reviews and queue."""

import pytest

from polyharness.base.errors import UsageError
from polyharness.delivery.landing.model import LandOptions
from polyharness.delivery.landing.releases import Upstream
from polyharness.delivery.landing.revert import revert
from polyharness.delivery.landing.route import AwaitedPackage, Route
from polyharness.delivery.pull_links import depends_on
from polyharness.verify.api import verify
from tests.delivery.landing.conftest import Lander, Steps, reasons
from tests.support.delivery import states
from tests.support.ecosystems import ecosystem
from tests.support.forges.github import QUEUE_SHA
from tests.support.org import git, write

pytestmark = pytest.mark.slow


@pytest.fixture
def alone(machine, forge):
    change = Lander(machine, forge, ui=[]).release("ui")
    change.pr()
    change.report(ui="passed")
    return change


@pytest.fixture
def waiting(machine, forge):
    """`app` fails its checks until `ui` is released."""
    change = Lander(machine, forge, ui=[], app=["ui"]).release("ui", "app")
    change.commit("app", {"adapted": ""})
    change.green().report(ui="passed", app="failed")
    return change


def test_no_check_is_not_green(machine, forge):
    change = Lander(machine, forge, ui=[]).release("ui")
    assert reasons(change.land()) == {"ui": "it has no pull request"}
    change.pr()
    refused = change.land()
    assert (refused.state, reasons(refused)) == ("pending", {"ui": "no check has reported"})


def test_where_config_says_that_there_is_no_ci_the_verdicts_decide(machine, forge):
    change = Lander(machine, forge, ui=[], app=["ui"]).release("ui")
    machine.configure(repos={name: {"has_ci": False} for name in ("ui", "app")})
    change.pr()
    assert "not verified" in reasons(change.land())["ui"]
    assert [one.state for one in change.green().land().repos] == ["merged", "merged"]


def test_a_check_that_reports_all_the_same_still_counts(machine, forge):
    change = Lander(machine, forge, ui=[]).release("ui")
    machine.configure(repos={"ui": {"has_ci": False}})
    change.green().report(ui="failed")
    assert change.land().state == "failed"


def test_a_verdict_does_not_stand_in_for_a_check_that_the_forge_requires(machine, forge):
    change = Lander(machine, forge, ui=[]).release("ui")
    machine.configure(repos={"ui": {"has_ci": False}})
    forge.protect("ui", checks=["test"])
    [result] = change.green().pr(ready=True).repos
    assert (result.state, result.reason) == ("pending", "test is required, but not reported")


def test_a_missing_review_stops_even_an_administrator_who_accepts(alone, forge):
    forge.protect("ui", approval=True, squash_only=True)
    for accept in ([], ["ui"]):
        assert reasons(alone.land(accept=accept)) == {"ui": "still waiting for an approving review"}
    forge.approve("ui", 1)
    assert alone.plan().repos[0].steps == ["squash and merge"]
    assert alone.land().repos[0].merge_sha == forge.repo("ui").tip("main")


def test_queued_is_not_merged(alone, forge):
    forge.repo("ui").has_queue = True
    assert reasons(alone.land(timeout=2)) == {"ui": "still waiting for the merge queue"}
    assert [status.state for status in forge.newest_statuses(forge.repo("ui"), QUEUE_SHA)] == ["passed"]
    dropped = alone.land(on_sleep=lambda: setattr(forge.pull("ui"), "queued", False))
    assert (dropped.state, reasons(dropped)) == ("failed", {"ui": "it left the merge queue without being merged"})

    def queue_runs():
        if forge.pull("ui").queued and forge.pull("ui").state == "open":
            forge.merge("ui", 1)

    assert alone.land(on_sleep=queue_runs).state == "landed"


def test_a_push_just_before_the_merge_is_not_merged(alone, forge):
    stopped = alone.land(progress=Steps("Merging", lambda: alone.coworker_pushes("ui")))
    assert reasons(stopped)["ui"].startswith("someone pushed")
    assert forge.pull("ui").state == "open"


def test_a_pull_request_that_is_closed_meanwhile_is_left_alone(waiting, forge):
    head = waiting.head("app")
    stopped = waiting.land(progress=Steps("Merging acme/ui", lambda: forge.close("app", 1)))
    assert (states(stopped), reasons(stopped)) == (
        {"ui": "merged", "app": "failed"},
        {"app": "its pull request was closed"},
    )
    assert forge.repo("app").tip(waiting.branch) == head


def test_a_consumer_that_stays_red_with_the_release_does_not_merge(waiting, forge):
    merge = forge.merge("ui", 1)  # By hand, and noticed.
    stopped = waiting.land(on_sleep=lambda: forge.report("app", forge.pull("app").sha, "test", "failed"))
    assert (stopped.repos[0].merge_sha, reasons(stopped)) == (merge, {"app": "test failed"})
    assert "ui>=2.0.0" in git(waiting.remote("app"), "show", f"{waiting.branch}:pyproject.toml")
    assert forge.pull("app").state == "open"


def test_a_quick_check_does_not_stand_in_for_one_that_has_yet_to_start(waiting, forge):
    stopped = waiting.land(on_sleep=lambda: forge.report("app", forge.pull("app").sha, "lint", "passed"), timeout=4)
    assert reasons(stopped) == {"app": "still waiting for test to start"}
    assert reasons(waiting.land(timeout=0)) == reasons(stopped)


def test_a_version_that_the_registry_has_already_is_refused_before_the_merge(waiting, machine):
    machine.configure(repos={"ui": {"released_by": "registry"}})
    with ecosystem(machine, "uv") as world:
        world.release("ui", "2.0.0")
        assert reasons(waiting.land()) == {"ui": "ui 2.0.0 is already in the registry, without this change"}
        assert "already in the registry" in reasons(waiting.land(accept=["ui"]))["ui"]


def test_where_the_pipeline_chooses_the_version_only_one_with_the_change_counts(machine, forge):
    change = Lander(machine, forge, release=None, ui=[], app=["ui"])
    machine.configure(repos={"ui": {"released_by": "registry"}})
    with ecosystem(machine, "uv") as world:
        change.commit("ui", {"ui/__init__.py": world.files("ui", number=2)["ui/__init__.py"]})
        change.green().report(ui="passed")
        world.release("ui", "1.2.0")
        assert reasons(change.land(timeout=0)) == {"ui": "still waiting for a new version of ui in the registry"}
        world.release("ui", "1.2.1")
        assert "1.2.1 is published, but does not appear to contain the change" in reasons(change.land(timeout=0))["ui"]
        world.release("ui", "1.3.0", number=2)
        landed = change.land(on_sleep=lambda: forge.repo("app").pulls and change.report(app="passed"))
    assert (landed.state, forge.pull("app").title) == ("landed", "Update to ui 1.3.0")
    assert "ui>=1.3.0,<2" in change.on_main("app")


@pytest.mark.parametrize(
    ("check", "state"), [("CI / test (3.12)", "landed"), ("lint", "failed"), ("Deploy to test", "failed")]
)
def test_poly_tests_what_merges_unless_a_check_has(machine, forge, check, state):
    change = Lander(machine, forge, ui=[])
    change.commit("ui", {"broken": ""})
    change.pr()
    forge.report("ui", change.head("ui"), check, "passed")
    landing = change.land()
    assert (landing.state, "as it would merge" in str(reasons(landing))) == (state, state == "failed")


def test_a_pull_request_shows_the_steps_of_the_verdict_on_its_head(alone, forge):
    verify(alone.local)
    alone.pr()
    assert "`poly verify`: pass\n- test: passed" in forge.pull("ui").body
    alone.commit("ui", {"more.txt": ""})
    alone.pr()
    assert "poly verify" not in forge.pull("ui").body


def test_an_amended_commit_of_the_landing_is_someone_elses(waiting, forge):
    waiting.land(timeout=0)
    clone = forge.clones / "app"
    git(clone, "fetch", "--quiet", "origin", waiting.branch)
    git(clone, "switch", "--quiet", "--detach", "FETCH_HEAD")
    write(clone, {"work.txt": "slipped in"})
    git(clone, "commit", "--quiet", "--all", "--amend", "--no-edit")

    def force():
        git(clone, "push", "--quiet", "--force", "origin", f"HEAD:{waiting.branch}")
        forge.report("app", forge.pull("app").sha, "test", "passed")

    assert reasons(waiting.land(on_sleep=force))["app"].startswith("someone pushed")
    assert forge.pull("app").state == "open"


def test_a_reverts_pull_requests_and_gates_go_consumers_first(waiting, forge):
    for name in ("ui", "app"):
        forge.merge(name, 1)
    waiting.local = revert(waiting.local).opened.session
    verify(waiting.local)
    waiting.pr()
    waiting.report(ui="passed", app="passed")
    app, ui = waiting.ci().repos
    assert [(one.repo, one.gate.state) for one in (app, ui)] == [("acme/app", "passed"), ("acme/ui", "pending")]
    bodies = {name: forge.pull(name, 2).body for name in ("ui", "app")}
    assert (depends_on(bodies["app"]), depends_on(bodies["ui"])) == ([], [app.pr.url])
    assert "1. **acme/app (this one)**\n2. [acme/ui]" in bodies["app"]


def test_a_consumers_second_cause_of_red_is_found_before_its_upstream_merges(waiting, forge):
    forge.report("app", waiting.head("app"), "lint", "failed")
    assert reasons(waiting.land()) == {"app": "lint failed, but not because the change in acme/ui is missing"}
    assert forge.pull("ui").state == "open"


def test_a_version_that_is_named_for_a_monorepo_is_not_taken_for_each_of_its_packages(monkeypatch):
    monkeypatch.setattr(Upstream, "raised", lambda _, need: {"a": "2.0.0", "b": "1.1.0"}.get(need.package))
    needs = [AwaitedPackage("app", "libs", "npm", name, f"packages/{name}", False, True) for name in "abc"]

    def named(released):
        return [Upstream(None, {}, "libs", None).named(need, LandOptions(released=released)) for need in needs]

    assert named({"libs": "2.0.0"}) == ["2.0.0", None, "2.0.0"]
    assert named({"npm:b": "1.1.1"}) == [None, "1.1.1", None]


def test_a_name_that_two_ecosystems_share_must_say_which_one_it_means():
    needs = [AwaitedPackage("app", "libs", ecosystem, "sdk", ecosystem, False, True) for ecosystem in ("npm", "pypi")]
    route = Route(None, needs)
    assert route.member_named("npm:sdk") == "npm:sdk"
    assert Route(None, needs[:1]).member_named("sdk") == "npm:sdk"
    with pytest.raises(UsageError) as raised:
        route.member_named("sdk")
    assert "npm:sdk or pypi:sdk" in raised.value.hint
