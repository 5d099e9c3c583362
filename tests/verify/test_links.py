"""Set-up and live links in a workspace."""

import json

import pytest

from polyharness.base.errors import UsageError
from polyharness.handoff.share_state import editing_share_state
from polyharness.lifecycle.new import new_session
from polyharness.linking.api import set_links, set_up
from polyharness.linking.drift import find_drift
from polyharness.linking.links import LiveLinker, refresh_links
from polyharness.verify.api import VerifyOptions, run_experiment, verify
from polyharness.verify.status import link_statuses
from polyharness.workspace.keeping.made import written_by_hand
from tests.support.org import commit, git, write
from tests.support.scripted_agent import eventually
from tests.support.sessions import open_session
from tests.verify.scenes import summary

pytestmark = pytest.mark.slow


def total(scene, repo="app"):
    command = {
        "pypi": ["python", "-B", "-c", f"import {repo}; print({repo}.total())"],
        "npm": ["node", "-p", "require('.')()"],
    }
    return int(scene.kit.machine.poly("exec", "-s", "work", "--repo", repo, "--", *command[scene.kit.name]).stdout)


def states(scene):
    statuses = link_statuses(scene.local.checkouts(scene.local.state()))
    return {repo: [(link.upstream, link.state) for link in links] for repo, links in statuses.items()}


@pytest.mark.parametrize("scene", ["uv", "npm"], indirect=True)
def test_consumers_follow_their_upstreams_until_they_are_unlinked(pair, machine):
    pair.open()
    assert set_up(pair.local).succeeded
    assert not list(written_by_hand(pair.path("app") / ".venv", pair.path("app")))
    pair.edit("lib", number=20)
    refresh_links(pair.local, "lib")
    assert (total(pair), states(pair)) == (120, {"app": [("lib", "linked")]})

    machine.poly("unlink", "-s", "work")
    pair.edit("lib", number=300)
    refresh_links(pair.local, "lib")
    assert (total(pair), states(pair)) == (101, {"app": [("lib", "unlinked")]})

    assert machine.json("link", "-s", "work")["repos"][0]["links"][0]["proven"]
    assert total(pair) == 400
    assert git(pair.path("app"), "status", "--porcelain") == ""


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_an_upstream_that_cannot_be_built_is_named_and_costs_no_other_link(scene, machine):
    scene.add("lib")
    scene.add("broken")
    scene.add("app", needs={"lib": "1.0.0", "broken": "1.0.0"})
    scene.open()
    manifest = json.loads((scene.path("broken") / "package.json").read_text())
    manifest["scripts"]["build"] = "node -e 'throw Error(6 * 7)'"
    scene.edit("broken", {"package.json": json.dumps(manifest)})

    said = machine.poly("setup", "-s", "work", code=1).stdout

    assert "app is not linked to broken: broken cannot be built: `npm run build` failed" in said
    assert "42" in said.partition("exit status")[2].splitlines()[0]
    assert dict(states(scene)["app"]) == {"lib": "linked", "broken": "failed"}


def test_what_a_lockfile_holds_only_for_a_linter_is_no_upstream(machine, org):
    tools = {"@acme/eslint-plugin": "1", "jest": "1"}
    places = {
        "": {"name": "app", "devDependencies": tools},
        "node_modules/@acme/eslint-plugin": {"version": "1.0.0", "dependencies": {"parser": "1", "shared": "1"}},
        "node_modules/jest": {"version": "1.0.0", "dependencies": {"shared": "1"}},
        "node_modules/parser": {"version": "1.0.0"},
        "node_modules/shared": {"version": "1.0.0"},
    }
    files = {
        "package.json": json.dumps(places[""]),
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": places}),
    }
    upstreams = [org.add(name, {"package.json": json.dumps({"name": name})}) for name in ("parser", "shared")]
    local = open_session(machine, org.add("app", files), *upstreams)
    with LiveLinker.of(local, local.state()) as linker:
        linker.trusted.update(linker.repos)
        assert linker.upstreams("app") == ["shared"]


