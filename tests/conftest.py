import os
import signal
import tempfile
from unittest import mock

import pytest
from hypothesis import settings

from tests.support.machine import Machine, link_system_programs
from tests.support.org import Org

pytest_plugins = [
    f"tests.support.{name}" for name in ("forges", "gitea", "real_agents", "seaweed", "small_bucket", "stores")
]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


def pytest_configure():
    """Signals that `nohup` or `&` ignore must still reach the commands under test. A handler is not inherited."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def system_programs(tmp_path_factory):
    return link_system_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def new_machine(tmp_path_factory, system_programs):
    """Makes machines, each for one person. Whatever they leave running ends with the test."""
    machines = []

    def make(person):
        machines.append(Machine(tmp_path_factory.mktemp(person), system_programs, person))
        return machines[-1]

    yield make
    for machine in machines:
        machine.switch_off()


@pytest.fixture(autouse=True)
def machine(new_machine):
    """The machine that every test runs on. Code called in process sees its environment and no other."""
    machine = new_machine("dev")
    with mock.patch.dict(os.environ, machine.env, clear=True), mock.patch.object(tempfile, "tempdir", str(machine.tmp)):
        yield machine


@pytest.fixture
def home(machine):
    return machine.home


@pytest.fixture
def org(tmp_path):
    return Org(tmp_path / "org")
