"""Ways in which tests pass on the release while a broken upstream seems linked. None may read as `pass`."""

import json

import pytest

from tests.verify.scenes import summary

pytestmark = pytest.mark.slow

BROKEN = ("upstream_break", ["lib"], False)


def assert_passed_unproven(found):
    """The test command did pass, which is the trap."""
    assert (found.verdict, found.experiments[0].failures) == ("untested", []), found
    assert "link to lib could not be confirmed" in found.reason
    assert '[repos."app"]' in found.hint


def test_tox_runs_in_an_environment_of_its_own(pair):
    tox = "[testenv]\nskip_install = true\ndeps = lib\npass_env = PIP_*\ncommands = python -m unittest\n"
    pair.push("app", {"tox.ini": tox, ".gitignore": ".tox\n"})
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="uv pip install --quiet tox && tox -e py")

    found = pair.judge("app")

    assert "congratulations" in found.experiments[0].log.read_text()
    assert_passed_unproven(found)


def test_uv_run_does_not_put_the_release_back(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="uv run --locked python -m unittest")
    assert summary(pair.judge("app")) == BROKEN


def test_uv_sync_puts_the_release_back_and_is_caught(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="uv sync --frozen && uv run python -m unittest")
    assert_passed_unproven(pair.judge("app"))

    pair.configure("app", test="PYTHONPATH=. python -m unittest")
    assert summary(pair.judge("app")) == BROKEN


def test_a_vendored_copy_that_hides_the_link_is_caught(pair):
    pair.push("app", {"lib.py": "def total():\n    return 1\n"})
    pair.open()
    pair.edit("lib", number=2)
    assert_passed_unproven(pair.judge("app"))


@pytest.fixture
def nested(scene):
    """`app` tests only what it gets through the released `mid`, whose range admits the new `lib`."""
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", number=100, needs={"mid": "1.0.0", "lib": "1.0.0"}, tests={"total": 111})
    only_mid = scene.kit.files("app", number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.push("app", {name: text for name, text in only_mid.items() if name in ("index.js", "src/lib.rs")})
    scene.open()
    scene.edit("lib", number=2, version="1.1.0")
    return scene


@pytest.mark.parametrize("scene", ["npm", "pnpm", "yarn"], indirect=True)
def test_nested_npm_copies_are_linked_too(nested):
    assert nested.judge("app").verdict == "upstream_break"


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_a_link_command_that_misses_a_nested_npm_copy_is_caught(nested):
    nesting = "mkdir -p node_modules/mid/node_modules && cp -r node_modules/lib node_modules/mid/node_modules"
    nested.configure("app", link=f'{nesting} && cp "$POLY_UPSTREAM/index.js" node_modules/lib')
    found = nested.judge("app")
    assert_passed_unproven(found)
    assert "node_modules/mid/node_modules/lib is not the upstream's code" in found.reason


@pytest.mark.parametrize("scene", ["cargo"], indirect=True)
@pytest.mark.parametrize(("version", "verdict"), [("1.1.0", "upstream_break"), ("2.0.0-dev", "needs_adapting")])
def test_cargo_does_not_get_to_ignore_the_link_for_its_lockfile_or_range(pair, version, verdict):
    pair.open()
    pair.edit("lib", number=2, version=version)
    pair.configure("app", test="cargo test --locked")
    assert pair.judge("app").verdict == verdict


@pytest.mark.parametrize("scene", ["cargo"], indirect=True)
def test_a_released_crate_that_keeps_the_old_version_is_caught(nested):
    nested.edit("lib", number=2, version="3.0.0")
    assert_passed_unproven(nested.judge("app"))


@pytest.mark.parametrize("scene", ["go"], indirect=True)
def test_a_go_module_that_moved_to_v2_is_not_taken_for_linked(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.edit("lib", {"go.mod": "module go.example/lib/v2\n\ngo 1.21\n"})

    found = pair.judge("app")
    assert found.verdict == "untested"
    assert "go.example/lib, which lib no longer produces. It now produces go.example/lib/v2" in found.reason

    moved = pair.kit.files("app", **pair.specs["app"] | {"needs": {"lib": "2.0.0"}})
    pair.edit("app", {name: text.replace("go.example/lib", "go.example/lib/v2") for name, text in moved.items()})
    assert summary(pair.judge("app")) == ("needs_adapting", ["app"], None)


@pytest.mark.parametrize("scene", ["npm"], indirect=True)
def test_a_compiled_package_in_a_monorepo_is_built_afresh_for_each_experiment(scene):
    lib = scene.kit.files("lib")
    manifest = json.loads(lib["package.json"]) | {"scripts": {"build": "cp source.js index.js"}}
    root = {"package.json": '{"private": true, "workspaces": ["packages/*"]}', ".gitignore": "index.js\n"}
    member = {"packages/lib/package.json": json.dumps(manifest), "packages/lib/source.js": lib["index.js"]}
    scene.org.add("mono", root | member)
    scene.add("app", released=False, number=100, needs={"lib": "1.0.0"}, tests={"total": 101})
    scene.open("mono", "app")
    scene.edit("mono", {"packages/lib/source.js": "module.exports = () => 2\n"})
    assert summary(scene.judge("app")) == ("upstream_break", ["mono"], False)
