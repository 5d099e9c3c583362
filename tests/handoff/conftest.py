import pytest

from tests.handoff.people import Person
from tests.support.stores import ALL_AGREED


@pytest.fixture
def store(tmp_path):
    return str(tmp_path / "store.git")


@pytest.fixture
def alice(new_machine, org, store):
    """She has the team's store in her config, and a session over `ui`."""
    machine = new_machine("alice")
    machine.configure(store=store, repos=ALL_AGREED)
    person = Person(machine)
    person.start(org.add("ui", {"button.py": "colour = 'red'\n", "README.md": "ui\n"}))
    return person


@pytest.fixture
def bob(new_machine):
    """He has no config at all."""
    return Person(new_machine("bob"))
