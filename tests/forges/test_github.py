import graphql
import pytest

from polyharness.forges import ForgeError
from tests.forges.conftest import connect, opened, states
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
    checks = remote.checks(pull)
    assert remote.log(checks[0]) == "it broke"
    assert remote.rerun(checks) == checks
    assert states(remote, pull) == {"CI / test": "pending", "CI / lint": "pending"}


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
    sent = {request.body["query"] for request in github.server.requests if request.path.endswith("/graphql")}
    assert [graphql.validate(schema, graphql.parse(query)) for query in sent] == [[], [], []]
    assert graphql.validate(schema, graphql.parse("{ viewer { isMergeQueueEnabled } }"))


def test_a_graphql_query_is_repeated_after_a_fault_and_its_rate_limit_is_an_outage(github, home):
    remote, pull = opened(home, github)
    answers = iter([Answer(502), None, Answer(200, {"errors": [{"type": "RATE_LIMITED", "message": "Exceeded"}]})])
    github.intercept = lambda request: next(answers)
    assert remote.merge_rules(pull).methods[0] == "merge"
    with pytest.raises(ForgeError, match="rate limit") as refusal:
        remote.merge_rules(pull)
    assert refusal.value.passing
