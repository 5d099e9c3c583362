import json

import pytest

from polyharness.base.errors import PolyError
from polyharness.delivery.rollout.starting import RolloutRequest, adjust, plan_rollout, start_rollout
from polyharness.delivery.rollout.steering import retry
from polyharness.ecosystems.bumping import is_behind
from polyharness.ecosystems.releases import Release
from polyharness.lifecycle.membership import add_repo
from polyharness.linking.consumer import Consumer
from polyharness.runner.running import Runner
from polyharness_graph.model import Consumes
from tests.support.ecosystems import ecosystem
from tests.support.org import git, write
from tests.support.rollouts import Fleet, consumer, rows, states

POM = """<project>\r
  <groupId>acme</groupId><artifactId>app</artifactId><version>1.0.0</version>\r
  <properties>  <ui.version>VERSION</ui.version>  </properties>  <!-- kept -->\r
  <dependencies><dependency>\r
    <groupId>acme</groupId><artifactId>ui</artifactId><version>${ui.version}</version>\r
  </dependency></dependencies>\r
</project>"""
FILES = ("package.json", "package-lock.json")
MANIFESTS = {
    "ui": ("package.json", '{ "dependencies" :{"ui":   "~VERSION" },\t"version": "1.0.0"}'),
    "acme-ui": ("pyproject.toml", "[project]\nname='app'\ndependencies = [\n      'Acme_UI == VERSION',  # kept\n]\n"),
    "git.example/ui": ("go.mod", "module git.example/app\n\nrequire (\n\tgit.example/ui   vVERSION // kept\n)\n"),
    "ui-rs": ("Cargo.toml", '[package]\nname = "app"\n[dependencies]\nui-rs = {version="=VERSION"}   # kept\n'),
    "acme:ui": ("pom.xml", POM),
}


@pytest.mark.parametrize("package", MANIFESTS)
def test_only_the_version_changes_in_each_ecosystem(machine, org, package):
    machine.install("/bin/true", "go")
    file, text = MANIFESTS[package]
    fleet = Fleet(machine, org, app={file: text.replace("VERSION", "1.0.0")})

    assert states(fleet.start(f"{package}@1.4.2", test=False)) == {"app": "ready"}
    assert (fleet.path("app") / file).read_bytes() == text.replace("VERSION", "1.4.2").encode()


@pytest.mark.parametrize(
    ("ecosystem", "range", "locked", "behind"),
    [
        ("npm", "^1.0.0", (), True),
        ("npm", "<2", (), True),
        ("npm", ">=1", (), False),
        ("npm", ">=1", ("1.2.0",), True),
        ("npm", "^2.0.0", ("2.1.0",), False),
        ("npm", "^2.0.0", ("2.3.0",), False),
        ("npm", "^3.0.0", (), False),
        ("pypi", "==2.10.0", (), False),
        ("pypi", "", (), False),
        ("maven", "2.0.9", (), True),
        ("maven", "[3.0,4.0)", (), False),
        ("go", "v2.0.0", (), True),
        ("go", "v2.2.0", (), False),
    ],
)
def test_who_is_behind(ecosystem, range, locked, behind):
    assert is_behind(Consumes("app", "manifest", 1, ecosystem, "ui", range, locked=locked), "2.1.0") is behind


def test_a_librarys_floor_is_raised_only_when_asked(machine, org):
    fleet = Fleet(machine, org, kit={"package.json": '{"name": "kit", "dependencies": {"ui": ">=1.0.0"}}'})
    assert plan_rollout(machine.home, RolloutRequest("ui@2.0.0")).left_out == ["kit"]

    fleet.local = start_rollout(machine.home, plan_rollout(machine.home, RolloutRequest("ui@2.0.0", raises_floor=True)))
    assert states(fleet.go(test=False)) == {"kit": "ready"}
    assert '">=2.0.0"' in (fleet.path("kit") / "package.json").read_text()