def test_after_ctrl_c_in_the_install_the_hint_does_not_open_a_second_session(machine, org):
    machine.poly("index", org.add("app"))
    machine.configure(repos={"app": {"setup": "touch started; sleep 60"}})
    with machine.start("new", "work", "--repo", "app", "--no-launch") as poly:
        eventually(lambda: list(machine.home.workspaces.glob("*/app/started")))
        poly.terminate()
        assert "Finish the install with `poly setup -s " in poly.communicate()[1]


def test_an_upstreams_new_requirement_reaches_its_consumers(pair):
    pair.kit.release("extra", number=5)
    pair.open()
    set_up(pair.local)
    pair.edit("lib", needs={"extra": "1.0.0"})
    refresh_links(pair.local, "lib")
    assert total(pair) == 106


def test_a_link_that_cannot_be_made_leaves_the_repo_ready_with_the_release(pair):
    pair.open()
    pair.edit("lib", needs={"unpublished": "1.0.0"})
    assert [one.state for one in set_up(pair.local, ["app"], by_request=True).repos] == ["ready"]
    assert (total(pair), states(pair)) == (101, {"app": [("lib", "failed")]})


def test_a_failed_install_keeps_its_log_and_stops_no_other(machine, org):
    open_session(machine, org.add("good", {"a": ""}), org.add("bad", {"a": ""}))
    machine.configure(repos={"good": {"setup": "mkdir deps && touch deps/x"}, "bad": {"setup": "echo no luck; exit 3"}})

    text = machine.poly("setup", "-s", "work", code=1).stdout

    assert "failed with exit status 3" in text
    assert "| no luck" in text
    (good,) = machine.home.workspaces.glob("*/good")
    assert (good / "deps/x").exists()
    assert git(good, "status", "--porcelain") == ""


def test_set_up_never_hides_somebodys_new_file(machine, org):
    local = open_session(machine, org.add("app", {"a": ""}))
    machine.configure(repos={"app": {"setup": "true"}})
    write(local.workspace / "app", {"work.txt": "x"})
    set_up(local)
    assert git(local.workspace / "app", "status", "--porcelain") == "?? work.txt"


def test_submodules_and_copied_files_reach_the_checkout_and_the_experiments(machine, org):
    org.add("part", {"inner.txt": "x"})
    org.add("app", {"a": ""})
    git(org.clones / "app", "-c", "protocol.file.allow=always", "submodule", "add", "--quiet", "../part.git", "part")
    org.push("app", {})
    write(org.clones / "app", {"config/local [1].env": "A=1"})
    check = "cat part/inner.txt config/local*"
    machine.configure(repos={"app": {"copy": [str(org.clones / "app/config/local [1].env")], "test": check}})
    local = open_session(machine, org.url("app"))

    assert set_up(local).succeeded

    assert machine.poly("exec", "-s", "work", "--repo", "app", "--", "sh", "-c", check).stdout.strip() == "xA=1"
    assert git(local.workspace / "app", "status", "--porcelain") == ""
    assert machine.json("verify", "-s", "work")["state"] == "passed"


def test_a_persons_own_checkout_is_left_alone_unless_it_is_named(machine, org):
    org.add("app", {"a": ""})
    machine.configure(repos={"app": {"setup": "touch installed"}})
    local = new_session(machine.home, [], name="work", in_place=org.clones / "app").session

    assert [one.state for one in set_up(local).repos] == ["skipped"]
    assert not (org.clones / "app/installed").exists()

    machine.poly("setup", "-s", "work", "--repo", "app")
    assert (org.clones / "app/installed").exists()


