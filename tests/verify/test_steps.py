"""Steps that are easy to miss, and so to take for a pass."""

import json

import pytest

from polyharness.ecosystems.node.clients import NPM
from polyharness.ecosystems.node.copies import installed_uses
from polyharness.ecosystems.node.lock_users import needed_only_by
from polyharness.ecosystems.node.scripts import linters_of, steps_in
from polyharness.linking.steps import SuiteResult
from polyharness.verify.last_test import last_test
from polyharness.verify.outcome import Outcome
from tests.support import tools
from tests.support.org import commit, git, write
from tests.verify.scenes import summary
from tests.verify.test_evidence import in_npm, with_scripts


def workspace(root_test, **members):
    root = {"name": "root", "private": True, "workspaces": ["packages/*"], "scripts": {"test": root_test}}
    files = {f"packages/{name}/package.json": json.dumps({"name": name, **more}) for name, more in members.items()}
    return {"package.json": json.dumps(root), **files}


def test_the_members_of_a_workspace_are_tested_though_its_root_has_tests_of_its_own(tmp_path):
    write(tmp_path, workspace("node smoke.js", a={"scripts": {"test": "node a.js"}}, b={}))
    (tests,) = steps_in(tmp_path, tmp_path, NPM)
    assert (tests.commands, tests.leaves_out) == (["npm test", NPM.test_members], [tmp_path / "packages/b"])


@pytest.mark.parametrize(
    ("scripts", "steps"),
    [
        (
            {"build": "tsc && own-bundler", "test": "npm run build && node run.js"},
            {"build": ["npm run build"], "test": ["node run.js"]},
        ),
        ({"build": "tsc", "test": "mocha", "posttest": "rimraf dist"}, {"build": ["npm run build"], "test": ["mocha"]}),
        (
            {"test": "jest && npm run test:format", "test:format": "mocha test/format.js"},
            {"test": ["jest", "mocha test/format.js"]},
        ),
    ],
)
def test_each_part_of_the_test_script_goes_to_its_own_step(tmp_path, scripts, steps):
    write(tmp_path, {"package.json": json.dumps({"scripts": scripts})})
    assert {step.kind: step.commands for step in steps_in(tmp_path, tmp_path, NPM)} == steps


@pytest.mark.parametrize(
    ("script", "command", "ci"),
    [
        ("react-scripts test", "npm test", "true"),
        ("craco test --env=jsdom", "npm test", "true"),
        ("jest --watchAll --verbose", "jest --verbose", None),
        ("jest --watchAll=false", "npm test", None),
        ("ng test", "ng test --watch=false", None),
        ("ng test --watch false", "npm test", None),
    ],
)
def test_a_runner_that_would_wait_for_changes_runs_once(tmp_path, script, command, ci):
    write(tmp_path, {"package.json": json.dumps({"scripts": {"test": script, "build": "react-scripts build"}})})
    build, tests = steps_in(tmp_path, tmp_path, NPM)
    assert (tests.command, tests.variables.get("CI")) == (command, ci)
    assert "CI" not in build.variables  # It would take warnings for errors.


def test_a_linter_is_only_a_tool_unless_the_code_imports_it(tmp_path):
    tools = dict.fromkeys(
        ["remark", "remark-cli", "eslint", "eslint-plugin-x", "@acme/eslint-config", "@types/eslint", "jest"], "1"
    )
    files = {"test/a.js": "import 'remark'; import 'eslint/rules'", "eslint.config.js": "import 'eslint-plugin-x'"}
    write(tmp_path, {"package.json": json.dumps({"devDependencies": tools}), **files})
    git(tmp_path, "init", "--quiet")
    assert linters_of(tmp_path) == {"remark-cli", "eslint-plugin-x", "@acme/eslint-config"}


def test_a_compiler_that_follows_the_tests_still_runs(tmp_path):
    write(tmp_path, {"package.json": json.dumps({"scripts": {"test": "ava && tsc -p test/types && rimraf dist"}})})
    assert [step.command for step in steps_in(tmp_path, tmp_path, NPM)] == ["tsc -p test/types", "ava"]


