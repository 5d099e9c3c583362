import json
import os

import pytest

from polyharness.base.errors import PolyError
from polyharness.delivery.downstream.ci_job import CiJob
from polyharness.delivery.downstream.upstream import read_upstream
from polyharness.git import Git
from polyharness.repos.address import Address
from tests.support.org import commit, git, write


class History:
    """`work` leaves `main` at `fork`, and both move on. `refs/pull/1/merge` is the forge's trial merge."""

    def __init__(self, org, folder):
        self.url, self.path, clone = org.add("lib"), folder / "job", org.clones / "lib"
        self.fork = org.push("lib", {"a": "1"})
        git(clone, "checkout", "--quiet", "-b", "work")
        commit(clone, {"b": "1"})
        self.head = org.push("lib", {"b": "2"})
        git(clone, "checkout", "--quiet", "main")
        self.merged_into = org.push("lib", {"c": "1"})
        git(clone, "merge", "--quiet", "--no-edit", "work")
        git(clone, "push", "--quiet", "origin", "HEAD:refs/pull/1/merge")
        git(clone, "reset", "--quiet", "--hard", self.merged_into)
        self.tip = org.push("lib", {"c": "2"})

    def check_out(self, ref):
        git(self.path.parent, "init", "--quiet", self.path)
        git(self.path, "remote", "add", "origin", f"file://{self.url}")
        git(self.path, "fetch", "--quiet", "--depth=1", "origin", ref)
        git(self.path, "checkout", "--quiet", "FETCH_HEAD")
        return self

    def read(self, base=None, **job):
        return read_upstream(Git(self.path), Address.parse(self.url), CiJob(**job), base)


@pytest.fixture
def history(org, tmp_path):
    return History(org, tmp_path)


def test_a_shallow_trial_merge_is_held_against_what_it_was_merged_into(history):
    found = history.check_out("refs/pull/1/merge").read(head=history.head, base_branch="main")
    assert (found.base, found.changed_paths()) == (history.merged_into, ["b"])


@pytest.mark.parametrize("told", [{"base_branch": "main"}, {"base": "origin/main"}, {"base": "HEAD~2"}, {}])
def test_a_shallow_branch_is_deepened_to_where_it_left_its_target(history, told):
    assert history.check_out("work").read(**told).base == history.fork


def test_a_checkout_without_the_change_is_refused(history):
    history.check_out("main")
    with pytest.raises(PolyError, match="does not contain the pull request's change"):
        history.read(head=history.head, base_branch="main")
    with pytest.raises(PolyError, match="no change to test"):
        history.read()
    with pytest.raises(PolyError, match="Cannot fetch the base, nowhere"):
        history.read("nowhere")


def test_edits_count_and_the_jobs_own_files_do_not(history):
    write(history.check_out("main").path, {"a": "edited", "shards/1.json": "{}"})
    assert history.read().changed_paths() == ["a"]
    assert git(history.path, "diff", "--cached") == ""


@pytest.mark.parametrize(
    ("event", "base"),
    [
        ({"ref": "refs/heads/main", "before": "a" * 40}, "a" * 40),
        ({"ref": "refs/heads/main", "before": "0" * 40}, None),
        ({"ref": "refs/heads/work", "before": "a" * 40}, None),  # The last push may have broken them already.
        ({"merge_group": {"base_sha": "b" * 40}}, "b" * 40),
    ],
)
def test_a_job_for_no_pull_request_may_know_its_base(tmp_path, event, base):
    (tmp_path / "event").write_text(json.dumps(event | {"repository": {"default_branch": "main"}}))
    os.environ["GITHUB_EVENT_PATH"] = str(tmp_path / "event")
    assert CiJob.read().base_commit == base


def test_gitlab_tells_of_a_trial_merge_and_of_a_fork_that_runs_in_the_project():
    about = {"IID": "3", "PROJECT_URL": "https://git.example/acme/lib", "PROJECT_ID": "1", "SOURCE_PROJECT_ID": "2"}
    about |= {"SOURCE_BRANCH_SHA": "head", "TARGET_BRANCH_SHA": "target", "DIFF_BASE_SHA": "older"}
    os.environ.update({f"CI_MERGE_REQUEST_{key}": value for key, value in about.items()}, CI_PROJECT_ID="1")
    job = CiJob.read()
    assert (job.head, job.base_commit, job.is_from_fork, job.withholds_secrets) == ("head", "target", True, False)
