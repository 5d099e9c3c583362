import pytest

from polyharness.forges import Check, ForgeError
from tests.forges.conftest import connect, opened, states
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
