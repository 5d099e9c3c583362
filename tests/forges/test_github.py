from dataclasses import replace

import graphql
import pytest

from polyharness.forges import ForgeError
from tests.forges.conftest import BRANCHES, connect, opened, push_work, states
from tests.support.forges.github_spec import github_spec
from tests.support.forges.server import Answer, Request
from tests.support.tools import npm_tool

pytestmark = pytest.mark.slow


def test_the_check_against_the_description_can_fail():
    spec, pulls = github_spec(), "/repos/{owner}/{repo}/pulls"
    for template, request in [
        (pulls, Request("GET", "", {"state": "merged"}, {}, None)),
        (pulls, Request("GET", "", {"limit": "5"}, {}, None)),
        (pulls, Request("POST", "", {}, {}, {"title": "No head"})),
        (pulls + "/{pull_number}", Request("PATCH", "", {}, {}, {"draft": False})),
    ]:
        with pytest.raises(Exception, match=r"GitHub|is not one of|is a required property"):
            spec.check_request(template, request)
    with pytest.raises(AssertionError, match="gives no"):
        spec.complete_reply(pulls, "GET", 200, [{"iid": 1}])


def test_an_organisation_is_listed_from_every_page_with_its_flags(github, home):
    repos = [github.list_repo(f"acme/repo-{number}") for number in range(103)]
    repos[101].archived, repos[102].fork_of = True, repos[0]
    listed = list(connect(home, github).repos("acme"))
    assert [repo.path for repo in listed] == [repo.path for repo in repos]
    assert [(repo.archived, repo.fork) for repo in listed[100:]] == [(False, False), (True, False), (False, True)]


def test_a_superseded_run_is_ignored_but_each_event_counts(github, home):
    remote, pull = opened(home, github)
    github.run("ui", pull.head_sha, {"test": "failed"}, event="push")
    github.run("ui", pull.head_sha, {"test": "passed", "docs": "skipped"}, event="push")
    github.run("ui", pull.head_sha, {"test": "failed"}, event="pull_request")
    assert states(remote, pull) == {
        "CI / test (push)": "passed",
        "CI / docs (push)": "skipped",
        "CI / test (pull_request)": "failed",
    }


@pytest.mark.parametrize("state", ["pending", "failed"])
def test_a_workflow_is_not_green_because_the_jobs_so_far_are(github, home, state):
    remote, pull = opened(home, github)
    github.run("ui", pull.head_sha, {"build": "passed"}, state=state)
    assert states(remote, pull) == {"CI / build": "passed", "CI": state}


@pytest.mark.parametrize("barred", ["nothing", "/check-runs"])
def test_a_failed_job_has_a_log_and_can_be_rerun(github, home, barred):
    github.intercept = lambda request: request.path.endswith(barred) and Answer(403, {"message": "Not accessible"})
    remote, pull = opened(home, github)
    github.run("ui", pull.head_sha, {"test": "failed", "lint": "failed"}, log="it broke")
    checks = remote.checks(pull)[:2]
    assert remote.log(checks[0]) == "it broke"
    assert remote.rerun(checks) == checks
    assert [check.state for check in remote.checks(pull)[:2]] == ["pending", "pending"]


def test_the_check_of_another_app_has_its_output_for_a_log(github, home):
    remote, pull = opened(home, github)
    github.run("ui", pull.head_sha, {"coverage": "failed"}, log="down 3%", event="another app")
    [check] = remote.checks(pull)
    assert (check.name, remote.log(check), remote.rerun([check])) == ("coverage", "down 3%", [])


def test_a_repo_that_refuses_drafts_gets_an_ordinary_pull_request(github, home):
    github.offers_drafts = False
    assert not opened(home, github, draft=True)[1].draft


def test_a_refusal_to_mark_ready_is_an_error_though_its_status_is_200(github, home):
    remote, pull = opened(home, github, draft=True)
    github.intercept = lambda request: request.method == "POST" and Answer(200, {"errors": [{"message": "No right"}]})
    with pytest.raises(ForgeError, match="No right"):
        remote.mark_ready(pull)


