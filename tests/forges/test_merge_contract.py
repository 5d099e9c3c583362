"""How every forge must merge."""

from dataclasses import replace

import pytest

from polyharness.forges import ForgeError
from polyharness.forges.model import Reviews
from polyharness.forges.plain import PlainRemote
from polyharness.git import Git
from tests.forges.conftest import BRANCHES, opened, push_work
from tests.forges.test_contract import FORGES
from tests.support.gitea import wait_for
from tests.support.org import commit, git

pytestmark = pytest.mark.slow


def refusal(remote, pull, method, message=None):
    try:
        remote.merge(pull, method, message)
    except ForgeError as error:
        return error
    return None


@pytest.mark.parametrize("kind", FORGES)
def test_a_merge_takes_the_reviews_the_allowed_method_and_the_checked_head(kind, request, home):
    world = request.getfixturevalue(kind)
    remote, pull = opened(home, world)
    assert remote.merge_rules(pull).methods[0] == "merge"
    world.protect("ui", approval=True, squash_only=True)
    rules = remote.merge_rules(pull)
    assert rules.methods == ("squash",)
    assert "approv" in rules.lacks_approval
    assert refusal(remote, pull, "squash").status == 405

    head = push_work(world, "two")
    wait_for(lambda: remote.pull(pull.number).head_sha == head, "the new head")
    world.approve("ui", pull.number)
    assert remote.merge_rules(pull).lacks_approval is None
    wait_for(lambda: refusal(remote, pull, "squash").status == 409, "the old head to be refused")
    assert remote.pull(pull.number).state == "open"

    pull = replace(pull, head_sha=head)
    wait_for(lambda: not refusal(remote, pull, "squash", "feat: work\n\nBREAKING CHANGE: it goes"), "the merge")
    tip = git(world.clones / "ui", "ls-remote", "origin", "main").split()[0]
    assert remote.pull(pull.number).merge_sha == tip
    git(world.clones / "ui", "fetch", "--quiet", "origin", "main")
    subject, _, body = git(world.clones / "ui", "log", "-1", "--format=%B", tip).partition("\n\n")
    assert (subject.startswith("feat: work"), body.startswith("BREAKING CHANGE: it goes")) == (True, True)
    assert refusal(remote, pull, "squash").status == 405


@pytest.mark.parametrize("kind", FORGES)
def test_reviews_and_rules_are_told_whether_or_not_the_branch_is_protected(kind, request, home):
    world = request.getfixturevalue(kind)
    remote, pull = opened(home, world)
    world.request_changes("ui", pull.number)
    world.comment("ui", pull.number, "Rename this", "work.txt", 1)
    world.comment("ui", pull.number, "No thread")
    rules = remote.merge_rules(pull)
    assert rules.reviews == Reviews((), (world.reviewer,), 1)
    assert (rules.lacks, rules.required_checks, rules.dismisses_approvals) == ((), (), False)
    assert remote.approvals_needed("main") == 0

    world.protect("ui", approval=True, checks=["test"], dismiss=True)
    world.approve("ui", pull.number)
    rules = remote.merge_rules(pull)
    assert rules.reviews == Reviews((world.reviewer,), (), 1)
    assert (rules.lacks_approval, rules.dismisses_approvals, remote.approvals_needed("main")) == (None, True, 1)
    assert [required.matches("test") for required in rules.required_checks] == [True]

    pull = replace(pull, head_sha=push_work(world, "two"))
    wait_for(lambda: remote.merge_rules(pull).lacks_approval, "the approval to be dismissed", seconds=30)
    assert remote.merge_rules(pull).reviews.approved_by == ()


@pytest.mark.parametrize("kind", FORGES[:2])
def test_where_there_is_a_queue_a_merge_only_joins_it(kind, request, home):
    world = request.getfixturevalue(kind)
    remote, pull = opened(home, world)
    world.repo("ui").has_queue = True
    assert refusal(remote, replace(pull, head_sha="0" * 40), "merge")
    assert (remote.merge_rules(pull).has_queue, remote.merge_rules(pull).is_queued) == (True, False)
    remote.merge(pull, "merge")
    assert remote.merge_rules(pull).is_queued
    assert remote.pull(pull.number).state == "open"


@pytest.fixture
def plain(org):
    remote = PlainRemote(org.add("ui"), Git(org.clones / "ui"))
    push_work(org)
    return remote


def test_plain_git_merges_only_the_checked_head_onto_the_checked_base(org, plain):
    stale, head = plain.find_pull(BRANCHES), push_work(org, "two")
    assert refusal(plain, stale, "merge").status == 409

    plain.merge(plain.find_pull(BRANCHES), "merge")
    merge = git(org.url("ui"), "rev-parse", "main")
    assert git(org.url("ui"), "rev-parse", "main^2") == head
    git(org.clones / "ui", "pull", "--quiet", "origin", "main")
    org.push("ui", {"later.txt": "later"})
    assert plain.find_pull(BRANCHES).merge_sha == merge


def test_plain_git_sees_a_squash_by_hand(org, plain):
    clone = org.clones / "ui"
    git(clone, "reset", "--quiet", "--hard", "origin/main")
    org.push("ui", {"before.txt": "before"})
    assert refusal(plain, plain.find_pull(BRANCHES), "merge").status == 409

    squash = commit(clone, {"work.txt": "one"}, "Squashed")
    org.push("ui", {"after.txt": "after"})
    assert (plain.find_pull(BRANCHES).state, plain.find_pull(BRANCHES).merge_sha) == ("merged", squash)
    for later in ("rewritten", None):
        org.push("ui", {"work.txt": later})
        assert plain.find_pull(BRANCHES).merge_sha == squash


def test_plain_git_sees_a_rebase_by_hand_only_once_all_of_it_is_there(org, plain):
    clone = org.clones / "ui"
    git(clone, "push", "--quiet", "origin", f"{commit(clone, {'more [1].txt': 'more'})}:refs/heads/{BRANCHES.head}")
    git(clone, "reset", "--quiet", "--hard", "origin/main")
    org.push("ui", {"work.txt": "one"}, "Rebased")
    assert plain.find_pull(BRANCHES).state == "open"
    last = org.push("ui", {"more [1].txt": "more"}, "Rebased")
    assert plain.find_pull(BRANCHES).merge_sha == last
