"""What a verdict says of its own evidence, and what poly does to get some."""

import json

import pytest

from polyharness.linking.api import set_up
from polyharness.verify.status import link_statuses
from tests.support import tools
from tests.support.org import git, write
from tests.verify.scenes import summary

pytestmark = pytest.mark.slow

in_npm = pytest.mark.parametrize("scene", ["npm"], indirect=True)


def with_scripts(scene, name, scripts, **more):
    manifest = json.loads(scene.kit.files(name, **scene.specs[name])["package.json"])
    return {"package.json": json.dumps(manifest | {"scripts": manifest["scripts"] | scripts} | more)}


def test_known_failures_are_named_and_exactly_those_can_be_accepted(pair, machine):
    skipping = "import unittest\nclass Db(unittest.TestCase):\n    def test_it(self):\n        self.skipTest('none')\n"
    pair.push("app", tests={"total": 101, "online": 0})
    pair.push("app", {"tests/test_db.py": skipping})
    pair.open()
    online, total = (pair.kit.test_id("app", name) for name in ("online", "total"))
    text = machine.poly("verify", "-s", "work", "-r", "app", code=1).stdout
    assert [part for part in (f"known {online}", "--accept-known", "1 failed, 1 skipped") if part not in text] == []

    [accepted] = machine.json("verify", "-s", "work", "-r", "app", "--accept-known")["repos"]
    assert (accepted["verdict"], accepted["known_failures"]) == ("pass", [online])
    assert accepted["steps"][0]["tests"] == {"passed": 2, "failed": 1, "skipped": 1}
    assert pair.judge("app").verdict == "pass"

    pair.edit("lib", number=2)
    broken = pair.judge("app", accept_known=True)
    assert (broken.verdict, broken.new_failures, broken.known_failures) == ("upstream_break", [total], [online])


def test_a_file_of_tests_that_cannot_be_loaded_is_never_accepted(pair):
    pair.push("app", {"tests/test_more.py": "import not_installed\n"})
    pair.open()
    found = pair.judge("app", accept_known=True)
    assert (found.verdict, "test_more.py cannot be loaded" in found.reason) == ("already_broken", True), found.reason
    assert pair.judge("app").verdict == "already_broken"


ALWAYS_FAILING = "const test = require('node:test'); test('fine', () => {}); test('online', () => { throw Error() })"


@in_npm
@pytest.mark.parametrize(
    ("script", "configured", "verdict"),
    [
        ("node old.js && node test.js", None, "upstream_break"),
        ("cd . && node old.js && node test.js", None, "inconclusive"),
        ("true", "node old.js && node test.js", "inconclusive"),
        ("node test.js | cat", None, "upstream_break"),
        ("echo no tests for index.js", None, "untested"),
    ],
    ids=["chain", "script", "config", "pipe", "echo"],
)
def test_neither_a_known_failure_nor_a_pipe_hides_a_break(pair, script, configured, verdict):
    pair.push("app", with_scripts(pair, "app", {"test": script}) | {"old.js": ALWAYS_FAILING})
    pair.configure("app", **{"test": configured} if configured else {})
    pair.open()
    pair.edit("lib", number=2)
    assert pair.judge("app", accept_known=True).verdict == verdict


def test_what_a_test_writes_beside_configs_own_install_is_gone_for_the_control(scene, tmp_path):
    scene.org.add("app", {".gitignore": "deps\n*.db\n", "check": "test ! -e test.db\n"})
    scene.open("app")
    scene.configure("app", setup=f"test -e deps || (mkdir deps && echo >> {tmp_path}/installs)", test="sh check")
    scene.edit("app", {"check": "touch test.db; false\n"})
    assert summary(scene.judge("app")) == ("own_change", ["app"], False)
    assert (tmp_path / "installs").read_text() == "\n"


def test_poly_does_not_switch_off_the_colours_that_a_test_may_expect(scene):
    scene.org.add("app", {"check": 'test -z "$NO_COLOR"\n'})
    scene.open("app")
    scene.configure("app", test="sh check")
    assert scene.judge("app").verdict == "pass"


def test_a_break_that_only_makes_tests_skip_is_not_green(pair):
    optional = "import lib, unittest\n@unittest.skipUnless(hasattr(lib, 'more'), '')\nclass A(unittest.TestCase):\n"
    pair.push("lib", {"lib/__init__.py": "more = 1\ntotal = lambda: 1\n"})
    pair.push("app", {"tests/test_more.py": f"{optional}    def test_it(self): pass\n"})
    pair.open()
    pair.edit("lib")
    found = pair.judge("app")
    assert (found.verdict, "skips 1 test that it used to run" in found.reason) == ("untested", True)


