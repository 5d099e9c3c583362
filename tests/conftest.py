import gc
import os
import signal
import tempfile
from collections import Counter
from contextlib import nullcontext
from unittest import mock

import pytest
from hypothesis import settings

from polyharness.base.text import shorten
from tests.support import warm
from tests.support.machine import STARTS_COLD, Machine, link_system_programs
from tests.support.matrices import mark_long, thin_out
from tests.support.org import Org
from tests.support.scratch import SCRATCH, empty

pytest_plugins = [
    f"tests.support.{name}" for name in ("forges", "gitea", "real_agents", "seaweed", "small_bucket", "stores")
]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

_FAILED = pytest.StashKey[bool]()


def pytest_configure(config):
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", SCRATCH)
    os.environ["POLY_TEST_SCRATCH"] = SCRATCH  # The workers make the same choice.
    if config.getoption("numprocesses") and not STARTS_COLD:
        warm.share()
    gc.set_threshold(100_000)  # As `poly` does.
    # Signals that `nohup` or `&` ignore must still reach the commands under test. A handler is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    thin_out(items)
    mark_long(items)
    items.sort(key=lambda item: item.path.parent.name != "e2e")  # Or a run ends with one worker in a long story.


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        item.stash[_FAILED] = True
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    """A green run with no real agent, server or toolchain in it must not look like a whole one."""
    yield
    if reporter := session.config.pluginmanager.get_plugin("terminalreporter"):
        reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in reporter.stats.get("skipped", ()))
        listed = "; ".join(f"{count} because {shorten(reason, 80)}" for reason, count in reasons.most_common())
        reporter.write_line(f"Skipped {listed}." if reasons else "Nothing was skipped.", yellow=bool(reasons))


@pytest.fixture(scope="session")
def system_programs(tmp_path_factory):
    return link_system_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def new_machine(request, tmp_path, tmp_path_factory, system_programs):
    """Makes machines, each for one person. Their processes end with the test, and so do their files if it passes."""
    machines, is_cold = [], bool(request.node.get_closest_marker("cold"))

    def make(person):
        machines.append(Machine(tmp_path_factory.mktemp(person), system_programs, person, starts_cold=is_cold))
        return machines[-1]

    yield make
    for machine in machines:
        machine.switch_off()
    if _FAILED not in request.node.stash:
        for folder in (tmp_path, *(machine.root for machine in machines)):
            empty(folder)


@pytest.fixture(autouse=True)
def machine(new_machine):
    """The machine that every test runs on. Code called in process sees its environment and no other."""
    machine = new_machine("dev")
    with (
        mock.patch.dict(os.environ, machine.env, clear=True),
        mock.patch.object(tempfile, "tempdir", str(machine.tmp)),
        nullcontext() if machine.starts_cold else warm.supervisors(),
    ):
        yield machine


@pytest.fixture
def home(machine):
    return machine.home


@pytest.fixture(scope="session")
def built_repos(tmp_path_factory):
    return tmp_path_factory.mktemp("repos")


@pytest.fixture
def org(tmp_path, built_repos):
    return Org(tmp_path / "org", built_repos)
