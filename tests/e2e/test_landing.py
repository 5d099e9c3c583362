"""The demo's organisation, landed and reverted through the installed command. There is no forge and no registry."""

from pathlib import Path

import pytest

from tests.support.demo import add_demo_repos, break_the_button
from tests.support.org import git


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_demo_lands_by_tags_and_is_reverted_in_reverse(machine, org):
    machine.env["PIP_NO_INDEX"] = "1"
    add_demo_repos(org)
    trees = {name: git(org.url(name), "rev-parse", "main^{tree}") for name in ("ui", "module-one", "platform")}
    machine.configure(repos={"*": {"release": 'git tag "v$POLY_VERSION" && git push origin "v$POLY_VERSION"'}})
    machine.poly("index", org.remotes)
    path = Path(machine.json("new", "variants", "--affected", "ui@2.0.0", "--no-launch", "--no-setup")["path"])
    break_the_button(path)
    machine.poly("pr", "--yes", cwd=path)

    assert "Nothing has landed." in machine.poly("land", "--yes", cwd=path, code=8).stdout
    machine.poly("verify", cwd=path)
    plan = machine.json("land", "--dry-run", cwd=path)
    assert (plan["state"], plan["waves"]) == ("ready", [["ui"], ["module-one", "module-two"], ["platform"]])
    assert "--yes" in machine.poly("land", cwd=path, code=2).stderr
    assert git(org.url("ui"), "rev-parse", "main^{tree}") == trees["ui"]

    done = machine.poly("land", "--yes", cwd=path)
    assert "Landed 4 repos." in done.stdout
    assert '["ui>=2.0.0,<3"]' in git(org.url("module-one"), "show", "main:pyproject.toml")
    assert '["module-one>=1.2.0", "module-two>=0.7"]' in git(org.url("platform"), "show", "main:pyproject.toml")
    merges = {one["repo"]: one["merge_sha"] for one in machine.json("land", cwd=path)["repos"]}
    assert merges == {name: git(org.url(name), "rev-parse", "main") for name in merges}
    assert git(org.url("ui"), "rev-parse", "v2.0.0") == merges["ui"]
    git(org.clones / "ui", "pull", "--quiet", "origin", "main")
    assert "variants" in machine.poly("blame", merges["ui"], cwd=org.clones / "ui").stdout

    undoing = machine.json("revert", "--no-setup", cwd=path)
    machine.poly("verify", cwd=undoing["path"])
    machine.poly("pr", cwd=undoing["path"])
    undone = machine.json("land", "--yes", cwd=undoing["path"])
    assert undone["waves"] == [["platform"], ["module-one", "module-two"], ["ui"]]
    assert trees == {name: git(org.url(name), "rev-parse", "main^{tree}") for name in trees}
