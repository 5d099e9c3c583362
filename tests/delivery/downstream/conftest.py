import json

import pytest

from polyharness.config import load_config
from polyharness.forges import Forges
from polyharness.forges.model import Branches
from tests.support.ecosystems import ecosystem
from tests.support.forges import FakeGitHub, FakeGitLab, SimulatedClock
from tests.support.org import commit, git


@pytest.fixture
def kit(machine):
    with ecosystem(machine, "uv") as kit:
        yield kit


@pytest.fixture
def github(machine, tmp_path):
    with FakeGitHub(tmp_path / "github") as forge:
        forge.sign_in(machine)
        yield forge


@pytest.fixture
def gitlab(machine, tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as forge:
        forge.sign_in(machine)
        yield forge


def propose(home, world, files, title="Change it"):
    """A pull request on `lib`, whose clone is left on its branch."""
    git(world.clones / "lib", "checkout", "--quiet", "-B", "work")
    commit(world.clones / "lib", files)
    git(world.clones / "lib", "push", "--quiet", "origin", "work")
    remote = Forges(load_config(home), clock=SimulatedClock()).at(world.host).remote(f"{world.name}/lib")
    return remote.open_pull(Branches("work", "main"), title, "", draft=False)


def actions_job(world, pull, folder, *, source=None, name="pull_request", head=None):
    """The variables that Actions give a job."""
    repo = f"{world.name}/lib"
    event = {
        "repository": {"html_url": world.url("lib").removesuffix(".git"), "private": "lib" not in world.public},
        "pull_request": {
            "html_url": pull.url,
            "title": pull.title,
            "head": {"sha": head or pull.head_sha, "repo": {"full_name": source or repo}},
            "base": {"ref": "main", "repo": {"full_name": repo}},
        },
    }
    (folder / "event.json").write_text(json.dumps(event))
    return {
        "CI": "true",
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": str(folder / "event.json"),
        "GITHUB_SERVER_URL": world.server.url,
        "GITHUB_REPOSITORY": repo,
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
    }


def verdicts(result):
    return {one["repo"]: one["verdict"] for one in result["consumers"]}


def places(result, repo):
    lines = next(one["lines"] for one in result["consumers"] if one["repo"] == repo)
    return [(f"{line['file']}:{line['line']}", line["found_by"]) for line in lines]
