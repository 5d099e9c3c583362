"""Reviews, rules and checks as forges really report them, and what a landing makes of them."""

import pytest

from polyharness.delivery.landing.blockers import SETTLING_SECONDS
from tests.delivery.landing.conftest import Lander, Steps, reasons
from tests.support.delivery import states
from tests.support.forges import FakeGitLab, SimulatedClock
from tests.support.forges.server import Answer
from tests.support.gitea import wait_for
from tests.support.org import git, pyproject

pytestmark = pytest.mark.slow

DEPLOYMENT = {"type": "required_deployments", "parameters": {"required_deployment_environments": ["staging"]}}


@pytest.fixture
def gitlab(machine, tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as fake:
        fake.sign_in(machine)
        yield fake


def one(machine, world, *, ready=True):
    change = Lander(machine, world, ui=[]).release("ui")
    change.pr(ready=ready)
    return change


def two(machine, world):
    """`ui` and its consumer `app`, both ready and green."""
    change = Lander(machine, world, ui=[], app=["ui"]).release("ui", "app").green()
    change.pr(ready=True)
    change.report(ui="passed", app="passed")
    return change


def tags(change, name):
    return git(change.remote(name), "tag").split()


@pytest.mark.parametrize("kind", ["forge", "gitlab", "gitea"], ids=["github", "gitlab", "real_gitea"])
def test_a_request_for_changes_is_shown_and_stops_a_landing_with_no_protection(machine, request, kind):
    world = request.getfixturevalue(kind)
    change = one(machine, world)
    change.report(ui="passed")
    world.request_changes("ui", 1)
    for command in ("ci", "show") if kind == "gitea" else ():
        assert f"changes requested by {world.reviewer}" in machine.poly(command, "-s", "work").stdout
    assert change.ci().repos[0].gate.state == "pending"
    for landing in (change.plan(), change.land(), change.land(accept=["ui"])):
        assert (landing.state, reasons(landing)) == ("failed", {"ui": f"{world.reviewer} asked for changes"})

    world.approve("ui", 1)
    assert change.plan().repos[0].rules.approved_by == [world.reviewer]
    wait_for(lambda: change.land().state == "landed", "the merge", seconds=30)


def test_a_request_for_changes_just_before_the_merge_stops_it(machine, forge):
    change = one(machine, forge)
    forge.report("ui", change.head("ui"), "build", "passed")
    stopped = change.land(progress=Steps("Testing", lambda: forge.request_changes("ui", 1)))
    assert (reasons(stopped), forge.pull("ui").state) == ({"ui": "reviewer asked for changes"}, "open")


def test_no_upstream_is_merged_or_released_for_a_blocked_consumer_unless_the_person_accepts(machine, forge):
    change = two(machine, forge)
    forge.protect("app", approval=True, threads=True)
    forge.comment("app", 1, "Why?", "work.txt", 1)
    assert reasons(change.land()) == {"app": "still waiting for an approving review and 1 thread to be resolved"}

    forge.protect("app")
    forge.other_rules["app"] = [DEPLOYMENT]
    refused = change.land()
    assert reasons(refused) == {"app": "its forge blocks the merge, and requires a deployment to staging"}
    assert ("--accept acme/app" in refused.repos[1].next_step, forge.pull("ui").state) == (True, "open")

    forge.merge("ui", 1)
    assert (reasons(change.land()), tags(change, "ui")) == (reasons(refused), [])

    stopped = change.land(accept=["app"], timeout=0)
    assert (states(stopped), tags(change, "ui")) == ({"ui": "merged", "app": "pending"}, ["v2.0.0"])
    assert reasons(stopped) == {"app": "GitHub does not let it merge yet: it asks for a deployment to staging."}


def test_an_upstream_is_not_released_for_a_consumer_that_was_blocked_meanwhile(machine, forge):
    change = two(machine, forge)
    stopped = change.land(progress=Steps("Merging acme/ui", lambda: forge.request_changes("app", 1)))
    assert (states(stopped), tags(change, "ui")) == ({"ui": "merged", "app": "failed"}, [])


@pytest.mark.exhaustive
def test_a_review_that_comes_during_a_long_last_test_keeps_the_upstream_from_merging(machine, forge):
    change = Lander(machine, forge, ui=[], app=["ui"]).release("ui", "app").green()
    forge.report("ui", change.head("ui"), "build", "passed")
    change.report(app="passed")

    def minutes_pass():
        change.clock.time += 300
        forge.request_changes("app", 1)

    assert states(change.land(progress=Steps("Testing acme/ui", minutes_pass))) == {"ui": "not_merged", "app": "failed"}


def test_gitlabs_merge_checks_are_known_to_the_plan(machine, gitlab):
    change = two(machine, gitlab)
    gitlab.blocks["app"] = [change.ci().repos[0].pr.url]
    assert change.plan().state == "ready"  # That one merges first anyway.
    gitlab.blocks["app"].append("https://git.example/acme/db/-/merge_requests/7")
    gitlab.other_rules["app"] = ["title_regex"]
    lacks = f"a title that fits the project's pattern and {gitlab.blocks['app'][1]} to merge"
    assert (reasons(change.land()), gitlab.pull("ui").state) == ({"app": f"still waiting for {lacks}"}, "open")


@pytest.mark.parametrize("kind", ["forge", "gitlab", "gitea"], ids=["github", "gitlab", "real_gitea"])
def test_no_unsigned_commit_is_pushed_where_signatures_are_required(machine, request, kind):
    world = request.getfixturevalue(kind)
    change = Lander(machine, world, ui=[], app=["ui"]).release("ui").green()
    change.report(ui="passed")
    assert change.plan().state == "ready"
    world.require_signatures("app")
    refusal = {"app": "main takes only signed commits, and poly's own commit would not be signed"}
    assert reasons(change.plan()) == refusal
    if kind == "forge":
        stopped = change.land(accept=["app"])
        assert (reasons(stopped), tags(change, "ui")) == (refusal, ["v2.0.0"])
        assert git(change.remote("app"), "branch", "--format=%(refname:short)") == "main"
    git(machine.root, "config", "--global", "commit.gpgSign", "true")
    assert change.plan().state == "ready"


def test_the_plan_names_a_new_version_that_nobody_waits_for(machine, org):
    change = Lander(machine, org, ui=[], app=["ui"]).release("ui")
    change.commit("ui", {"packages/icons/pyproject.toml": pyproject("icons", "3.0.0")})
    steps = change.green().plan().repos[0].steps
    assert steps[-1] == "leave the release of icons 3.0.0 to you: no repo of this session asks for that"


def test_the_plan_says_that_its_own_commit_dismisses_an_approval(machine, forge):
    change = two(machine, forge)
    forge.protect("app", approval=True, dismiss=True)
    assert "will dismiss an approval given now" in change.plan().repos[1].next_step
    forge.approve("app", 1)
    assert change.plan().repos[1].steps == [
        "update to the release of ui",
        "stop for a new review: poly's commit dismisses the approval of reviewer",
        "merge",
    ]
    assert reasons(change.land()) == {"app": "still waiting for an approving review"}
    forge.approve("app", 1)
    change.report(app="passed")
    assert not any("review" in step for step in change.plan().repos[1].steps)
    assert change.land().state == "landed"


@pytest.mark.exhaustive
def test_the_plan_warns_of_a_moved_base_and_of_a_review_that_is_yet_to_be_asked_for(machine, forge):
    change = Lander(machine, forge, ui=[], app=["ui"]).release("ui").green()
    change.report(ui="passed")
    for name in ("ui", "app"):
        forge.protect(name, approval=True, dismiss=True)
    forge.approve("ui", 1)
    forge.push("ui", {"later.txt": ""})
    ui, app = change.plan().repos
    assert "stop for a new review, if poly's commit dismisses the approval of reviewer" in ui.steps
    assert app.steps[-1] == "stop before that merge for 1 approval"


def test_checks_that_never_come_back_are_not_waited_for_for_ever(machine, forge):
    change = Lander(machine, forge, ui=[], app=["ui"]).release("ui", "app")
    change.commit("app", {"adapted": ""})
    change.green().pr(ready=True)
    change.report(ui="passed")
    first = change.head("app")
    forge.run("app", first, {"build": "failed", "test": "skipped"})
    forge.run("app", first, {"greet": "passed"}, workflow="On opening")

    def run_ci():
        if (head := forge.pull("app").sha) != forge.repo("app").runs[-1].sha:
            forge.run("app", head, {"build": "passed", "test (20)": "passed", "test (22)": "passed"})

    assert reasons(change.land(on_sleep=run_ci, timeout=2)) == {"app": "still waiting for On opening to start"}

    def minutes_pass():
        change.clock.time += SETTLING_SECONDS

    assert change.land(on_sleep=minutes_pass).state == "landed"


@pytest.mark.parametrize("marked_by", ["the landing", "someone else"])
def test_a_draft_waits_for_the_checks_that_ready_starts(machine, forge, marked_by):
    change = one(machine, forge, ready=False)
    forge.run("ui", change.head("ui"), {"lint": "passed", "test": "skipped"})
    if marked_by == "someone else":
        forge.pull("ui").draft, forge.pull("ui").ready_at = False, SimulatedClock().now()

    def run_late():
        if change.clock.elapsed > 11 and len(forge.repo("ui").runs) == 1:
            forge.run("ui", change.head("ui"), {"lint": "passed", "test": "failed"})

    assert reasons(change.land(on_sleep=run_late)) == {"ui": "CI / test failed"}


def test_a_workflow_that_runs_only_on_ready_is_given_time_to_show(machine, forge):
    change = one(machine, forge, ready=False)
    change.report(ui="passed")
    stopped = change.land(on_sleep=lambda: forge.run("ui", change.head("ui"), {"e2e": "failed"}))
    assert reasons(stopped) == {"ui": "CI / e2e failed"}


def test_checks_that_the_token_cannot_read_are_never_taken_as_passed(machine, forge):
    change = one(machine, forge)
    forge.token_kind = "fine-grained"
    assert change.ci().repos[0].reason == "no check that the token can read has passed"
    forge.run("ui", change.head("ui"), {"test": "passed"})
    hidden = forge.run("ui", change.head("ui"), {"coverage": "failed"}, event="another app")
    [result] = change.ci().repos
    assert (result.state, result.rules.hides_checks) == ("pending", True)
    assert "the token cannot read the checks of apps other than Actions" in reasons(change.land())["ui"]

    hidden.jobs[0].state = "passed"
    assert change.land().state == "landed"  # Though the token may not post the gate either.


@pytest.mark.exhaustive
def test_a_gate_that_is_required_and_cannot_be_posted_stops_the_landing(machine, forge):
    change = one(machine, forge)
    change.report(ui="passed")
    forge.protect("ui", checks=["poly/gate"])
    forge.intercept = lambda request: "/statuses/" in request.path and Answer(403, {"message": "No right"})
    assert "No right" in reasons(change.land())["ui"]
    forge.intercept = lambda request: None
    assert change.land().state == "landed"


def test_rules_that_cannot_be_read_stop_a_landing_and_not_the_reading_of_checks(machine, forge):
    change = one(machine, forge)
    change.report(ui="passed")
    forge.intercept = lambda request: request.path.endswith("/graphql") and Answer(403, {"message": "No right"})
    assert (change.ci().state, "reviews and rules" in change.notices.said[-1]) == ("passed", True)
    assert "No right" in reasons(change.land(accept=["ui"]))["ui"]


@pytest.mark.parametrize(("kind", "required"), [("gitlab", "a pipeline"), ("gitea", "*")], ids=["gitlab", "gitea"])
def test_the_gate_does_not_meet_a_rule_that_wants_the_ci(machine, request, kind, required):
    world = request.getfixturevalue(kind)
    change = one(machine, world)
    world.protect("ui", checks=["*"])
    change.ci(post=True)
    assert reasons(change.land(accept=["ui"], timeout=0)) == {"ui": f"{required} is required, but not reported"}
    change.report(ui="failed")
    assert reasons(change.land(accept=["ui"])) == {"ui": "test failed, and the forge requires it"}


@pytest.mark.exhaustive
def test_on_gitlab_the_gate_is_opened_only_if_it_is_in_the_way(machine, gitlab):
    change = Lander(machine, gitlab, ui=[], docs=[]).release("ui", "docs")
    change.pr(ready=True)
    gitlab.protect("ui", checks=["*"])
    run = gitlab.run("ui", change.head("ui"), {"test": "pending"})
    change.ci(post=True)
    run.jobs[0].state = "passed"
    gitlab.run("docs", change.head("docs"), {"test": "passed"})
    assert change.land().state == "landed"
    posted = {name: [status.state for _, status in gitlab.repo(name).statuses] for name in ("ui", "docs")}
    assert posted == {"ui": ["pending", "passed"], "docs": []}
