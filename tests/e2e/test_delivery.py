import json

import pytest

from polyharness.delivery.pull_links import depends_on
from tests.support.delivery import Change
from tests.support.ecosystems import ecosystem
from tests.support.gitea import ADMIN, PASSWORD
from tests.support.gitea_runner import Runner, workflow
from tests.support.org import git, write

pytestmark = pytest.mark.slow


def by_repo(answer):
    return {row["repo"].partition("/")[2]: row for row in answer["repos"]}


def states(answer):
    return {name: row["state"] for name, row in by_repo(answer).items()}


def test_a_change_across_three_repos_goes_from_edits_to_green_on_gitea(machine, new_machine, gitea):
    with ecosystem(machine, "uv") as python:
        consumer = {"needs": {"ui": "1.0.0"}, "tests": {"total": 2}}
        plain_ci, linking_ci = workflow("uv run -U python -m unittest"), workflow("poly ci test")
        ignore = {".gitignore": "__pycache__\n.venv\nuv.lock\n"}
        gitea.add("ui", python.files("ui", tests={"total": 1}) | plain_ci | ignore)
        gitea.add("app", python.files("app", **consumer) | plain_ci | ignore)
        gitea.add("shop", python.files("shop", **consumer) | linking_ci | ignore)
        python.release("ui")
        protection = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["poly/gate"]}
        gitea.api("POST", "ui", "/branch_protections", protection | {"block_admin_merge_override": True})
        # It has a token and the registry, but no config and no git credentials.
        builder = new_machine("builder")
        builder.env |= {name: value for name, value in machine.env.items() if name not in builder.env}
        builder.warm_the_shell()
        builder.install(machine.bin / "uv")
        runner = Runner(gitea, builder)

        repos = [f"--repo={gitea.url(name)}" for name in ("app", "shop", "ui")]
        opened = machine.json("new", *repos, "--intent", "Count twice", "--no-launch", "--no-setup")
        here = {"cwd": opened["path"]}
        write(f"{opened['path']}/ui", python.files("ui", "1.1.0", number=2, tests={"total": 2}))
        for name in ("app", "shop"):
            write(f"{opened['path']}/{name}", python.files(name, **consumer | {"tests": {"total": 3}}))
        machine.poly("plan", "--breaking", "ui", **here)

        refusal = machine.poly("pr", code=2, **here).stderr
        assert ("ui/__init__.py" in refusal, "--yes" in refusal) == (True, True)
        ui_url = by_repo(machine.json("pr", "--yes", **here))["ui"]["pr"]["url"]
        shop = gitea.api("GET", "shop", "/pulls/1")
        assert (shop["title"], shop["draft"], depends_on(shop["body"])) == ("WIP: Count twice", True, [ui_url])

        runner.run_jobs(3)
        red = machine.json("ci", code=1, **here)
        assert [row["checks"][0]["state"] for row in red["repos"]] == ["passed", "failed", "passed"]
        assert "AssertionError: 2 != 3" in by_repo(red)["app"]["checks"][0]["log"]

        machine.poly("verify", **here)
        waiting = machine.json("pr", "--ready", "--reviewer", gitea.reviewer, **here)
        assert states(waiting) == {"ui": "passed", "app": "waiting_on_upstream", "shop": "passed"}
        merge = f"/repos/{gitea.name}/ui/pulls/1/merge"
        assert "status check" in gitea.server.client.post(merge, json={"Do": "merge"}, auth=(ADMIN, PASSWORD)).text
        gates = [row["gate"]["state"] for row in machine.json("ci", "--post", code=8, **here)["repos"]]
        assert gates == ["passed", "pending", "pending"]
        gitea.merge("ui", 1)
        python.release("ui", "1.1.0", number=2)

        write(f"{opened['path']}/app", python.files("app", needs={"ui": "1.1.0"}, tests={"total": 3}))
        machine.poly("pr", "--message", "Require the new ui", **here)
        watcher = machine.start("ci", "--watch", "--post", "--json", **here)
        runner.run_jobs(1)
        green = json.loads(watcher.communicate()[0])
        assert (watcher.returncode, set(states(green).values())) == (0, {"passed"})
        assert gitea.api("GET", "app", f"/commits/{by_repo(green)['app']['head_sha']}/status")["state"] == "success"
        assert len(gitea.api("GET", "app", "/pulls?state=all")) == 1


@pytest.mark.exhaustive
def test_an_outsider_with_only_a_token_proposes_from_a_fork_on_gitea(machine, new_machine, gitea):
    gitea.public.add("ui")
    gitea.add("ui")
    outsider = new_machine("outsider")
    login = gitea.sign_in(outsider, member=False)
    (outsider.root / ".git-credentials").unlink()
    here = {"cwd": outsider.json("new", "--repo", gitea.url("ui"), "--no-launch", "--no-setup")["path"] + "/ui"}
    write(here["cwd"], {"work.txt": "edited"})
    assert f"forked as {login}/ui, pushed, opened" in outsider.poly("pr", "--yes", **here).stdout
    pull = gitea.api("GET", "ui", "/pulls/1")
    assert (pull["head"]["repo"]["full_name"], pull["head"]["sha"]) == (
        f"{login}/ui",
        git(here["cwd"], "rev-parse", "HEAD"),
    )

    gitea.push("ui", {"work.txt": "theirs"})
    assert "conflicts with main" in outsider.poly("ci", code=1, **here).stdout


@pytest.mark.parametrize("moment", ["push", "POST", "PATCH"])
def test_a_killed_run_is_finished_by_the_next(machine, forge, moment):
    change = Change(machine, forge, ui=[], app=["ui"])
    change.edit("ui", "app")
    hook = forge.repo("ui").folder / "hooks/post-receive"
    pid_file = machine.root / "pid"
    if moment == "push":
        hook.write_text(f"#!/bin/sh\nkill -9 $(cat {pid_file})")
        hook.chmod(0o755)
    process = machine.start("pr", "--yes", cwd=change.local.workspace)
    pid_file.write_text(str(process.pid))
    forge.intercept = lambda request: request.method == moment and process.kill()
    process.communicate()
    assert process.returncode == -9

    hook.unlink(missing_ok=True)
    forge.intercept = lambda request: None
    url = change.pr().repos[0].pr.url
    assert [len(forge.repo(name).pulls) for name in ("ui", "app")] == [1, 1]
    assert depends_on(forge.pull("app").body) == [url]
    assert "/app/pull/1" in forge.pull("ui").body
    assert git(change.path("ui"), "rev-list", "--count", "HEAD") == "2"
