import pytest

from polyharness.indexing.api import index
from polyharness.session.events import Author
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.local import new_id
from tests.support.org import pyproject
from tests.support.sessions import open_session

BUTTON = "def button(label, primary=False):\n    return label\n"


@pytest.fixture(autouse=True)
def in_no_repo(tmp_path, monkeypatch):
    """The app offers the repo that it is started in."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repos(org):
    """`web` depends on `ui`."""
    web = org.add("web", {"pyproject.toml": pyproject("web", needs=["ui>=1"]), "page.py": "button('Pay')\n"})
    return [web, org.add("ui", {"pyproject.toml": pyproject("ui"), "button.py": BUTTON})]


@pytest.fixture
def local(machine, repos):
    return open_session(machine, *repos)


@pytest.fixture
def indexed(home, org, repos):
    org.add("shop", needs=["web", "requests>=2"])
    index(home, [str(org.remotes)])


def record_turn(local, repo, prompt, trace=lambda turn: (), **ending):
    """A turn as a supervisor would have logged it. `trace` makes its events from its id."""
    turn, agent = new_id(), Author(person="dev", agent="script", repo=repo)
    local.record(TurnStarted(turn=turn, repo=repo, agent="script", prompt=prompt))
    local.record(*trace(turn), TurnEnded(turn=turn, repo=repo, agent="script", status="done", **ending), author=agent)
    return turn
