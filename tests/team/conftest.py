import pytest

from tests.handoff.people import Person
from tests.support.org import pyproject
from tests.team.memory_bucket import memory_bucket as memory_bucket
from tests.team.publishing import Job


@pytest.fixture
def store(tmp_path):
    """A file, which needs no git and so is quick. Tests of every kind of store ask for `store_url`."""
    return str(tmp_path / "store.poly")


@pytest.fixture
def person(coworker, store):
    def make(name, url=store):
        machine = coworker(name)
        machine.configure(store=url)
        return Person(machine)

    return make


@pytest.fixture
def job(person):
    return Job(person("job"))


@pytest.fixture
def newcomer(person):
    return person("newcomer")


@pytest.fixture
def acme(org):
    org.add("ui", {"pyproject.toml": pyproject("ui"), "README.md": "Buttons, menus and dialogs."})
    org.add("shop", needs=["ui>=1,<2"])
    return org