def test_every_graphql_call_is_valid_by_githubs_own_schema(github, home):
    text = (npm_tool("@octokit/graphql-schema@16.0.0") / "@octokit/graphql-schema/schema.graphql").read_text()
    schema = graphql.build_schema(text, assume_valid=True, assume_valid_sdl=True, no_location=True)
    remote, pull = opened(home, github, draft=True)
    github.repo("ui").has_queue = True
    remote.mark_ready(pull)
    remote.merge(pull, "merge")
    github.comment("ui", 1, "Why?", "work.txt", 1)
    github.approve("ui", 1)
    remote.comments(pull)
    remote.approvals_needed("main")
    sent = {one.body["query"]: one.body["variables"] for one in github.server.requests if one.path.endswith("/graphql")}
    assert [graphql.validate(schema, graphql.parse(query)) for query in sent] == [[]] * 5

    # Run through the schema, a reply with a wrong type or without a field that cannot be null is an error.
    def kind_of(value, *_):
        return "User" if "login" in value else "ReadyForReviewEvent"

    github.protects_by = "protection"
    for github.is_administrator in (True, False):
        for query, given in filter(lambda pair: pair[0].startswith("query"), sent.items()):
            reply = github.answer_query(query, given)["data"]
            ran = graphql.execute_sync(
                schema, graphql.parse(query), reply, variable_values=given, type_resolver=kind_of
            )
            assert (ran.errors, bool(ran.data["repository"])) == (None, True)
    assert graphql.validate(schema, graphql.parse("{ viewer { isMergeQueueEnabled } }"))


def test_a_graphql_query_is_repeated_after_a_fault_and_its_rate_limit_is_an_outage(github, home):
    remote, pull = opened(home, github)
    answers = iter([Answer(502), None, Answer(200, {"errors": [{"type": "RATE_LIMITED", "message": "Exceeded"}]})])
    github.intercept = lambda request: request.method == "POST" and next(answers)
    assert remote.merge_rules(pull).methods[0] == "merge"
    with pytest.raises(ForgeError, match="rate limit") as refusal:
        remote.merge_rules(pull)
    assert refusal.value.passing


def test_a_failure_that_its_workflow_allows_does_not_count(github, home):
    remote, pull = opened(home, github)
    run = github.run("ui", pull.head_sha, {"nightly": "failed", "test": "pending"})
    run.jobs[0].allowed_to_fail = True
    assert states(remote, pull)["CI / nightly"] == "failed"
    github.workflow_file = "jobs:\n  nightly:\n    continue-on-error: true"
    assert states(remote, pull)["CI / nightly"] == "pending"
    run.jobs[1].state = "passed"
    assert states(remote, pull) == {"CI / nightly": "skipped", "CI / test": "passed"}
    run.jobs[0].allowed_to_fail = False
    assert states(remote, pull)["CI / nightly"] == "failed"


def test_a_cancelled_run_counts_unless_its_twin_did_its_work(github, home):
    remote, pull = opened(home, github)
    github.run("ui", pull.head_sha, {"test": "cancelled"}, event="push")
    assert states(remote, pull) == {"CI / test": "failed"}
    github.run("ui", pull.head_sha, {"test": "passed"}, event="pull_request", workflow="Other")
    twin = github.run("ui", pull.head_sha, {"test": "skipped", "lint": "passed"}, event="pull_request")
    assert states(remote, pull)["CI / test (push)"] == "failed"
    twin.jobs[0].state = "passed"
    assert states(remote, pull) == {"Other / test": "passed", "CI / test": "passed", "CI / lint": "passed"}


@pytest.mark.parametrize(
    ("jobs", "state"), [({}, "action_required"), ({"deploy": "waiting"}, None), ({}, "stale")], ids=str
)
def test_a_run_that_does_not_end_by_itself_says_so(github, home, jobs, state):
    remote, pull = opened(home, github)
    github.run("ui", pull.head_sha, jobs, state=state)
    assert [(check.state, check.needs_person) for check in remote.checks(pull)] == [("pending", True)]


