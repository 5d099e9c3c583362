import pytest

from polyharness.config import load_config
from polyharness.forges import Forges
from polyharness.forges.model import Branches
from tests.support.forges import FakeGitHub, FakeGitLab, SimulatedClock
from tests.support.forges.github_spec import github_spec
from tests.support.org import commit, git

BRANCHES = Branches("poly/work", "main")


@pytest.fixture
def github(machine, tmp_path):
    with FakeGitHub(tmp_path / "github", github_spec()) as forge:
        forge.sign_in(machine)
        yield forge


@pytest.fixture
def gitlab(machine, tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as forge:
        forge.sign_in(machine)
        yield forge


def connect(home, world):
    return Forges(load_config(home), clock=SimulatedClock()).at(world.host)


def push_work(world, text="one", url="origin"):
    """A new commit on the work branch of `ui`."""
    sha = commit(world.clones / "ui", {"work.txt": text})
    git(world.clones / "ui", "push", "--quiet", url, f"HEAD:refs/heads/{BRANCHES.head}")
    return sha


def opened(home, world, *, draft=False):
    """The remote `ui`, and a pull request on it."""
    world.add("ui")
    push_work(world)
    remote = connect(home, world).remote(f"{world.name}/ui")
    return remote, remote.open_pull(BRANCHES, "Add work", "The body", draft=draft)


def states(remote, pull):
    return {check.name: check.state for check in remote.checks(pull)}
