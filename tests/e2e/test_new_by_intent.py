"""`poly new --intent` with no repo, on the demo's organisation."""

from pathlib import Path

import pytest

from polyharness.indexing.api import index

pytestmark = pytest.mark.slow

DEMO = Path(__file__).parents[2] / "fixtures/demo"
QUIETLY = ("--no-setup", "--no-launch")


@pytest.fixture(autouse=True)
def indexed(home, org):
    for repo in ("ui", "module-one", "module-two", "platform"):
        org.add(repo, {name: (DEMO / repo / name).read_text() for name in ("README.md", "pyproject.toml")})
    org.add("infra", {"README.md": "Terraform for the cluster."})
    index(home, [str(org.remotes)])


def test_an_intent_brings_its_repos_and_the_next_session_can_build_on_it(machine):
    first = machine.json("new", "--intent", "change the ui button", *QUIETLY)
    assert [repo["name"] for repo in first["repos"]] == ["ui", "module-one", "module-two", "platform"]

    told = machine.poly("new", "again", "--intent", "make the ui button bigger", *QUIETLY).stderr
    assert "ui  you named it" in told
    assert 'module-one  the similar session "change the ui button" involved it; it depends on ui' in told
    assert told.partition("Possibly related")[2].splitlines()[1:] == [f"  {first['id'][:6]}  change the ui button"]

    ids = [session["id"] for session in machine.json("list")["sessions"]]
    third = machine.poly("new", "third", "--intent", "ui button", "--ref", ids[0], "--ref", ids[1], *QUIETLY)
    assert "Possibly related" not in third.stderr
    brief = machine.poly("brief", "-s", "third").stdout
    assert ("change the ui button" in brief, "make the ui button bigger" in brief) == (True, True)


def test_an_intent_that_fits_no_repo_opens_nothing(machine):
    error = machine.json("new", "--intent", "bake sourdough bread", *QUIETLY, code=2)["error"]
    assert "--repo" in error["hint"]
    assert machine.json("list")["sessions"] == []
