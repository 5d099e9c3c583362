from dataclasses import replace

import pytest

from polyharness.forges import Check, ForgeError
from tests.forges.conftest import connect, opened, push_work, states
from tests.support.forges.base import Job, Run
from tests.support.forges.server import Answer


def test_a_group_is_listed_with_its_subgroups(gitlab, home):
    paths = [f"acme/team/repo-{number}" for number in range(101)] + ["acme/ui"]
    for path in paths:
        gitlab.list_repo(path)
    forge = connect(home, gitlab)
    assert [repo.path for repo in forge.repos("acme")] == paths
    assert [repo.path for repo in forge.repos("acme/team")] == paths[:-1]


def test_allowed_failures_do_not_count_and_a_blocking_manual_job_does(gitlab, home):
    remote, pull = opened(home, gitlab)
    gitlab.run("ui", pull.head_sha, {"superseded": "failed"})
    run = gitlab.run("ui", pull.head_sha, {"flaky": "failed", "optional": "manual", "approve": "manual"})
    run.jobs[0].allowed_to_fail = run.jobs[1].allowed_to_fail = True
    assert states(remote, pull) == {"flaky": "skipped", "optional": "skipped", "approve": "pending"}


def test_a_pipeline_on_a_trial_merge_counts_only_if_it_merges_the_head(gitlab, home):
    remote, pull = opened(home, gitlab)
    gitlab.run("ui", "a" * 40, {"test": "passed"}, ref="refs/merge-requests/1/merge", event="merge_request_event")
    gitlab.parents["a" * 40] = ["b" * 40, "c" * 40]
    assert states(remote, pull) == {}
    gitlab.parents["a" * 40] = ["b" * 40, pull.head_sha]
    remote.post_status(pull, Check("gate", "passed"))
    assert states(remote, pull) == {"test": "passed", "gate": "passed"}


def test_child_pipelines_and_pipelines_that_cannot_start_are_seen(gitlab, home):
    remote, pull = opened(home, gitlab)
    run = gitlab.run("ui", pull.head_sha, {}, state="failed")
    assert states(remote, pull) == {"pipeline": "failed"}
    gitlab.children[run.id] = Run(7, pull.head_sha, [Job(8, "smoke", "failed")])
    assert states(remote, pull) == {"deploy": "passed", "deploy / smoke": "failed"}


def test_a_failed_job_has_a_log_and_can_be_rerun(gitlab, home):
    remote, pull = opened(home, gitlab)
    gitlab.run("ui", pull.head_sha, {"test": "failed"}, log="it broke")
    gitlab.report("ui", pull.head_sha, "outside", "failed")
    job, outside = remote.checks(pull)
    assert (remote.log(job), remote.log(outside)) == ("it broke", None)
    assert remote.rerun([job, outside]) == [job]
    assert states(remote, pull) == {"test": "pending", "outside": "failed"}


@pytest.mark.parametrize(
    ("has_train", "status", "meant", "words"),
    [(False, 401, 403, "may not merge"), (True, 401, 403, "may not merge"), (True, 400, 405, "Not yet")],
)
def test_a_refused_merge_is_not_taken_for_a_bad_token_or_request(gitlab, home, has_train, status, meant, words):
    remote, pull = opened(home, gitlab)
    gitlab.repo("ui").has_queue = has_train
    gitlab.intercept = lambda request: request.method != "GET" and Answer(status, {"message": "Not yet"})
    with pytest.raises(ForgeError, match=words) as refusal:
        remote.merge(pull, "merge")
    assert refusal.value.status == meant


@pytest.mark.parametrize("pipeline", [None, "skipped"])
def test_a_status_never_stands_in_for_a_pipeline(gitlab, home, pipeline):
    remote, pull = opened(home, gitlab)
    if pipeline:
        gitlab.run("ui", pull.head_sha, {}, state=pipeline)
    remote.post_status(pull, Check("gate", "passed"))
    assert (gitlab.repo("ui").statuses, len(gitlab.repo("ui").runs)) == ([], bool(pipeline))


def test_every_merge_check_is_told_though_the_status_names_only_the_first(gitlab, home):
    remote, pull = opened(home, gitlab, draft=True)
    gitlab.other_rules["ui"] = ["jira_association_missing", "status_checks_must_pass", "a_new_check"]
    gitlab.may_merge = False
    rules = remote.merge_rules(pull)
    assert (rules.unchecked, rules.standing) == (("its external status checks",), "blocked")
    assert rules.lacks == (
        "a Jira key in its title or description",
        "the rule a_new_check to be met",
        "someone who may merge into main",
    )

    gitlab.has_graphql_checks, gitlab.may_merge = False, True
    remote.mark_ready(pull)
    with pytest.raises(ForgeError, match="asks for a Jira key in its title or description") as refusal:
        remote.merge(pull, "merge")
    assert refusal.value.status == 405


def test_a_train_that_squashes_does_not_hide_the_checks(gitlab, home):
    remote, pull = opened(home, gitlab)
    gitlab.parents = {"a" * 40: ["b" * 40, pull.head_sha], "c" * 40: ["b" * 40, "d" * 40]}
    gitlab.run("ui", "a" * 40, {"test": "passed"}, ref="refs/merge-requests/1/merge", event="merge_request_event")
    gitlab.run("ui", "c" * 40, {"test": "pending"}, ref="refs/merge-requests/1/train", event="merge_request_event")
    gitlab.pull("ui").queued = True
    assert states(remote, pull) == {"test": "pending"}
    gitlab.pull("ui").queued = False
    assert states(remote, pull) == {"test": "passed"}
    assert states(remote, replace(pull, head_sha=push_work(gitlab, "two"))) == {}


def test_the_stages_after_a_manual_job_wait_for_a_person_too(gitlab, home):
    remote, pull = opened(home, gitlab)
    gitlab.run("ui", pull.head_sha, {"smoke": "created", "deploy": "manual", "test": "pending"})
    held = [(check.name, check.needs_person) for check in remote.checks(pull)]
    assert held == [("deploy", True), ("test", False), ("smoke", True)]


def test_conflicts_are_not_known_until_gitlab_has_looked(gitlab, home):
    remote, _ = opened(home, gitlab)
    assert remote.pull(1).conflicts is False
    gitlab.has_looked_for_conflicts = False
    assert (remote.pull(1).conflicts, remote.pull(1).base_sha) == (None, gitlab.repo("ui").tip("main"))


def test_trigger_jobs_are_read_under_their_new_name_once_the_old_is_gone(gitlab, home):
    remote, pull = opened(home, gitlab)
    gitlab.has_bridges = False
    gitlab.children[gitlab.run("ui", pull.head_sha, {}).id] = Run(7, pull.head_sha, [Job(8, "smoke", "failed")])
    assert states(remote, pull)["deploy / smoke"] == "failed"