@pytest.mark.slow
def test_repos_that_need_nothing_are_left_out_and_nothing_moves_backwards(machine, org):
    tagged = f"git+{(org.clones / 'ui').as_uri()}#v"
    ahead = consumer("ahead", range="^3.0.0")
    fleet = Fleet(
        machine,
        org,
        ui={"package.json": '{"name": "ui", "version": "2.0.0"}'},
        ahead=ahead,
        overtaken="render",
        mixed=consumer("mixed", **{"next/package.json": ahead["package.json"]}),
        old_tag=consumer("old_tag", range=f"{tagged}1.0.0"),
        new_tag=consumer("new_tag", range=f"{tagged}3.0.0"),
    )
    git(org.clones / "ui", "tag", "v2.0.0")
    org.push("overtaken", consumer("overtaken", range="^2.1.0"))
    assert plan_rollout(machine.home, RolloutRequest("ui@2.0.0")).left_out == ["ahead"]

    table = fleet.start(test=False)

    assert states(table) == {"mixed": "ready", "old_tag": "ready", "new_tag": "unchanged", "overtaken": "unchanged"}
    assert (fleet.path("mixed") / "next/package.json").read_text() == ahead["package.json"]
    assert json.loads((fleet.path("old_tag") / "package.json").read_text())["dependencies"]["ui"] == f"{tagged}2.0.0"


@pytest.mark.slow
def test_a_script_that_fails_leaves_nothing_half_done_and_is_retried_alone(machine, org):
    fleet = Fleet(machine, org, a="render", b="render", c="render", d="render")
    script = "case $POLY_REPO in a) exit;; b) echo once >> log; cat ~/key;; *) echo once >> log;; esac"

    table = fleet.start(None, script=script, repos=["a", "b", "c", "d"], canaries=2, test=False)
    assert states(table) == {"a": "unchanged", "b": "failed", "c": "ready", "d": "queued"}
    assert "No such file" in rows(table)["b"].error.message
    with pytest.raises(PolyError, match="c is ready"):
        retry(fleet.local, ["c"])

    adjust(fleet.local, script="echo once >> log")
    assert fleet.local.state().intent == "Run `echo once >> log`"
    retry(fleet.local, ["b"])
    assert states(fleet.go()) == {"a": "unchanged", "b": "ready", "c": "ready", "d": "queued"}
    assert (fleet.path("b") / "log").read_text() == "once\n"


def test_a_release_that_is_not_out_yet_is_waited_for(machine, org):
    lock = {"lockfileVersion": 3, "packages": {"": {}, "node_modules/ui": {"version": "1.0.0"}}}
    fleet = Fleet(machine, org, app=consumer("app", **{"package-lock.json": json.dumps(lock)}))
    npm = machine.bin / "npm"
    with_no_settings = '#!/bin/sh\n[ "$1" = config ] && exec echo {}\n'
    npm.write_text(with_no_settings + """[ "$1" = view ] && echo '["1.0.0"]'\n""")
    npm.chmod(0o755)

    table = fleet.start(test=False)
    assert (table.state, table.waiting.reason) == ("pending", "Still waiting for ui 2.0.0.")

    npm.write_text(with_no_settings + "sed -i.bak s/1.0.0/2.0.0/ package-lock.json && rm *.bak\n")
    assert fleet.go().groups[0].files == ["package-lock.json", "package.json"]


def test_a_lockfile_that_stays_behind_waits_for_the_release_and_fails_once_that_is_out(machine, org):
    lock = {"packages": {"": {"dependencies": {"ui": ">=1"}}, "node_modules/ui": {"version": "1.0.0"}}}
    files = {"package.json": '{"name": "kit", "dependencies": {"ui": ">=1"}}', "package-lock.json": json.dumps(lock)}
    fleet = Fleet(machine, org, kit=files)
    npm = machine.bin / "npm"
    listing = """#!/bin/sh\n[ "$1" = config ] && exec echo {}\necho '["VERSION"]'\n"""
    npm.write_text(listing.replace("VERSION", "1.0.0"))
    npm.chmod(0o755)
    assert fleet.start(test=False).waiting.reason == "Still waiting for ui 2.0.0."

    npm.write_text(listing.replace("VERSION", "2.0.0"))
    assert rows(fleet.go())["kit"].error.message == "The lockfile for package.json:1 stays at 1.0.0, not ui 2.0.0."


