"""A diamond of npm packages lands on a real Gitea, through its branch protection and its package registry."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.ecosystems import ecosystem
from tests.support.org import git, write
from tests.support.outside_ci import OutsideCi

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

NEEDS = {"ui": [], "module-one": ["ui"], "module-two": ["ui"], "platform": ["module-one", "module-two"]}
PUBLISH = "npm publish"
SETTINGS = {"*": {"release": PUBLISH, "test": "node test.js"}}
# After a release, a merge and a push, each before the log has it.
KILLS = ("release_cut ui", "merged module-one", "pushed platform")


def install_and_test(name):
    """From the lockfile and the registry."""
    return ("npm ci && " if NEEDS[name] else "") + "node test.js"


@pytest.fixture
def packages(gitea, machine):
    with ecosystem(machine, "npm") as world:
        registry = f"{gitea.server.url}/api/packages/{gitea.name}/npm/"
        for environment in (machine.env, os.environ):
            environment["npm_config_registry"] = registry
        write(machine.root, {".npmrc": f"{registry.removeprefix('http:')}:_authToken={machine.env['GITEA_TOKEN']}\n"})
        yield world


def files(packages, name, version, number, total):
    tests = {"total": total} if total else {}
    return packages.files(name, version, number, dict.fromkeys(NEEDS[name], "1.0.0"), tests)


@pytest.fixture
def ci(gitea, machine, packages):
    """The session `work` has its pull requests open, verified and checked."""
    for name, total in zip(NEEDS, (1, 2, 2, None), strict=True):
        gitea.add(name, files(packages, name, "1.0.0", 1, total))
        if NEEDS[name]:
            packages.lock(gitea.clones / name)
            gitea.push(name, {}, "Lock")
        if name != "platform":
            subprocess.run(PUBLISH.split(), cwd=gitea.clones / name, check=True, capture_output=True)
        gitea.protect(name, checks=["test", "poly/gate"], squash_only=name == "module-two")
    machine.configure(repos=SETTINGS)
    repos = [word for name in NEEDS for word in ("--repo", gitea.url(name))]
    path = Path(machine.json("new", "work", *repos, "--no-launch", "--no-setup")["path"])
    write(path / "ui", files(packages, "ui", "2.0.0", 10, 10))
    for name in ("module-one", "module-two"):
        write(path / name, files(packages, name, "1.1.0", 1, 11))
    ci = OutsideCi(gitea, machine, {name: install_and_test(name) for name in NEEDS})
    machine.poly("verify", cwd=path)
    machine.poly("pr", "--yes", cwd=path)
    ci.check_pull_requests()
    return ci


@pytest.mark.exhaustive
def test_a_diamond_lands_wave_by_wave_though_it_is_killed_in_each(ci):
    for step in KILLS:
        assert ci.land(step) is None
    assert_landed(ci, ci.land("never"))


@pytest.mark.exhaustive
def test_killed_at_each_step_in_turn_it_ends_in_the_same_state(ci, tmp_path):
    steps = tmp_path / "steps"
    steps.touch()
    while (landed := ci.land(f"@{steps}")) is None:
        pass
    assert_landed(ci, landed)
    merging = {f"{kind} {name}" for kind in ("merge_started", "merged") for name in NEEDS}
    releasing = {f"{kind} {name}" for kind in ("release_started", "release_cut", "released") for name in [*NEEDS][:3]}
    moving = {f"{kind} {name}" for kind in ("push_started", "pushed", "pull_request_set") for name in [*NEEDS][1:]}
    assert {*merging, *releasing, *moving, "pull_request_started platform"} <= set(steps.read_text().splitlines())


@pytest.fixture
def coworker(ci, gitea, machine, new_machine, tmp_path):
    """Has the session as it was before any landing, and shares no store."""
    coworker = new_machine("coworker")
    coworker.env |= {name: value for name, value in machine.env.items() if name not in coworker.env}
    for program in machine.bin.iterdir():
        coworker.install(program)
    gitea.sign_in(coworker)
    coworker.configure(repos=SETTINGS)
    shutil.copy(machine.root / ".npmrc", coworker.root)
    machine.poly("share", "--file", tmp_path / "work.poly", "-s", "work")
    coworker.poly("resume", tmp_path / "work.poly", "--trust", "--no-launch", "--no-setup")
    return coworker


@pytest.mark.exhaustive
def test_two_people_land_at_once(ci, machine, coworker):
    with ThreadPoolExecutor() as pool:
        for landed in list(pool.map(ci.land, ["never", "never"], [machine, coworker])):
            assert [one["state"] for one in landed["repos"]] == ["merged"] * 4
    assert_landed(ci, landed)


@pytest.mark.exhaustive
def test_a_coworker_who_knows_nothing_of_a_killed_landing_finishes_it(ci, coworker):
    assert ci.land("merged module-one") is None
    assert ci.land("pull_request_started platform", coworker) is None
    landed = ci.land("never")
    assert_landed(ci, landed)
    assert ci.land("never", coworker)["repos"][3]["merge_sha"] == landed["repos"][3]["merge_sha"]


def assert_landed(ci, landed):
    gitea = ci.gitea
    assert [[name.partition("/")[2] for name in wave] for wave in landed["waves"]] == [
        ["ui"],
        ["module-one", "module-two"],
        ["platform"],
    ]
    pulls = [gitea.api("GET", name, "/pulls?state=all") for name in NEEDS]
    assert [[pull["merge_commit_sha"] for pull in own] for own in pulls] == [[r["merge_sha"]] for r in landed["repos"]]
    for name, [pull] in zip(NEEDS, pulls, strict=True):
        clone, start = gitea.clones / name, git(gitea.clones / name, "rev-parse", "HEAD")
        git(clone, "pull", "--quiet", "origin", "main")
        assert git(clone, "rev-list", "--first-parent", f"{start}..").split() == [pull["merge_commit_sha"]]
        assert len(git(clone, "rev-parse", "HEAD^@").split()) == (1 if name == "module-two" else 2)
        assert ci.passes(name, "main")
    locked = json.loads((gitea.clones / "platform/package-lock.json").read_text())["packages"]
    versions = {name.removeprefix("node_modules/"): entry["version"] for name, entry in locked.items() if name}
    assert versions == {"ui": "2.0.0", "module-one": "1.1.0", "module-two": "1.1.0"}
    assert len(gitea.server.api("GET", f"/packages/{gitea.name}")) == 6
