"""Landing and rolling out through the installed command, where the consumer's own tool stands in the way."""

from pathlib import Path

import pytest

from tests.support.ecosystems import ecosystem
from tests.support.org import git, write

pytestmark = [pytest.mark.slow, pytest.mark.contract]


@pytest.fixture
def world(machine, org):
    """`app` uses `ui`, which uses `core`. All of them install with pnpm."""
    with ecosystem(machine, "pnpm") as world:
        world.add_repo(org, "core")
        world.add_repo(org, "ui", needs={"core": "1.0.0"})
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        machine.poly("index", *map(org.url, ("core", "ui", "app")))
        yield world


def reasons(machine, *options, code=1):
    landing = machine.json("land", "-s", "bump", "--yes", "--timeout", "0", *options, code=code)
    return {one["repo"]: f"{one['reason']} {one['next_step']}" for one in landing["repos"] if one["reason"]}


def test_what_would_refuse_a_release_is_found_before_anything_merges(world, machine, org):
    def publish(**changes):
        for name, files in changes.items():
            write(checkouts[name], files)
        machine.poly("verify", "-s", "bump")
        machine.poly("pr", "-s", "bump", "--yes")

    opened = machine.json("new", "bump", "-r", "core", "-r", "ui", "-r", "app", "--no-setup")
    checkouts = {repo["name"]: Path(repo["path"]) for repo in opened["repos"]}
    before = git(org.url("core"), "rev-parse", "main")
    ui = {"version": "1.1.0", "needs": {"core": "1.0.0"}}
    exempt = "minimumReleaseAgeExclude: [{}]\n".format
    publish(
        core=world.files("core", "1.1.0"),
        ui=world.files("ui", **ui) | {"pnpm-workspace.yaml": exempt("core")},
        app={"pnpm-workspace.yaml": exempt("ui")},
    )

    [(repo, reason)] = reasons(machine).items()
    assert repo == "app"
    assert "pnpm refuses a new release of core, because minimumReleaseAge is 1 day" in reason
    assert 'add "core" to `minimumReleaseAgeExclude`' in reason

    publish(app={"pnpm-workspace.yaml": exempt("ui, core")})
    world.answer_only(403)
    assert "403" in reasons(machine)["app"]
    assert git(org.url("core"), "rev-parse", "main") == before

    world.answer_only(None)
    world.publish_from_now_on()
    assert "still waiting for core 1.1.0" in reasons(machine, code=8)["core"]
    world.release("core", "1.1.0")
    assert "still waiting for ui 1.1.0" in reasons(machine, code=8)["ui"]
    world.release("ui", "1.1.0", needs={"core": "1.1.0"})
    assert reasons(machine, code=0) == {}
    assert "core@1.1.0" in git(org.url("app"), "show", "main:pnpm-lock.yaml")
    assert git(org.url("app"), "show", "main:pnpm-workspace.yaml") == exempt("ui, core").strip()


def test_a_rollout_names_the_limit_and_changes_nothing(world, machine):
    world.publish_from_now_on()
    world.release("ui", "2.0.0", needs={"core": "1.0.0"})
    done = machine.poly("rollout", "ui@2.0.0", "--yes", code=1)
    assert "minimumReleaseAgeExclude" in done.stdout + done.stderr