@pytest.mark.slow
def test_a_repo_that_poly_cannot_bump_is_brought_in_and_changed_by_hand(machine, org):
    fleet = Fleet(machine, org, app=consumer("app", **{"node_modules/ui/index.js": "one"}))
    assert "committed in node_modules" in rows(fleet.start(test=False))["app"].error.message

    add_repo(fleet.local, "app")
    retry(fleet.local)
    assert rows(fleet.go())["app"].error.message == "It does not use ui 2.0.0."

    write(fleet.path("app"), consumer("app", range="^2.0.0", **{"node_modules/ui/index.js": "two"}))
    retry(fleet.local)
    assert states(fleet.approve()) == {"app": "open"}
    assert fleet.pushed("app", "node_modules/ui/index.js") == "two"


@pytest.mark.parametrize("ecosystem", ["npm", "pypi", "go", "cargo", "maven"])
def test_a_beta_is_behind_a_release_candidate_with_a_lower_number(ecosystem):
    def locked_at(version):
        return Consumes("app", "manifest", 1, ecosystem, "ui", "", locked=(version,))

    assert is_behind(locked_at("2.0.0-beta.5"), "2.0.0-rc.1")
    assert not is_behind(locked_at("2.0.0-rc.1"), "2.0.0-beta.5")


def locking(**versions):
    """A package that asks only for kit, and gets ui through it."""
    places = {f"node_modules/{name}/node_modules/ui": {"version": version} for name, version in versions.items()}
    lock = {"lockfileVersion": 3, "packages": {"": {}, "node_modules/kit": {"version": "1.0.0"}, **places}}
    return {"package.json": '{"dependencies": {"kit": "^1.0.0"}}', "package-lock.json": json.dumps(lock)}


def test_another_project_of_the_repo_hides_no_locked_copy(tmp_path):
    asks = {
        "lockfileVersion": 3,
        "packages": {"": {"dependencies": {"ui": "^4.0.0"}}, "node_modules/ui": {"version": "4.1.0"}},
    }
    files = {"a/package.json": '{"dependencies": {"ui": "^4.0.0"}}', "a/package-lock.json": json.dumps(asks)}
    files |= {f"b/{name}": text for name, text in locking(kit="4.1.0").items()}
    write(tmp_path, files | {"shim/package.json": '{"name": "ui", "version": "4.1.0"}'})
    git(tmp_path, "init", "--quiet")
    uses = Consumer(Runner(tmp_path, tmp_path / ".git/log")).indirect_uses(Release("npm", "ui", "4.1.1"))
    assert [use.row.manifest for use in uses] == ["b/package-lock.json"]


def test_repos_that_only_lock_the_package_are_raised_or_named(machine, org):
    org.add("near", locking(kit="4.1.0"))
    org.add("far", locking(kit="3.14.1"))
    org.add("past", locking(kit="4.2.0"))
    machine.poly("index", org.clones)

    plan = machine.json("rollout", "ui@4.1.1", "--dry-run")

    assert ([one["repo"] for one in plan["repos"]], plan["out_of_reach"]) == (["near"], ["far"])
    assert "No repo is behind" not in machine.poly("rollout", "ui@5.0.0", "--dry-run").stdout


@pytest.mark.slow
def test_a_rollout_says_which_older_versions_a_lockfile_keeps(machine, org):
    with ecosystem(machine, "npm") as world:
        for version in ("1.0.0", "2.0.0"):
            world.release("ui", version)
        for name, version in (("old", "1.0.0"), ("kit", "2.0.0")):
            world.release(name, needs={"ui": version})
        world.add_repo(org, "app", needs={"old": "1.0.0", "kit": "1.0.0"})
        world.release("ui", "2.0.1")
        machine.poly("index", org.clones)

        table = machine.json("rollout", "ui@2.0.1", "--no-test", "--yes")
        landed = machine.poly("land", "-s", table["id"], "--yes", "--accept", "app").stdout

    assert "These still lock an older ui\n  app  1.0.0\n" in landed
    [row] = table["repos"]
    assert (row["state"], row["still_locked"]) == ("open", ["1.0.0"])


