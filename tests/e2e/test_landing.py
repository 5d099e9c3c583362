"""The demo's organisation, landed and reverted through the installed command. There is no forge and no registry."""

import shutil
from pathlib import Path

import pytest

from tests.support.org import git

FIXTURES = Path(__file__).parents[2] / "fixtures/demo"
EDITS = [
    ("ui/ui/__init__.py", "primary: bool = False", 'variant: str = "plain"'),
    ("ui/ui/__init__.py", '"primary" if primary else "plain"', "variant"),
    ("ui/pyproject.toml", "1.4.0", "2.0.0"),
    ("module-one/module_one/__init__.py", "primary=True", 'variant="primary"'),
    ("module-one/pyproject.toml", "1.1.0", "1.2.0"),
]


@pytest.mark.slow
def test_the_demo_lands_by_tags_and_is_reverted_in_reverse(machine, org):
    machine.env["PIP_NO_INDEX"] = "1"
    for fixture in FIXTURES.iterdir():
        org.add(fixture.name, {})
        shutil.copytree(fixture, org.clones / fixture.name, dirs_exist_ok=True)
        org.push(fixture.name, {})
    trees = {name: git(org.url(name), "rev-parse", "main^{tree}") for name in ("ui", "module-one", "platform")}
    machine.configure(repos={"*": {"release": 'git tag "v$POLY_VERSION" && git push origin "v$POLY_VERSION"'}})
    machine.poly("index", org.remotes)
    path = Path(machine.json("new", "variants", "--affected", "ui@2.0.0", "--no-launch", "--no-setup")["path"])
    for file, old, new in EDITS:
        (path / file).write_text((path / file).read_text().replace(old, new))
    machine.poly("pr", "--yes", cwd=path, code=8)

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