@pytest.mark.parametrize(("commits", "far"), [(2, []), (25, [("lib", "1.0.0", ["app"], 25)])])
def test_a_base_that_is_far_from_the_locked_version_is_found(machine, org, commits, far):
    org.add("lib")
    git(org.clones / "lib", "tag", "v1.0.0")
    for number in range(commits - 1):
        commit(org.clones / "lib", {"count": str(number)})
    org.push("lib", {"count": "last"})
    local = open_session(machine, org.url("lib"), org.add("app", needs=["lib==1.0.0"]))

    assert [(one.upstream, one.locked, one.consumers, one.commits) for one in find_drift(local)] == far


def test_what_configs_link_command_writes_stays_out_of_commits(machine, org):
    local = open_session(machine, org.add("lib"), org.add("app", needs=["lib"]))
    link = 'echo "$POLY_UPSTREAM" > linked-to; echo "# linked" >> pyproject.toml'
    machine.configure(repos={"app": {"setup": "true", "link": link, "link_proof": 'grep "$POLY_UPSTREAM" linked-to'}})

    (app,) = set_up(local, ["app"], by_request=True).repos

    assert [link.proven for link in app.links] == [True]
    assert git(local.workspace / "app", "status", "--porcelain") == ""


def test_an_upstream_is_not_built_until_it_is_set_up_itself_and_an_undone_link_is_mended(pair, machine):
    pair.open()
    pair.edit("lib", number=20)
    set_up(pair.local, ["app"])
    assert total(pair) == 101

    set_up(pair.local, ["lib"])
    assert total(pair) == 120

    machine.poly("exec", "-s", "work", "--repo", "app", "--", "uv", "sync", "--frozen")
    assert total(pair) == 101
    refresh_links(pair.local, "app")
    assert total(pair) == 120


