import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.job import Job, current_job
from polyharness.base.parallel import for_each
from polyharness.git import Git
from polyharness.runner.running import Runner
from tests.support.scripted_agent import eventually


@pytest.fixture(params=["git", "repo code"])
def wait_for(request, tmp_path):
    """Work that starts a process in a thread of its own, which goes on until the file `NAME.go` is there."""

    def wait(name):
        script = f"touch {tmp_path}/{name}.on; until test -e {tmp_path}/{name}.go; do sleep 0.02; done"
        if request.param == "git":
            return Git().run("-c", f"alias.wait=!{script}", "wait")
        return Runner(tmp_path, tmp_path / f"{name}.log").read(script)

    return lambda name: for_each([name], wait)[name]


def test_cancelling_one_job_touches_no_other(wait_for, tmp_path):
    tests, landing = Job(), Job()
    with ThreadPoolExecutor() as pool:
        stopped, left = pool.submit(tests.doing(wait_for), "tests"), pool.submit(landing.doing(wait_for), "landing")
        eventually(lambda: len(list(tmp_path.glob("*.on"))) == 2)
        tests.cancel()
        assert isinstance(stopped.exception(), KeyboardInterrupt)
        (tmp_path / "landing.go").touch()
        assert left.result() == ""


def test_a_bug_in_one_item_stops_its_siblings_and_not_the_job():
    waiting = threading.Event()

    def work(item):
        if item == "slow":
            waiting.set()
            current_job().pause(600)
        waiting.wait()
        raise ZeroDivisionError

    with Job().running() as job, pytest.raises(ZeroDivisionError):
        for_each(["slow", "broken"], work)
    assert not job.is_cancelled


def test_a_failure_that_is_expected_stops_nothing():
    def work(item):
        if item == "bad":
            raise PolyError("No.")
        return item

    assert for_each(["bad", "good"], work)["good"] == "good"
