"""What every forge must do. Gitea is real; GitHub's fake is held to GitHub's own OpenAPI description."""

from dataclasses import replace

import pytest

from polyharness.forges import Check, ForgeError
from polyharness.forges.plain import PlainRemote
from polyharness.git import Git
from tests.forges.conftest import BRANCHES, connect, opened, push_work, states
from tests.support.gitea import wait_for
from tests.support.org import git

pytestmark = pytest.mark.slow

FORGES = [pytest.param("github", marks=pytest.mark.slow), "gitlab", pytest.param("gitea", marks=pytest.mark.slow)]


@pytest.fixture(params=FORGES)
def world(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("kind", [*FORGES, "org"])
def test_a_pull_request_follows_its_branch_until_it_is_merged(kind, request, home):
    world = request.getfixturevalue(kind)
    url = world.add("ui")
    checkout = Git(world.clones / "ui")
    remote = PlainRemote(url, checkout) if kind == "org" else connect(home, world).remote(f"{world.name}/ui")
    assert remote.find_pull(BRANCHES) is None

    first = push_work(world)
    pull = remote.open_pull(BRANCHES, "Add work", "The body", draft=False)
    assert (pull.state, pull.head_sha, pull.branches, pull.merge_sha) == ("open", first, BRANCHES, None)
    assert remote.checks(pull) == []
    second = push_work(world, "two")
    wait_for(lambda: remote.find_pull(BRANCHES).head_sha == second, "the new head")

    if kind == "org":
        git(checkout.path, "push", "--quiet", "origin", "HEAD:main")
    merge_sha = second if kind == "org" else world.merge("ui", pull.number)
    merged = remote.find_pull(BRANCHES)
    assert (merged.number, merged.state, merged.merge_sha) == (pull.number, "merged", merge_sha)
    listed = [(one.title, one.body, one.url, one.merge_sha) for one in remote.merged_pulls() if one.merged_at]
    assert listed == ([] if kind == "org" else [("Add work", "The body", pull.url, merge_sha)])


def test_it_lists_repos_and_says_who_may_see_them(world, home):
    world.public.add("docs")
    world.add_empty("docs")
    world.add_empty("ui")
    forge = connect(home, world)
    assert forge.login() == world.login
    assert {repo.path: (repo.clone_url, repo.visibility, repo.default_branch) for repo in forge.repos(world.name)} == {
        f"{world.name}/docs": (world.url("docs"), "public", "main"),
        f"{world.name}/ui": (world.url("ui"), "private", "main"),
    }
    assert forge.remote(f"{world.name}/ui").describe().can_push
    with pytest.raises(ForgeError, match=r"found nothing at .*nobody"):
        list(forge.repos("nobody"))


def test_a_draft_is_edited_reviewed_and_marked_ready(world, home):
    remote, pull = opened(home, world, draft=True)
    assert (pull.draft, pull.title, pull.author) == (True, "Add work", world.login)
    remote.edit_pull(pull, title="Add more", body="Grüße")
    pull = remote.pull(pull.number)
    assert (pull.draft, pull.title, pull.body) == (True, "Add more", "Grüße")

    remote.mark_ready(pull)
    remote.request_reviews(pull, [world.reviewer])
    pull = remote.pull(pull.number)
    assert (pull.draft, pull.title, pull.body) == (False, "Add more", "Grüße")
    assert world.asked_to_review("ui", pull.number) == [world.reviewer]
    with pytest.raises(ForgeError):
        remote.request_reviews(pull, ["nobody"])

    world.comment("ui", pull.number, "Rename this", "work.txt", 1)
    world.comment("ui", pull.number, "Why?")
    assert [(one.author, one.text, one.path, one.line) for one in remote.comments(pull)] == [
        (world.reviewer, "Rename this", "work.txt", 1),
        (world.reviewer, "Why?", None, None),
    ]


def test_it_tells_who_may_write(world, home):
    world.public.add("ui")
    world.add("ui")
    remote = connect(home, world).remote(f"{world.name}/ui")
    assert [remote.may_write(login) for login in (world.reviewer, world.stranger)] == [True, False]


def test_a_report_is_one_comment_and_never_someone_elses(world, home):
    remote, pull = opened(home, world)
    mark = "<!-- poly:report weather -->"
    world.comment("ui", pull.number, f"{mark}\nForged")
    for text in ("Rain", "Sun", "Sun"):
        remote.keep_report(pull, "weather", text)
    assert world.written("ui", pull.number) == [(world.reviewer, f"{mark}\nForged"), (world.login, f"{mark}\nSun")]
    assert remote.comments(pull) == []


def test_only_a_closed_pull_request_can_be_replaced(world, home):
    remote, pull = opened(home, world)
    with pytest.raises(ForgeError, match="already exists"):
        remote.open_pull(BRANCHES, "Again", "", draft=False)
    world.close("ui", pull.number)
    assert remote.find_pull(BRANCHES).state == "closed"
    second = remote.open_pull(BRANCHES, "Again", "", draft=False)
    assert remote.find_pull(BRANCHES).number == second.number != pull.number


def test_checks_are_the_newest_of_the_head_commit_from_every_page(world, home):
    remote, pull = opened(home, world)
    world.report("ui", pull.head_sha, "oldest", "failed")
    world.report("ui", pull.head_sha, "retried", "failed")
    for number in range(101):
        world.report("ui", pull.head_sha, f"shard {number}", "passed")
    world.report("ui", pull.head_sha, "retried", "passed")
    remote.post_status(pull, Check("gate", "pending", summary="long " * 100))
    remote.post_status(pull, Check("gate", "pending", summary="still"))

    found = states(remote, pull)
    assert len(found) == 104
    assert (found["oldest"], found["retried"], found["gate"]) == ("failed", "passed", "pending")
    remote.post_status(pull, Check("gate", "passed"))
    assert states(remote, pull)["gate"] == "passed"
    assert states(remote, replace(pull, head_sha=push_work(world, "two"))) == {}


def test_a_fork_is_made_once_and_can_propose_changes(world, home):
    world.add("ui")
    forge = connect(home, world)
    remote = forge.remote(f"{world.name}/ui")
    fork = remote.fork()
    assert (fork.path, fork.fork) == (f"{world.login}/ui", True)
    assert remote.fork().path == fork.path
    assert [repo.path for repo in forge.repos(world.login)] == [fork.path]

    sha = push_work(world, url=fork.clone_url)
    branches = replace(BRANCHES, fork=fork.path)
    pull = remote.open_pull(branches, "From afar", "", draft=False)
    assert (pull.branches, pull.head_sha) == (branches, sha)
    assert remote.find_pull(branches).number == pull.number
    assert remote.find_pull(BRANCHES) is None


def test_a_refused_token_is_named(world, home, monkeypatch):
    for variable in ("FORGE_TOKEN", "GITEA_TOKEN"):
        monkeypatch.setenv(variable, "0123456789" * 4)
    with pytest.raises(ForgeError, match=r"rejected the token from \$\w+_TOKEN") as caught:
        connect(home, world).login()
    assert caught.value.hint.startswith("Set ")
