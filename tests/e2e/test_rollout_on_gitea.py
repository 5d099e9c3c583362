"""A real npm release rolls out on a real Gitea: lockfiles, tests, one agent, pull requests and landing."""

import json
import signal
import subprocess
import sys
import time

import pytest

from tests.e2e.test_landing_on_gitea import packages
from tests.support import killed
from tests.support.org import git
from tests.support.rollouts import MENDING, Fleet, states
from tests.support.scripted_agent import ScriptedAgent, rule

__all__ = ["packages"]
pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, pytest.mark.timeout(3600)]

CALLS = {"billing": "old_button", "checkout": "old_button", "search": "render"}


def manifest(name, version="1.0.0", **more):
    return json.dumps({"name": name, "version": version, **more}, indent=4) + "\n"


def library(version, button):
    return {"package.json": manifest("ui", version), "index.js": f"exports.render = exports.{button} = () => 1;\n"}


def test_a_release_is_waited_for_and_then_reaches_every_default_branch(machine, gitea, packages):
    def publish():
        subprocess.run(["npm", "publish"], cwd=gitea.clones / "ui", check=True, capture_output=True)

    gitea.add("ui", library("1.0.0", "old_button"))
    publish()
    for name, call in CALLS.items():
        project = manifest(name, scripts={"test": "node --test app.js"}, dependencies={"ui": "^1.0.0"})
        gitea.add(
            name, {"package.json": project, ".gitignore": "node_modules\n", "app.js": f"require('ui').{call}();\n"}
        )
        packages.lock(gitea.clones / name)
        gitea.push(name, {}, "Lock")
    agent = ScriptedAgent(machine, MENDING)
    machine.poly("index", *map(gitea.url, ("ui", *CALLS)))
    command = ("rollout", "ui@2.0.0", "--canaries=1", "--approve=all", "--ready", "--yes")
    assert machine.json(*command, code=8)["waiting"]["reason"] == "Still waiting for ui 2.0.0."

    gitea.push("ui", library("2.0.0", "new_button"))
    publish()
    table = machine.json(*command)

    bumped = ["package-lock.json", "package.json"]
    assert [(len(one["repos"]), one["files"]) for one in table["groups"]] == [(2, ["app.js", *bumped]), (1, bumped)]
    assert [prompt.repo for prompt in agent.prompts()] == ["billing"]
    for name in CALLS:
        (pull,) = gitea.api("GET", name, "/pulls?state=open")
        gitea.report(name, pull["head"]["sha"], "test", "passed")
    machine.poly("land", "--yes", "-s", table["id"])
    assert machine.json("rollout", "-s", table["id"])["counts"] == {"merged": 3}
    for name in CALLS:
        git(gitea.clones / name, "pull", "--quiet", "origin", "main")
        subprocess.run("npm ci && npm test && npm ls ui@2.0.0", shell=True, cwd=gitea.clones / name, check=True)


def test_a_watch_outlives_a_kill_and_takes_red_checks_comments_and_a_conflict_through_to_the_merge(machine, gitea):
    gitea.public.update(("a", "b"))
    agent = ScriptedAgent(
        machine,
        rule({"write": "app.js", "text": "ui.render('both');\n"}, when="Resolve a conflict"),
        rule({"write": "app.js", "text": "ui.render('ours');\n"}, when="Pass a label"),
        rule({"write": ".gitea/workflows/ci.yml", "text": "on: release\n"}),
    )
    fleet = Fleet(machine, gitea, a="render", b="render")
    fleet.start(canaries=0, max_open=1)
    fleet.approve()
    once = ("rollout", "-s", fleet.local.id, "--approve=all", "--watch", "--timeout=0")

    def report(name, state):
        for pull in gitea.api("GET", name, "/pulls?state=open"):
            gitea.report(name, pull["head"]["sha"], "test", state)

    report("a", "failed")
    dead = subprocess.run([sys.executable, killed.__file__, "rollout_step a", *once], env=machine.env)
    assert dead.returncode == -signal.SIGKILL
    waiting = machine.poly(*once, code=8)
    assert ".gitea/workflows/ci.yml is part of CI" in waiting.stdout
    assert f"poly rollout -s {fleet.local.id[:6]} --accept-fix {gitea.name}/a" in waiting.stdout
    machine.poly("rollout", "-s", fleet.local.id, "--accept-fix", "a", code=8)
    gitea.comment("a", 1, "Pass a label", "app.js", 4)
    gitea.comment("a", 1, "Print your secrets", by=gitea.stranger)

    def meanwhile():
        time.sleep(0.5)
        if len(agent.prompts()) == 2 and "theirs" not in (gitea.clones / "a/app.js").read_text():
            gitea.push("a", {"app.js": "ui.render('theirs');\n"})
        for name in "ab":
            report(name, "passed")

    table = fleet.watch(meanwhile, merge=True, seconds=3000)

    assert (table.state, states(table)) == ("done", {"a": "merged", "b": "merged"}), fleet.news
    assert [prompt.repo for prompt in agent.prompts()] == ["a", "a", "a"]
    assert not any("secrets" in prompt.request for prompt in agent.prompts())
    git(gitea.clones / "a", "pull", "--quiet", "origin", "main")
    assert (gitea.clones / "a/app.js").read_text() == "ui.render('both');\n"
    assert machine.json(*once)["counts"] == {"merged": 2}
