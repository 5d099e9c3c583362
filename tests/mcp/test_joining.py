import pytest
from mcp_types import ElicitResult

from polyharness.indexing.api import index
from polyharness.session.listing import list_local
from tests.support.mcp import Tools
from tests.support.org import git, pyproject, write

pytestmark = pytest.mark.slow


@pytest.fixture
def mine(org):
    org.add("app", {"src/app.txt": "app\n"})
    write(org.clones / "app", {"draft.txt": "mine\n"})
    return org.clones / "app"


def connected(home, folder, **options):
    """An agent whose history poly cannot read, so that nothing is left following it."""
    return Tools(home, folder=folder, agent="other", **options)


def test_a_session_opens_around_the_checkout_and_leaves_it_as_it_was(home, org, mine):
    before = git(mine, "status", "--porcelain", "--branch", "--ignored"), (mine / ".git/config").read_text()
    tools = connected(home, mine / "src")
    answer = tools("add_repo", repo=org.add("vitest"), read_only=True)

    [session] = list_local(home)
    assert [(repo.name, repo.path) for repo in session.repos] == [
        ("app", str(mine)),
        ("vitest", f"{session.path}/vitest"),
    ]
    assert f"{session.path}/vitest" in answer
    assert (git(mine, "status", "--porcelain", "--branch", "--ignored"), (mine / ".git/config").read_text()) == before
    assert "already in the session app" in tools("start_session", intent="Another", fails=True)
    assert "vitest" in connected(home, mine)("show_session")


def test_a_failed_start_leaves_no_session(home, mine):
    assert "no repo nowhere" in connected(home, mine)("start_session", intent="Try", repos=["nowhere"], fails=True)
    assert not list_local(home)


def test_reading_opens_nothing(home, mine):
    assert "no session here" in connected(home, mine)("show_session", fails=True)
    assert not list_local(home)


@pytest.mark.parametrize("answer", ["Yes", "No"])
def test_a_foreign_repo_is_installed_only_if_the_person_agrees(machine, org, answer):
    async def person(_, form):
        return ElicitResult(action="accept", content={"answer": answer})

    machine.configure(repos={"tool": {"setup": "touch installed"}})
    tools = connected(machine.home, machine.root, elicitation_callback=person)
    told = tools("start_session", intent="Try the tool", repos=[org.add("tool")])

    assert bool(list(machine.home.workspaces.glob("try-the-tool-*/tool/installed"))) == (answer == "Yes")
    assert ("Nothing was installed" in told) == (answer == "No")


def test_where_the_person_cannot_be_asked_a_foreign_repo_is_not_installed(machine, org, mine):
    machine.configure(repos={"tool": {"setup": "touch installed"}})
    assert "`poly setup -s " in connected(machine.home, mine)("add_repo", repo=org.add("tool"))
    assert not list(machine.home.workspaces.glob("*/tool/installed"))


def test_a_package_that_the_checkout_uses_joins_at_its_locked_version(home, org):
    org.add("vitest", version="1.2.0")
    locked = org.push("vitest", {}, tag="v1.2.0")
    org.push("vitest", {"later.txt": "later\n"})
    org.push("vitest", {"pyproject.toml": pyproject("fast-runner", "2.0.0")})
    index(home, [org.url("vitest")])
    org.add("app", needs=["fast-runner==1.2.0"])
    assert f"commit {locked[:10]}, read-only" in connected(home, org.clones / "app")("add_repo", repo="fast-runner")
