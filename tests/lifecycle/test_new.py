from pathlib import Path

import pytest

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import remove_tree
from polyharness.base.job import Progress
from polyharness.base.progress import sent_to
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.view import view_session
from polyharness.session.listing import list_local
from polyharness.session.lookup import find_session, session_around
from polyharness.workspace.pinning import split_revision
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git

pytestmark = pytest.mark.slow


class Notices(Progress, list):
    def notice(self, text):
        self.append(text)


def repos_of(opened):
    return {repo.name: repo for repo in view_session(opened.session).repos}


def test_repos_stand_side_by_side_on_one_branch_with_their_real_origin(home, org):
    org.add("ui")
    org.add("web", branch="trunk")
    tip = org.push("web", {"new": "file"})
    opened = new_session(home, [org.url("ui"), org.url("web")], name="Blue button!")
    ui, web = repos_of(opened).values()
    assert ui.path.parent == web.path.parent == opened.session.workspace
    assert ui.branch == web.branch == f"poly/Blue-button-{opened.session.id[:6]}"
    assert web.base_sha == web.head_sha == tip
    assert git(web.path, "remote", "get-url", "origin") == org.url("web")


def test_a_later_session_sees_later_commits_and_an_earlier_one_stays_pinned(home, org):
    url = org.add("ui")
    first = new_session(home, [url])
    tip = org.push("ui", {"new": "file"})
    assert repos_of(new_session(home, [url]))["ui"].head_sha == tip
    assert repos_of(first)["ui"].head_sha == git(url, "rev-parse", "main~1")


def test_a_checkout_outlives_the_cache(home, org):
    opened = new_session(home, [org.add("ui")])
    remove_tree(home.cache)
    git(repos_of(opened)["ui"].path, "fsck", "--full")
    assert list_local(home)[0].id == opened.session.id


@pytest.mark.parametrize("revision", ["v1", "main~1", "origin/old", "{short}", "refs/pull/7/head"])
def test_any_revision_can_be_pinned(home, org, revision):
    url = org.add("ui")
    sha = org.push("ui", {"a": "1"}, tag="v1")
    org.push("ui", {"a": "2"})
    git(url, "branch", "old", sha)
    git(url, "update-ref", "refs/pull/7/head", sha)
    assert repos_of(new_session(home, [f"{url}@{revision.format(short=sha[:8])}"]))["ui"].head_sha == sha


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("ui", ("ui", None)),
        ("acme/ui@release/2", ("acme/ui", "release/2")),
        ("@acme/ui@2.0.0", ("@acme/ui", "2.0.0")),
        ("git@git.example:acme/ui.git", ("git@git.example:acme/ui.git", None)),
        ("git@git.example:acme/ui.git@v1", ("git@git.example:acme/ui.git", "v1")),
        ("https://me@git.example/acme/ui@ui@1.0", ("https://me@git.example/acme/ui", "ui@1.0")),
    ],
)
def test_a_revision_is_told_apart_from_a_login(text, parts):
    assert split_revision(text) == parts


def test_every_bad_repo_is_named_and_nothing_is_left_behind(home, org):
    wanted = [org.add("ui"), org.add("web") + "@mian", org.add_empty("empty"), org.url("gone")]
    with pytest.raises(PolyError) as raised:
        new_session(home, wanted)
    for cause in ("web has no revision mian", "empty has no commits", "Cannot reach"):
        assert cause in raised.value.message
    assert "Did you mean main?" in raised.value.hint
    assert list(home.sessions.iterdir()) == list(home.workspaces.iterdir()) == []


def test_a_bad_suggested_repo_does_not_stop_the_others(home, org):
    notices = Notices()
    with sent_to(notices):
        opened = new_session(home, suggested=[org.add("ui"), org.add_empty("empty")])
    assert list(repos_of(opened)) == ["ui"]
    assert notices == ["empty was left out. empty has no commits."]


def test_offline_the_last_fetch_serves_and_the_person_is_told(home, org):
    url = org.add("ui")
    new_session(home, [url])
    remove_tree(Path(url))
    notices = Notices()
    with sent_to(notices):
        assert list(repos_of(new_session(home, [url]))) == ["ui"]
    assert "ui may be out of date" in notices[0]


def test_context_repos_join_read_only(machine, org):
    machine.configure(context_repos=[org.add("standards"), "no-such-repo"], branch="team/{id}")
    opened = new_session(machine.home, [org.add("ui")])
    assert {name: repo.read_only for name, repo in repos_of(opened).items()} == {"ui": False, "standards": True}
    assert repos_of(opened)["ui"].branch == f"team/{opened.session.id[:6]}"
    assert opened.to_install.repos == opened.to_install.foreign == ["ui"]


def test_two_repos_with_one_name_get_a_folder_each(home, org, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", org.add("ui"), "ui.git")
    git(tmp_path / "ui.git", "remote", "remove", "origin")
    repos = repos_of(new_session(home, [org.url("ui"), str(tmp_path / "ui.git"), org.url("ui")]))
    assert [repo.path.name for repo in repos.values()] == ["ui", "ui-2"]


def test_one_repo_at_two_revisions_is_refused(home, org):
    with pytest.raises(UsageError, match="named twice"):
        new_session(home, [org.add("ui") + "@main", org.url("ui") + "@main~1"])


def test_a_persons_own_checkout_joins_untouched(home, org):
    org.add("ui")
    own = org.clones / "ui"
    pushed = git(own, "rev-parse", "HEAD")
    unpushed = commit(own, {"src/a": "1"})
    opened = new_session(home, in_place=own / "src")
    (repo,) = repos_of(opened).values()
    assert (repo.path, repo.branch, repo.base_sha, repo.head_sha) == (own, "main", pushed, unpushed)
    assert git(own, "status", "--porcelain", "--ignored") == ""
    assert session_around(home, own / "src") == opened.session


def test_a_secret_in_the_intent_reaches_neither_the_log_nor_the_name(home, org):
    session = new_session(home, [org.add("ui")], intent=f"Use {github_token()} for it").session.state()
    assert (session.name, session.intent) == ("use-redacted-for-it", "Use [redacted] for it")
    assert new_session(home, [org.url("ui")], name=github_token()).session.state().name == "redacted"


def test_a_session_is_found_by_name_or_prefix_unless_that_is_ambiguous(home, org):
    first = new_session(home, [org.add("ui")], name="button").session
    assert find_session(home, "Button") == find_session(home, first.id[:4]) == first
    with pytest.raises(PolyError, match="no session buton") as raised:
        find_session(home, "buton")
    assert "Did you mean button?" in raised.value.hint
    new_session(home, [org.url("ui")], name="button")
    with pytest.raises(PolyError, match="more than one session"):
        find_session(home, "button")