def test_a_compiler_in_a_script_called_check_is_a_type_check(tmp_path):
    write(tmp_path, {"package.json": json.dumps({"scripts": {"check": "eslint . && tsc -p .", "test": "jest"}})})
    assert [step.command for step in steps_in(tmp_path, tmp_path, NPM) if step.kind == "types"] == ["tsc -p ."]


@pytest.mark.parametrize(("has_other_tests", "new"), [(True, set()), (False, None)])
def test_fewer_passes_beside_a_known_failure_are_fine_only_if_the_tests_have_changed(has_other_tests, new):
    before, after = (Outcome([SuiteResult(".", "pytest", False, ["online"], passes)]) for passes in (3, 2))
    assert after.new_failures(before, has_other_tests=has_other_tests) == new


@pytest.mark.slow
@in_npm
def test_a_member_that_uses_the_link_and_has_no_tests_is_untested(scene):
    scene.add("lib")
    tested = {"scripts": {"test": "node --test"}}
    files = workspace("npm test --workspaces --if-present", a=tested, b={"dependencies": {"lib": "^1.0.0"}})
    scene.org.add("app", files | {"packages/a/a.test.js": "require('node:test')('fine', () => {})"})
    scene.open("lib", "app")
    scene.edit("lib", number=2)
    found = scene.judge("app")
    assert (found.verdict, "packages/b" in found.reason) == ("untested", True)


@pytest.mark.slow
def test_a_build_whose_program_is_missing_does_not_fail_as_before(scene):
    scene.org.add("app", {"a.c": ""})
    scene.open("app")
    scene.configure("app", build="a-compiler a.c", test="true")
    found = scene.judge("app")
    assert (found.verdict, "a-compiler is not installed" in found.reason) == ("untested", True)


@pytest.mark.slow
def test_an_upstream_is_built_with_its_own_command_and_variables(pair):
    pair.open()
    pair.configure("lib", build='echo "def total(): return $NUMBER" > lib/__init__.py', env={"NUMBER": "1"})
    pair.edit("lib", number=2)
    assert pair.judge("app").verdict == "pass"


@pytest.mark.slow
def test_a_source_archive_that_no_longer_builds_is_not_hidden_by_a_wheel_from_the_checkout(pair):
    pair.open()
    manifest = (pair.path("lib") / "pyproject.toml").read_text()
    pair.edit("lib", {"pyproject.toml": f'{manifest}[tool.flit.sdist]\nexclude = ["lib/*"]\n'})
    found = pair.judge("app")
    assert (found.verdict, "lib cannot be built" in found.reason) == ("untested", True)


@pytest.mark.slow
@in_npm
def test_what_a_tool_caches_among_the_packages_is_gone_for_the_next_experiment(scene):
    scene.kit.release("other")
    scene.add("app", needs={"other": "1.0.0"})
    scene.open()
    scene.configure("app", test="mkdir node_modules/.cache && npm test")
    assert scene.judge("app").verdict == "pass"
    scene.edit("app", {"more.js": ""})
    assert scene.judge("app").verdict == "pass"


@pytest.mark.slow
def test_the_last_test_keeps_to_pinned_requirements(scene):
    scene.kit.release("other")
    scene.kit.release("other", "1.5.0", number=9)
    scene.add("app", released=False, needs={"other": "1.0.0"}, tests={"total": 10})
    scene.push("app", {"requirements.txt": "other==1.5.0\n"})
    scene.open()
    base, head = (
        git(scene.path("app"), "rev-parse", "HEAD"),
        commit(scene.path("app"), {"requirements.txt": "other==1.0.0\n"}),
    )
    assert summary(last_test(scene.local, "app", head, base, [], {}, {})) == ("own_change", ["app"], False)