@pytest.mark.parametrize(
    ("way", "token", "dismisses"),
    [("ruleset", "app", True), ("protection", "classic", True), ("protection", "app", None)],
)
def test_rules_are_read_however_they_are_set_and_whoever_asks(github, home, way, token, dismisses):
    remote, pull = opened(home, github)
    github.protects_by, github.token_kind = way, token
    github.protect("ui", approval=True, squash_only=True, checks=["test [a]"], dismiss=True, threads=True)
    github.comment("ui", 1, "Why?", "work.txt", 1)
    github.pull("ui").reviews["passer-by"] = (True, pull.head_sha)
    rules = remote.merge_rules(pull)
    assert (rules.lacks_approval, rules.lacks) == ("an approving review", ("1 thread to be resolved",))
    assert (rules.methods[0], "merge" in rules.methods, rules.dismisses_approvals) == ("squash", False, dismisses)
    assert [required.matches("test [a]") for required in rules.required_checks] == [True]


def test_an_administrators_narrow_token_still_learns_the_required_checks(github, home):
    remote, pull = opened(home, github)
    github.protects_by, github.token_kind = "protection", "fine-grained"
    github.protect("ui", approval=True, checks=["poly/gate"])
    rules = remote.merge_rules(pull)
    assert (rules.lacks_approval, rules.dismisses_approvals) == ("an approving review", None)
    assert [required.name for required in rules.required_checks] == ["poly/gate"]


def test_a_branch_that_only_a_bypass_can_update_is_known_to_be_blocked(github, home):
    remote, pull = opened(home, github)
    github.other_rules["ui"] = [{"type": "update"}]
    assert remote.merge_rules(pull).lacks == ("a merge by someone who bypasses its rule against updates",)


def test_a_rule_that_poly_cannot_judge_is_named(github, home):
    remote, pull = opened(home, github)
    deployment = {"type": "required_deployments", "parameters": {"required_deployment_environments": ["staging"]}}
    kinds = ("required_signatures", "license_compliance_scanning", "deletion")
    github.other_rules["ui"] = [deployment, *({"type": kind} for kind in kinds)]
    rules = remote.merge_rules(pull)
    assert rules.lacks == ("a verified signature on 1 commit",)
    assert rules.unchecked == ("a deployment to staging", "the rule license_compliance_scanning")
    with pytest.raises(ForgeError, match="asks for a verified signature"):
        remote.merge(pull, "merge")


def test_resolved_threads_are_neither_counted_nor_passed_on_from_any_page(github, home):
    remote, pull = opened(home, github)
    for number in range(102):
        github.comment("ui", 1, f"Remark {number}", "work.txt", 1)
    github.pull("ui").resolved = {f"Remark {number}" for number in range(101)}
    assert remote.merge_rules(pull).reviews.unresolved_threads == 1
    assert [comment.text for comment in remote.comments(pull)] == ["Remark 101"]


def test_only_the_lowest_pull_request_of_a_stack_is_merged(github, home):
    remote, _ = opened(home, github)
    github.stacks["ui"] = "further-down"
    assert remote.merge_rules(remote.pull(1)).lacks == ("the pull requests below it in its stack to merge",)
    with pytest.raises(ForgeError, match="below it"):
        remote.merge(remote.pull(1), "merge")
    github.stacks["ui"] = "main"
    remote.merge(remote.pull(1), "merge")
    assert remote.pull(1).state == "merged"


def test_a_repo_is_proposed_to_under_its_present_owner(github, home):
    github.add("ui")
    push_work(github)
    github.former_name = "former"
    pull = connect(home, github).remote("former/ui").open_pull(BRANCHES, "Add work", "", draft=False)
    assert connect(home, github).remote("former/ui").find_pull(BRANCHES) == replace(pull, conflicts=None)


def test_an_apps_token_is_signed_in_and_may_be_able_to_push(github, home):
    github.add_empty("ui")
    github.token_kind = "app"
    forge = connect(home, github)
    assert (forge.login(), forge.remote("acme/ui").describe().can_push) == ("an app", None)


def test_a_jobs_own_token_finds_its_report_again_and_removes_a_twin(github, home):
    remote, pull = opened(home, github)
    github.token_kind = "app"
    remote.keep_report(pull, "weather", "Rain")
    github.pull("ui").posted[9000] = github.written("ui", 1)[0]  # Two jobs posted at once.
    remote.keep_report(pull, "weather", "Sun")
    assert github.written("ui", 1) == [("github-actions[bot]", "<!-- poly:report weather -->\nSun")]