@pytest.mark.parametrize("scene", ["cargo"], indirect=True)
def test_cargo_is_linked_outside_its_range_and_beside_the_repos_own_settings(pair, machine):
    pair.push("app", {".cargo/config.toml": '[alias]\nown = "test"\n'}, tests={"total": 101})
    pair.open()
    pair.edit("lib", number=2, version="2.0.0")

    assert set_up(pair.local).succeeded

    tested = machine.poly("exec", "-s", "work", "--repo", "app", "--", "cargo", "own", code=1)
    assert "left: 102" in tested.stdout
    assert git(pair.path("app"), "status", "--porcelain") == ""


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_configs_own_install_keeps_an_unreleased_link_and_builds_with_it(scene):
    scene.add("lib", released=False)
    scene.add("app", released=False, needs={"lib": "1.0.0"})
    scene.configure("app", setup="npm ci && cp node_modules/lib/index.js bundle.js", test="grep '=> 1' bundle.js")
    scene.open()
    scene.edit("lib", number=2)
    assert summary(scene.judge("app")) == ("upstream_break", ["lib"], False)


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_with_no_gitignore_building_and_linking_leave_nothing_to_commit_but_edits_made_meanwhile(scene, tmp_path):
    manifest = {"name": "lib", "version": "1.0.0", "main": "dist/index.js"}
    build = "mkdir -p dist && cp source.js dist/index.js && echo built > README.md"
    manifest["scripts"] = {"build": f"{build} && touch {tmp_path}/workspace/lib/by-an-agent.js"}
    source = {"source.js": "module.exports = () => 1\n", "README.md": "lib\n"}
    scene.org.add("lib", {"package.json": json.dumps(manifest), **source})
    app = {"name": "app", "dependencies": {"lib": "^1.0.0"}}
    scene.org.add("app", {"package.json": json.dumps(app)})
    scene.configure("app", setup=f"cd {tmp_path}/workspace/app && npm pkg set description=edited")
    scene.open("lib", "app")
    (tmp_path / "workspace").symlink_to(scene.local.workspace)
    scene.kit.machine.let_repos_write(scene.local.workspace)  # The commands play an agent's part too.

    assert set_up(scene.local).succeeded

    assert git(scene.path("lib"), "status", "--porcelain") == "?? by-an-agent.js"
    assert git(scene.path("app"), "status", "--porcelain").split() == ["M", "package.json"]
    assert json.loads((scene.path("app") / "package.json").read_text()) == app | {"description": "edited"}


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_consumers_share_one_build_of_their_upstream(scene, tmp_path):
    builds = tmp_path / "builds"
    manifest = {"name": "lib", "version": "1.0.0", "scripts": {"build": f"printf x >> {builds}"}}
    scene.org.add("lib", {"package.json": json.dumps(manifest), "index.js": "module.exports = () => 1\n"})
    for name in ("one", "two"):
        scene.add(name, released=False, number=100, needs={"lib": "1.0.0"}, tests={"total": 101})
    scene.open("lib", "one", "two")

    assert (set_up(scene.local).succeeded, builds.read_text()) == (True, "x")
    assert {one.verdict for one in scene.verify(repos=["one", "two"]).values()} == {"pass"}
    assert builds.read_text() == "xx"
    assert (scene.judge("one", cache=False).verdict, builds.read_text()) == ("pass", "xxx")


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_consumers_of_different_members_share_one_build_of_a_monorepo(scene, tmp_path):
    builds = tmp_path / "builds"
    root = {"private": True, "workspaces": ["packages/*"], "scripts": {"build": f"printf x >> {builds}"}}
    members = {f"packages/{name}/{path}": text for name in "ab" for path, text in scene.kit.files(name).items()}
    scene.org.add("libs", {"package.json": json.dumps(root), **members})
    scene.add("one", released=False, needs={"a": "1.0.0"})
    scene.add("two", released=False, needs={"b": "1.0.0"})
    scene.open("libs", "one", "two")

    assert (set_up(scene.local).succeeded, builds.read_text()) == (True, "x")


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
@pytest.mark.parametrize(
    "scripts", [{"prepack": "cp source index.js"}, {"prepack": "npm run build", "build": "cp source index.js"}]
)
def test_an_upstream_that_switches_npms_hooks_off_is_still_built(scene, scripts):
    manifest = json.dumps(
        {"name": "lib", "version": "1.0.0", "main": "index.js", "files": ["index.js"], "scripts": scripts}
    )
    files = {".npmrc": "ignore-scripts=true\n", ".gitignore": "/index.js\n", "source": "module.exports = () => 1\n"}
    scene.org.add("lib", {"package.json": manifest, **files})
    scene.add("app", released=False, needs={"lib": "1.0.0"})
    scene.open("lib", "app")

    assert set_up(scene.local).succeeded
    assert (scene.path("app") / "node_modules/lib/index.js").read_text() == files["source"]


@pytest.mark.parametrize(("manifest", "source"), [("Cargo.toml", "src/target/a"), ("pom.xml", "src/main/target/a")])
def test_a_source_folder_named_target_is_not_taken_for_build_output(machine, org, manifest, source):
    local = open_session(machine, org.add("app", {f"part/{manifest}": ""}))
    machine.configure(repos={"app": {"setup": "true"}})
    set_up(local)
    write(local.workspace / "app/part", {source: "", "target/built": ""})
    assert git(local.workspace / "app", "ls-files", "--others", "--exclude-standard") == f"part/{source}"


def test_nothing_runs_in_a_workspace_that_is_not_trusted(machine, org, tmp_path):
    local = open_session(machine, org.add("app", {"a": ""}))
    machine.configure(repos={"app": {"setup": f"touch {tmp_path}/ran"}})
    with editing_share_state(local) as share_state:
        share_state.untrusted = True

    for attempt in (
        lambda: set_up(local),
        lambda: set_links(local, ["app"], linked=True),
        lambda: verify(local),
        lambda: run_experiment(local, {"app": "base"}, VerifyOptions(["app"])),
    ):
        with pytest.raises(UsageError, match="someone else's code"):
            attempt()
    assert not (tmp_path / "ran").exists()