@pytest.mark.slow
@in_npm
def test_code_that_does_not_start_on_this_node_gets_another_that_it_allows(scene, machine):
    scene.add("app")
    needs_old = "if (!process.env.OLD_NODE) throw Error('removed in this Node')\n"
    ci = {".github/workflows/ci.yml": "jobs: {}\nmatrix:\n  node-version: [16.x, 18.x]\n"}
    scene.push("app", ci | {"index.js": needs_old + scene.kit.files("app")["index.js"]})
    for version in ("14.0.0", "18.1.0"):
        write(
            machine.root,
            {f".nvm/versions/node/v{version}/bin/node": f'#!/bin/sh\nOLD_NODE=1 exec {tools.node_tools()}/node "$@"\n'},
        )
        (machine.root / f".nvm/versions/node/v{version}/bin/node").chmod(0o755)
    scene.open()
    found = scene.judge("app")
    assert (found.verdict, "18.1.0 was used: its CI uses that version" in " ".join(found.notes)) == ("pass", True), (
        found
    )


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("scene", ["npm11"], indirect=True)
def test_an_upstream_is_built_without_what_one_of_its_tools_wants_from_an_unreachable_git_host(pair, tmp_path):
    write(
        tmp_path / "tool",
        {
            "package.json": json.dumps(
                {"name": "tool", "version": "1.0.0", "dependencies": {"suite": f"git+file://{tmp_path}/suite.git"}}
            )
        },
    )
    pair.kit.publish(tmp_path / "tool")
    pair.push("lib", with_scripts(pair, "lib", {"build": "true"}, devDependencies={"tool": "1"}) | {"src/a.ts": ""})
    pair.open()
    pair.edit("lib", {"index.js": "module.exports = () => 2\n"})
    assert pair.judge("app").verdict == "upstream_break"


@pytest.mark.slow
@in_npm
def test_a_monorepo_is_built_once_for_all_its_packages_and_experiments(scene, tmp_path):
    files = workspace("true", **{name: {"version": "1.0.0"} for name in "ab"})
    build = f"echo >> {tmp_path}/builds; cp source.js packages/a/index.js; cp source.js packages/b/index.js"
    root = json.loads(files["package.json"]) | {"scripts": {"build": build}}
    scene.org.add("mono", files | {"package.json": json.dumps(root), "source.js": "module.exports = () => 1\n"})
    scene.add("app", released=False, needs={"a": "1.0.0", "b": "1.0.0"}, tests={"total": 3})
    scene.open("mono", "app")
    assert (scene.judge("app").verdict, (tmp_path / "builds").read_text()) == ("pass", "\n")
    scene.edit("mono", {"source.js": "module.exports = () => 2\n"})
    assert scene.judge("app").verdict == "upstream_break"
    assert (tmp_path / "builds").read_text() == "\n\n", "neither a rerun nor the control builds it again"


@pytest.mark.slow
@in_npm
def test_a_makefile_that_installs_when_the_manifest_is_newer_keeps_the_link(scene):
    scene.add("lib")
    files = scene.kit.files("app", needs={"lib": "1.0.0"}, tests={"total": 2})
    manifest = json.loads(files["package.json"])
    makefile = f"test: node_modules\n\t{manifest['scripts']['test']}\nnode_modules: package.json\n\tnpm install\n"
    manifest["scripts"]["test"] = "make test"
    scene.org.add("app", files | {"package.json": json.dumps(manifest), "Makefile": makefile})
    scene.open("lib", "app")
    scene.edit("lib", number=2)
    assert scene.judge("app").verdict == "upstream_break"


def test_a_linter_is_no_type_check_whatever_its_script_is_called(tmp_path):
    scripts = {"test": "mocha", "test:types": "eslint src", "lint:types": "npm run test:types -- --fix"}
    write(tmp_path, {"package.json": json.dumps({"scripts": scripts})})
    assert [step.kind for step in steps_in(tmp_path, tmp_path, NPM)] == ["test"]


def test_a_copy_that_another_package_bundles_is_not_the_projects_to_link(tmp_path):
    manifests = {
        "": {"dependencies": {"tap": "1"}},
        "node_modules/tap": {"name": "tap", "dependencies": {"ui": "1"}, "bundleDependencies": ["ui"]},
        "node_modules/tap/node_modules/ui": {"name": "ui", "inBundle": True},
    }
    write(tmp_path, {f"./{place}/package.json": json.dumps(one) for place, one in manifests.items()})
    assert [use.name for use in installed_uses(tmp_path)] == ["tap"]
    assert needed_only_by({"packages": manifests}, ()) == {"ui"}