@in_npm
def test_a_node_that_is_too_old_is_nobodys_fault(scene):
    scene.add("app", tests={"total": 1})
    scene.push("app", with_scripts(scene, "app", {}, engines={"node": ">=999"}))
    scene.open()
    scene.edit("app", {"index.js": "module.exports = () => Set.fromTheFuture()\n"})
    found = scene.judge("app")
    assert (*summary(found), "lacks >=999" in found.reason) == ("inconclusive", [], False, True)


def test_what_an_unreleased_upstream_breaks_is_not_a_known_failure(pair):
    pair.push("lib", number=2)
    pair.open()
    found = pair.judge("app", accept_known=True)
    assert (found.verdict, found.known_failures) == ("upstream_drift", [])


@in_npm
def test_a_check_that_fails_as_before_is_listed_and_a_new_complaint_counts(scene):
    scene.add("app")
    check = {"check.js": "console.log(require('fs').readFileSync('errors.txt', 'utf8')); process.exit(2)"}
    old = "a.ts(3,1): error TS2304: Cannot find name 'x'.\n"
    scene.push("app", with_scripts(scene, "app", {"typecheck": "node check.js"}) | check | {"errors.txt": old})
    scene.open()
    scene.edit("app", {"errors.txt": old.replace("3,1", "9,4")})
    found = scene.judge("app")
    assert (found.verdict, list(map(str, found.steps))) == ("pass", ["types: fails as before", "test: 1 passed"])

    scene.edit("app", {"errors.txt": old * 2})
    found = scene.judge("app")
    assert (found.verdict, found.new_failures) == (
        "own_change",
        ["types: a.ts: error TS2304: Cannot find name 'x'. (2)"],
    )


@in_npm
def test_a_suite_that_reports_nothing_and_a_build_that_hangs_blame_nobody(pair):
    pair.open()
    pair.edit("app", with_scripts(pair, "app", {"test": "echo fine"}))
    silent = pair.judge("app")
    assert (*summary(silent), silent.reason) == ("untested", [], False, "`npm test` reported no tests.")

    pair.undo("app")
    pair.edit("lib", with_scripts(pair, "lib", {"build": "sleep 600"}))
    pair.configure("lib", timeout=2)
    hanging = pair.judge("app")
    assert (*summary(hanging), "within 2 seconds" in hanging.reason) == ("untested", [], False, True)

    pair.edit("lib", with_scripts(pair, "lib", {}, main="dist/index.js"))
    assert "its package lacks dist/index.js" in pair.judge("app").reason


@in_npm
def test_a_release_whose_range_leaves_out_the_link_keeps_its_own_copy(scene):
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", number=100, needs={"mid": "1.0.0", "lib": "1.0.0"}, tests={"total": 112})
    scene.open()
    scene.edit("lib", number=2, version="2.0.0")
    scene.edit("app", tests={"total": 113})
    found = scene.judge("app")
    assert (found.verdict, "the released version stays in mid" in found.experiments[0].link_proof[0].evidence) == (
        "pass",
        True,
    )

    scene.edit("lib", number=2, version="1.1.0")
    scene.edit("app", tests={"total": 114})
    assert scene.judge("app").verdict == "pass"


@pytest.mark.exhaustive
@pytest.mark.parametrize("scene", ["npm11"], indirect=True)
def test_an_install_script_gets_the_release_that_its_package_asks_for(scene):
    scene.add("lib")
    scene.kit.release("lib", scripts={"prepare": "false"})
    scene.kit.release("mid", needs={"lib": "1.0.0"}, scripts={"postinstall": "node -e \"require('lib')()\""})
    scene.add("app", released=False, needs={"mid": "1.0.0", "lib": "1.0.0"})
    scene.open()
    scene.edit("lib", version="2.0.0")
    scene.edit("lib", {"index.js": "module.exports = {}\n"})
    assert summary(scene.judge("app")) == ("needs_adapting", ["app"], False)


@pytest.mark.exhaustive
@in_npm
@pytest.mark.parametrize(("files", "verdict"), [({}, "upstream_break"), ({"src/index.ts": ""}, "untested")])
def test_an_upstream_whose_tools_cannot_be_had_is_packed_only_if_it_ships_its_sources(pair, files, verdict):
    tools = with_scripts(pair, "lib", {"prepack": "a-tool"}, devDependencies={"never-published": "1"})
    pair.push("lib", tools | files)
    pair.open()
    pair.edit("lib", {"index.js": "module.exports = () => 2\n"})
    assert pair.judge("app").verdict == verdict


