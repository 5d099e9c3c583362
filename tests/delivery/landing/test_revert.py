"""A revert on the person's own git, and with the repo's release tool."""

import pytest

from polyharness.base.progress import sent_to
from polyharness.delivery.landing.revert import revert
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.pulls.options import PullOptions
from polyharness.delivery.release_needs import declared_level
from polyharness.ecosystems.release_tools import Level
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.update import update_session
from tests.delivery.landing.conftest import Lander
from tests.support.memory import Notices
from tests.support.org import commit, git, pyproject
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def fast_forward(local, onto="main"):
    """Lands every repo, as a person can by hand."""
    open_pull_requests(local, PullOptions())
    for path in local.checkouts(local.state()).values():
        git(path, "push", "--quiet", git(path, "remote"), f"HEAD:{onto}")


def files(checkout):
    return git(checkout, "ls-tree", "--name-only", "HEAD").split()


def test_it_stays_on_the_maintenance_branch_and_keeps_what_a_fast_forward_took_from_it(machine, org):
    url, clone = org.add("ui"), org.clones / "ui"
    git(url, "branch", "release/1.x", "main")
    org.push("ui", {"next.txt": ""})
    local = open_session(machine, f"{url}@release/1.x")
    commit(path := local.workspace / "ui", {"work.txt": ""})
    git(clone, "reset", "--quiet", "--hard", "HEAD~")
    commit(clone, {"theirs.txt": "theirs"})
    git(clone, "push", "--quiet", "origin", "HEAD:release/1.x")
    git(path, "pull", "--quiet", "--no-rebase", "--no-edit", "origin", "release/1.x")
    fast_forward(local, "release/1.x")
    undoing = revert(local).opened.session
    assert files(undoing.workspace / "ui") == ["pyproject.toml", "theirs.txt"]
    assert undoing.state().repo("ui").lands_on == "release/1.x"


def test_it_is_committed_and_signed_off_as_in_the_persons_clone(machine, org):
    machine.configure(pull_requests={"sign_off": True})
    org.add("ui")
    git(clone := org.clones / "ui", "remote", "rename", "origin", "upstream")
    git(clone, "config", "user.email", "dev@work.example")
    local = new_session(machine.home, name="work", in_place=clone).session
    git(clone, "switch", "--quiet", "--force-create", local.state().branch)
    commit(clone, {"work.txt": ""})
    fast_forward(local)
    checkout = revert(local).opened.session.workspace / "ui"
    assert git(checkout, "log", "-1", "--format=%ae %(trailers:key=Signed-off-by,valueonly)") == (
        "dev@work.example dev <dev@work.example>"
    )

    git(clone, "config", "commit.gpgSign", "true")
    git(clone, "config", "gpg.program", "false")
    with sent_to(notices := Notices()):
        checkout = revert(local).opened.session.workspace / "ui"
    assert (git(checkout, "status", "--short"), "is staged" in notices.all[-1]) == ("D  work.txt", True)
    git(checkout, "-c", "core.editor=true", "commit", "--quiet", "--no-gpg-sign")
    assert git(checkout, "log", "-1", "--format=%s") == "Revert work"


@pytest.mark.exhaustive
def test_a_merge_into_another_branch_is_named_and_left(machine, org):
    change = Lander(machine, org, ui=[])
    change.commit("ui", {"first.txt": "new"})
    assert change.green().land().state == "landed"
    git(org.url("ui"), "branch", "next", "main")
    update_session(change.local, base="next")
    change.commit("ui", {"second.txt": "new"})
    change.pr(new=True)
    assert change.green().land().state == "landed"
    with sent_to(notices := Notices()):
        checkout = revert(change.local).opened.session.workspace / "ui"
    assert files(checkout) == ["first.txt", "pyproject.toml"]
    assert any(text.endswith(f"{change.merges('ui')[0][:10]} on main, stays.") for text in notices.all)


@pytest.mark.parametrize(
    ("kind", "subjects"),
    [
        ("fix", ["fix: revert work", "fix: revert work"]),
        pytest.param("feat", ["feat!: revert work", "fix: revert work"], marks=pytest.mark.exhaustive),
        pytest.param("docs", ["chore: revert work", "chore: revert work"], marks=pytest.mark.exhaustive),
    ],
)
def test_its_release_is_as_large_as_what_it_undoes(machine, org, kind, subjects):
    tool = {"release-please-config.json": '{"packages": {".": {}}}'}
    manifests = {"ui": pyproject("ui"), "app": pyproject("app", "1.0.0", ["ui>=1"])}
    local = open_session(machine, *(org.add(name, tool | {"pyproject.toml": text}) for name, text in manifests.items()))
    for name in manifests:
        commit(local.workspace / name, {"work.py": ""}, f"{kind}: change it")
    fast_forward(local)
    undoing = revert(local).opened.session
    assert [git(undoing.workspace / name, "log", "-1", "--format=%s") for name in manifests] == subjects
    assert (undoing.state().plan.breaking, declared_level(undoing.state(), "ui")) == (["ui"], Level.NONE)