@pytest.mark.slow
@pytest.mark.parametrize("has_release", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_bundled_copy_does_not_hold_back_another_of_the_same_version(machine, org, tmp_path, has_release):
    with ecosystem(machine, "npm") as world:
        world.release("ui")
        world.release("kit", needs={"ui": "1.0.0"})
        bundler = {"name": "tool", "version": "1.0.0", "dependencies": {"ui": "1.0.0"}, "bundleDependencies": ["ui"]}
        write(tmp_path / "tool", {"package.json": json.dumps(bundler)})
        write(tmp_path / "tool/node_modules/ui", {"package.json": '{"name": "ui", "version": "1.0.0"}'})
        world.publish(tmp_path / "tool")
        world.add_repo(org, "app", needs={"kit": "1.0.0", "tool": "1.0.0"})
        world.release("ui", "1.0.1")
        if has_release:
            pin(world, org, newer="1.0.1")
        machine.poly("index", org.clones)

        [row] = machine.json("rollout", "ui@1.0.1", "--no-test", "--yes")["repos"]

    assert (row["state"], row["still_locked"]) == ("open", ["1.0.0"])


@pytest.mark.slow
def test_an_override_made_by_hand_is_locked_and_no_other_edit_passes_for_the_bump(machine, org):
    with ecosystem(machine, "npm") as world:
        for version in ("1.0.0", "1.0.1"):
            world.release("ui", version)
        write(
            machine.root / "kit",
            {"package.json": '{"name": "kit", "version": "1.0.0", "dependencies": {"ui": "1.0.0"}}'},
        )
        world.publish(machine.root / "kit")
        world.add_repo(org, "app", needs={"kit": "1.0.0"})
        machine.poly("index", org.clones)
        id = machine.json("rollout", "ui@1.0.1", "--no-test", "--canaries", "0", "--yes", code=1)["id"]
        machine.poly("add", "-s", id, "app", "--no-setup")
        manifest = next(machine.home.workspaces.glob("*/app/package.json"))

        def retried(code, **fields):
            manifest.write_text(json.dumps(json.loads(manifest.read_text()) | fields))
            return machine.json("rollout", "-s", id, "--retry-failed", code=code)["repos"][0]

        assert "stays at 1.0.0" in retried(1, description="No fix")["error"]["message"]
        row = retried(0, overrides={"ui": "1.0.1"})

    lock = json.loads(manifest.with_name("package-lock.json").read_text())
    assert (row["state"], lock["packages"]["node_modules/ui"]["version"]) == ("open", "1.0.1")


def pin(world, org, **versions):
    """Give app more packages, each with its own locked copy of ui."""
    manifest, lock = (json.loads((org.clones / "app" / name).read_text()) for name in FILES)
    for name, version in versions.items():
        world.release(name, needs={"ui": version})
        manifest["dependencies"][name] = lock["packages"][""]["dependencies"][name] = "^1.0.0"
        lock["packages"][f"node_modules/{name}"] = {"version": "1.0.0", "dependencies": {"ui": f"^{version}"}}
        lock["packages"][f"node_modules/{name}/node_modules/ui"] = {"version": version}
    org.push("app", dict(zip(FILES, map(json.dumps, (manifest, lock)), strict=True)), "Add packages")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_copies_that_only_meet_below_the_release_are_no_bump(machine, org):
    with ecosystem(machine, "npm") as world:
        world.release("ui")
        world.release("kit", needs={"ui": "1.0.0"})
        world.add_repo(org, "app", needs={"kit": "1.0.0"})
        world.release("ui", "1.0.1")
        pin(world, org, newer="1.0.1")
        machine.poly("index", org.clones)

        table = machine.json("rollout", "ui@1.0.2", "--no-test", "--yes", code=8)

    assert ([row["state"] for row in table["repos"]], table["waiting"]["on"]) == (["queued"], "release")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_later_version_than_was_asked_for_is_named(machine, org):
    with ecosystem(machine, "npm") as world:
        world.release("ui")
        world.release("kit", needs={"ui": "1.0.0"})
        world.add_repo(org, "app", needs={"kit": "1.0.0"})
        for version in ("1.0.1", "1.2.0"):
            world.release("ui", version)
        machine.poly("index", org.clones)

        [row] = machine.json("rollout", "ui@1.0.1", "--no-test", "--yes")["repos"]

    assert git(org.url("app"), "log", "-1", "--format=%s", row["pr"]) == "Update ui to 1.2.0"
    assert (row["state"], row["note"]) == ("open", "Its package manager chose 1.2.0. Not tested.")
