"""Every verdict, from real installs and real test runs."""

import pytest

from tests.verify.scenes import summary

pytestmark = pytest.mark.slow

in_python_and_npm = pytest.mark.parametrize("scene", ["uv", "npm"], indirect=True)


@pytest.mark.parametrize("scene", ["uv", "npm", "go", "cargo"], indirect=True)
def test_an_upstream_is_blamed_only_when_its_change_breaks_the_consumer(pair):
    pair.open()
    pair.edit("lib", {"README.md": "Harmless\n"})
    harmless = pair.judge("app")
    assert summary(harmless) == ("pass", [], False), harmless
    assert [[proof.proven for proof in one.link_proof] for one in harmless.experiments] == [[True]]

    pair.edit("lib", number=2)
    broken = pair.judge("app")
    assert summary(broken) == ("upstream_break", ["lib"], False), broken
    assert broken.new_failures == [pair.kit.test_id("app", "total")]
    assert [(one.states, one.passed) for one in broken.experiments if one.name != "rerun"] == [
        ({"app": "head", "lib": "head"}, False),
        ({"app": "base", "lib": "base"}, True),
    ]


@in_python_and_npm
def test_a_break_that_is_announced_is_the_consumers_to_adapt_to(pair):
    pair.open()
    pair.edit("lib", number=2, version="2.0.0")
    found = pair.judge("app")
    assert summary(found) == ("needs_adapting", ["app"], False)
    installs = {one.log.parent for one in found.experiments}
    assert len(installs) == (1 if (pair.path("app") / "package.json").exists() else 2)

    pair.edit("app", tests={"total": 102})
    assert summary(pair.judge("app")) == ("pass", [], True)


@in_python_and_npm
def test_an_adapted_consumer_does_not_hide_a_break_that_nobody_announced(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.edit("app", tests={"total": 102})
    assert summary(pair.judge("app")) == ("pass", ["lib"], True)

    pair.declare_breaking("lib")
    assert summary(pair.judge("app")) == ("pass", [], True)


@in_python_and_npm
def test_a_repo_answers_for_its_own_change(pair):
    pair.open()
    pair.edit("lib", {"README.md": "Harmless\n"})
    pair.edit("app", number=200)
    assert summary(pair.judge("app")) == ("own_change", ["app"], False)


@in_python_and_npm
def test_unreleased_commits_from_before_the_session_are_drift(pair):
    pair.push("lib", number=2)
    pair.open()
    pair.edit("lib", {"README.md": "Harmless\n"})
    found = pair.judge("app")
    assert (*summary(found), found.new_failures) == ("upstream_drift", [], False, [])


@in_python_and_npm
def test_an_old_failure_is_nobodys_and_does_not_hide_a_new_one(pair):
    pair.push("app", tests={"total": 101, "old": 0})
    pair.open()
    assert summary(pair.judge("app")) == ("already_broken", [], False)

    pair.edit("lib", number=2)
    found = pair.judge("app")
    assert (found.verdict, found.new_failures) == ("upstream_break", [pair.kit.test_id("app", "total")])


@in_python_and_npm
def test_runs_that_say_too_little_blame_nobody(pair, tmp_path):
    pair.open()
    pair.edit("lib", number=2)
    tests = {"pypi": "python -m unittest", "npm": "node test.js"}[pair.kit.name]

    pair.configure("app", test=f"{tests} >/dev/null 2>&1; exit 1")
    assert summary(pair.judge("app")) == ("inconclusive", [], False)

    pair.configure("app", test=f"{tests} >/dev/null 2>&1; rmdir {tmp_path}/coin || ! mkdir {tmp_path}/coin")
    assert summary(pair.judge("app")) == ("flaky", [], False)

    pair.configure("app", test="a-runner-that-is-not-installed")
    untested = pair.judge("app")
    assert summary(untested) == ("untested", [], False)
    assert 'test = "COMMAND"` under `[repos."app"]' in untested.hint


def test_with_no_test_ids_every_failure_is_new_when_the_control_passes(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="python -c 'import app; assert app.total() == 101'")
    assert summary(pair.judge("app")) == ("upstream_break", ["lib"], False)


def test_a_runner_that_stops_at_an_old_failure_cannot_clear_the_change(pair):
    pair.push("app", tests={"total": 101, "a_old": 0})
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="python -m unittest --failfast")
    assert pair.judge("app").verdict == "inconclusive"


def test_a_repo_with_nothing_to_link_is_simply_tested(scene):
    scene.add("lib", tests={"total": 1})
    scene.open()
    assert summary(scene.judge("lib")) == ("pass", [], False)

    scene.edit("lib", number=2)
    assert summary(scene.judge("lib")) == ("own_change", ["lib"], False)


def test_a_repos_first_tests_are_its_own_change(scene):
    scene.add("lib")
    scene.push("lib", {"tests/test_total.py": None})
    scene.open()
    assert scene.judge("lib").verdict == "untested"

    scene.edit("lib", tests={"total": 5})
    assert summary(scene.judge("lib")) == ("own_change", ["lib"], False)


@pytest.fixture
def diamond(scene):
    scene.add("lib")
    scene.add("left", number=10, needs={"lib": "1.0.0"}, tests={"total": 11})
    scene.add("right", number=20, needs={"lib": "1.0.0"})
    scene.add("app", number=100, needs={"left": "1.0.0", "right": "1.0.0"}, tests={"total": 132})
    scene.open()
    return scene


@pytest.mark.parametrize("scene", ["uv", "npm", "go", "cargo"], indirect=True)
def test_of_several_changed_upstreams_the_guilty_one_is_found(diamond):
    for name in ("lib", "left", "right"):
        diamond.edit(name, {"README.md": "Harmless\n"})
    diamond.edit("right", number=21)
    assert summary(diamond.judge("app")) == ("upstream_break", ["right"], False)


def test_a_break_is_traced_through_the_repos_between(diamond):
    diamond.edit("left", {"README.md": "Harmless\n"})
    diamond.edit("lib", number=2)
    found = diamond.verify()
    assert {name: (one.verdict, one.owners) for name, one in found.items()} == {
        "lib": ("pass", []),
        "left": ("upstream_break", ["lib"]),
        "right": ("pass", []),
        "app": ("upstream_break", ["lib"]),
    }


def test_a_repo_between_that_has_adapted_is_not_blamed_for_needing_the_new_upstream(diamond):
    diamond.edit("lib", number=2, version="2.0.0")
    diamond.edit("left", number=9, needs={"lib": "2.0.0"})
    found = diamond.judge("app")
    assert (found.verdict, found.causes) == ("needs_adapting", ["lib"])


@in_python_and_npm
def test_an_upstream_that_only_a_release_brings_in_is_linked_too(scene):
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", released=False, number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open()
    scene.edit("lib", number=2)
    assert summary(scene.judge("app")) == ("upstream_break", ["lib"], False)