def test_an_upstream_that_computes_its_name_is_linked_in_the_control_too(scene):
    setup = "from setuptools import setup\nsetup(name='LIB'.lower(), version='1.0.0', packages=['lib'])\n"
    scene.org.add("lib", {"setup.py": setup, "lib/__init__.py": "def total():\n    return 1\n"})
    scene.kit.release("lib", number=2)
    scene.add("app", released=False, number=100, needs={"lib": "1.0.0"}, tests={"total": 101})
    scene.open("lib", "app")
    scene.edit("lib", {"setup.py": None} | scene.kit.files("lib", number=2))
    found = scene.judge("app")
    assert summary(found) == ("upstream_break", ["lib"], False)
    assert all(one.link_proof[0].proven for one in found.experiments)


def test_a_release_that_came_out_since_the_control_ran_is_not_blamed_on_the_upstream(scene):
    scene.kit.release("other")
    scene.add("lib")
    scene.add("app", released=False, needs={"lib": "1.0.0", "other": "1.0.0"}, tests={"total": 3})
    scene.open()
    assert scene.judge("app").verdict == "pass"

    scene.kit.release("other", "1.5.0", number=9)
    scene.edit("lib", version="1.1.0")
    assert scene.judge("app").verdict == "pass"


@pytest.mark.parametrize("scene", ["uv", "npm"], indirect=True)
def test_a_base_that_todays_packages_break_gets_those_of_its_date(scene, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-03-01T12:00:00Z")
    scene.kit.release("other")
    scene.add("lib")
    scene.add("app", released=False, needs={"lib": "1.0.0", "other": "1.0.0"}, tests={"total": 3})
    scene.kit.publish_from_now_on()
    scene.kit.release("other", "1.5.0", number=9)
    scene.kit.release("late", number=0)
    scene.open()
    scene.edit("lib", needs={"late": "1.0.0"})

    found = scene.judge("app")

    assert (found.verdict, "as of 2024-03-01" in found.notes[0]) == ("pass", True), found


def test_what_stops_every_test_is_shown_and_a_missing_submodule_does_not(scene):
    scene.add("app")
    git(scene.org.clones / "app", "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},theme")
    (scene.org.clones / "app/theme").mkdir()
    scene.push("app", {".gitmodules": '[submodule "theme"]\npath = theme\nurl = /nowhere\n'})
    scene.open()
    found = scene.judge("app")
    assert (found.verdict, "submodule theme" in found.notes[0]) == ("pass", True)

    scene.push("app", {"app/__init__.py": "import a_missing_module\n"})
    scene.kit.machine.poly("update", "-s", "work")
    found = scene.judge("app")
    assert (found.verdict, found.error) == ("inconclusive", "ModuleNotFoundError: No module named 'a_missing_module'")


def test_a_lockfile_that_cannot_be_met_and_a_missing_runtime_blame_nobody(pair):
    pair.kit.release("other")
    pair.push("app", needs={"lib": "1.0.0", "other": "1.0.0"})
    pair.kit.lock(pair.org.clones / "app")
    pair.org.push("app", {})
    pair.kit.release("other", "1.5.0")
    next(pair.kit.registry.glob("other/*1.0.0*")).unlink()
    pair.open()
    pair.edit("lib", number=2)
    found = pair.judge("app")
    assert (*summary(found), "other" in found.error) == ("untested", [], False, True)

    manifest = (pair.path("app") / "pyproject.toml").read_text()
    write(pair.path("app"), {"pyproject.toml": manifest.replace(">=3.9", ">=3.99")})
    found = pair.judge("app")
    assert (*summary(found), "needs Python >=3.99" in found.reason) == ("untested", [], False, True)


@in_npm
def test_a_client_that_is_missing_is_fetched_into_polys_own_folder(pair, machine, monkeypatch):
    pair.kit.publish(tools.npm_tool("yarn@1.22.22", held=True) / "yarn")
    pair.push("app", with_scripts(pair, "app", {}, packageManager="yarn@1.22.22") | {"package-lock.json": None})
    pair.open()
    pair.edit("lib", number=2)
    for variable, value in {"YARN_REGISTRY": pair.kit.url, "YARN_CACHE_FOLDER": machine.root / "yarn"}.items():
        monkeypatch.setenv(variable, str(value))

    found = pair.judge("app")

    assert summary(found) == ("upstream_break", ["lib"], False), found
    assert (machine.home.cache / "tools/yarn-1.22.22/node_modules/.bin/yarn").exists()


@pytest.mark.parametrize(("scene", "undo"), [("uv", "uv sync --frozen"), ("pnpm", "pnpm add ms")], indirect=["scene"])
def test_a_link_that_an_install_has_dropped_is_shown_as_gone(pair, machine, undo):
    pair.kit.release("ms")
    pair.open()
    set_up(pair.local)
    assert [link.state for link in link_statuses({"app": pair.path("app")})["app"]] == ["linked"]

    machine.poly("exec", "-s", "work", "--repo", "app", "--", undo)

    assert "lib (dropped)" in machine.poly("show", "work").stdout
