"""`poly verify --on`, with a real Dask scheduler and workers."""

import random
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from polyharness.base.errors import PolyError, UsageError
from polyharness.cluster.client import check_address
from polyharness.verify.status import experiments_folder
from tests.support.cluster import running_cluster, wait_until
from tests.support.org import write
from tests.support.rollouts import Fleet
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session

IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
OLDER = "import polyharness._version as version; version.__version__ = '0.0.1'"


def heavy(test):
    return pytest.mark.slow(pytest.mark.exhaustive(test))


@pytest.fixture
def cluster(new_machine):
    with running_cluster(new_machine) as cluster:
        yield cluster


def session_of(machine, org, *names, **settings):
    for name in names:
        org.add(name, {"README.md": name})
    machine.configure(repos={"*": {"test": "true", **settings}})
    return open_session(machine, *map(org.url, names))


def sleepers(machine):
    with suppress(psutil.Error):
        return [one for one in machine.processes() if one.name() == "sleep"]
    return sleepers(machine)


def hanging(machine):
    """Commands that wait for `$HANG` hang there, and on no other worker."""
    machine.env |= {"HANG": "600", "POLY_SANDBOX": "off"}


@pytest.mark.slow
def test_workers_find_a_break_and_fix_tests_none_of_it_again(pair, machine, cluster):
    def with_uv(worker):
        worker.confine()
        worker.install(machine.bin / "uv")
        worker.env |= {name: value for name, value in machine.env.items() if name.startswith("UV_")}

    cluster.add_worker("w1", threads=2, prepare=with_uv)
    pair.configure("*", test='test -z "$ONLY_HERE" && python -m unittest')
    pair.open()
    pair.edit("lib", number=2)

    found = machine.json("verify", "--on", cluster.url, "-s", "work", code=1, env={"ONLY_HERE": "1"})["repos"]
    assert [(one["repo"], one["verdict"], one["worker"]) for one in found] == [
        ("lib", "pass", "w1"),
        ("app", "upstream_break", "w1"),
    ]
    assert "upstream_break" in machine.poly("show", "-s", "work").stdout

    cluster.stop()
    agent = ScriptedAgent(machine, rule("I changed nothing."))
    machine.poly("fix", "--rounds", "1", "-s", "work", code=1)
    assert "> AssertionError: 102 != 101" in agent.prompts()[0].request
    assert not list(experiments_folder(pair.local).glob("*/stand-*"))


@heavy
def test_a_rollout_is_changed_and_tested_on_a_confined_worker(machine, org, cluster):
    def confined(worker):
        worker.confine()
        worker.env["PLACE"] = "there"

    cluster.add_worker("w1", threads=2, prepare=confined)
    Fleet(machine, org, app="render", web="render")
    machine.configure(repos={"*": {"setup": "true", "test": "grep $PLACE place < /dev/null"}})
    options = ("--all", "--script", "echo $PLACE > place", "--yes", "--name", "work", "--on", cluster.url)
    assert [one["state"] for one in machine.json("rollout", *options)["repos"]] == ["open", "open"]


@heavy
@pytest.mark.parametrize("step", ["setup", "build", "test"])
def test_a_killed_workers_unit_runs_again_and_its_processes_end(machine, org, cluster, step):
    first = cluster.add_worker("first", prepare=hanging)
    session_of(machine, org, "app", **{step: "(setsid sleep ${HANG:-0} &); sleep ${HANG:-0}"})
    verifying = machine.start("verify", "--on", cluster.url, "-s", "work", "--json")
    wait_until(lambda: len(sleepers(first)) == 2, "the command began")
    cluster.kill("first")
    wait_until(lambda: not first.processes(), "its processes ended", 20)
    cluster.add_worker("second")
    output, _ = verifying.communicate()
    assert (verifying.returncode, '"second"' in output) == (0, True)


@heavy
@pytest.mark.parametrize("step", ["setup", "test"])
def test_a_killed_workers_sandbox_ends(machine, org, cluster, step):
    def started():
        with suppress(psutil.Error):
            found = psutil.Process(cluster.workers["first"][1].pid).children(recursive=True)
            names = [one.name() for one in found]
            return names.count("sleep") == 2 and "bwrap" in names and found

    def is_over(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    cluster.add_worker("first", prepare=lambda worker: worker.confine())
    session_of(machine, org, "app", **{step: "(setsid sleep 600 &); sleep 600"})
    verifying = machine.start("verify", "--on", cluster.url, "-s", "work")
    processes = wait_until(started, "the command began")
    cluster.kill("first")
    wait_until(lambda: all(map(is_over, processes)), "its processes ended", 20)
    verifying.kill()
    verifying.communicate()


@heavy
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_command_cancels_its_units_and_the_worker_goes_on(machine, org, cluster, number):
    worker = cluster.add_worker("w1", prepare=hanging)
    session_of(machine, org, "one", "two", "three", test="sleep $HANG")
    verifying = machine.start("verify", "--on", cluster.url, "-s", "work")
    wait_until(lambda: sleepers(worker), "a test began")
    verifying.send_signal(number)
    assert "Traceback" not in verifying.communicate()[1]
    wait_until(lambda: not sleepers(worker), "the test ended", 20)
    machine.configure(repos={"*": {"test": "true"}})
    machine.poly("verify", "--on", cluster.url, "-s", "work")


@heavy
def test_when_the_scheduler_is_lost_what_has_no_answer_is_untested(machine, org, cluster):
    worker = cluster.add_worker("w1", threads=2, prepare=hanging)
    local = session_of(machine, org, "quick", "slow")
    machine.configure(repos={"slow": {"test": "sleep $HANG"}})
    verifying = machine.start("verify", "--on", cluster.url, "-s", "work")
    wait_until(lambda: sleepers(worker) and list(experiments_folder(local).glob("quick/received/*.json")), "one ended")
    cluster.scheduler.kill()
    output, complaints = verifying.communicate()
    assert (verifying.returncode, "Traceback" in complaints) == (1, False)
    assert "slow: untested" in output
    assert f"The connection to the scheduler at {cluster.url} was lost." in output
    assert "quick: untested" not in output
    wait_until(lambda: not sleepers(worker), "the test ended", 60)


@heavy
@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_with_another_version_is_refused(machine, org, cluster, joins_late):
    session_of(machine, org, "app")
    if not joins_late:
        cluster.add_worker("old", before=OLDER)
        cluster.wait_for_workers()
    verifying = machine.start("verify", "--on", cluster.url, "-s", "work")
    if joins_late:
        wait_until(lambda: "Receive client connection" in cluster.log.read_text(), "poly connected")
        cluster.add_worker("old", before=OLDER)
    assert "has poly 0.0.1" in verifying.communicate()[1]
    assert (verifying.returncode, cluster.workers["old"][0].home.cache.exists()) == (1, False)


@heavy
def test_a_cluster_with_no_worker_is_given_up(machine, org, cluster):
    session_of(machine, org, "app")
    said = machine.poly("verify", "--on", cluster.url, "-s", "work", code=1, env=IMPATIENT).stderr
    assert "has had no worker for 8 seconds" in said


@heavy
def test_an_unreachable_scheduler_is_named(machine, org):
    session_of(machine, org, "app")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        said = machine.poly("verify", "--on", url, "-s", "work", code=1, env=IMPATIENT).stderr
    assert f"Cannot reach the scheduler at {url}" in said


@heavy
def test_a_large_change_reaches_a_worker_over_tls(machine, org, new_machine):
    key, certificate = machine.root / "key.pem", machine.root / "certificate.pem"
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster.example"]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ("--protocol", "tls", "--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key)
    own = {"CA_FILE": certificate, "CLIENT__CERT": certificate, "CLIENT__KEY": key}
    local = session_of(machine, org, "one", "two", test="test -s picture.png")
    for name in ("one", "two"):
        write(local.workspace / name, {"picture.png": b"\0" + random.Random(1).randbytes(300_000)})
    with running_cluster(new_machine, *tls) as cluster:
        cluster.add_worker("w1", *tls)
        asking = ("verify", "--on", cluster.url, "-s", "work")
        assert "Cannot reach the scheduler at tls://" in machine.poly(*asking, code=1, env=IMPATIENT).stderr
        machine.poly(*asking, env={f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in own.items()})


@pytest.mark.parametrize("url", ["", "scheduler.example", "https://scheduler.example:8787", "tcp://a:b@c:1", "a:99999"])
def test_what_is_no_schedulers_address_is_refused(url):
    with pytest.raises(UsageError, match="is not the address of a Dask scheduler"):
        check_address(url)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PolyError) as raised:
        check_address("tcp://127.0.0.1:1")
    assert "`cluster` extra" in raised.value.hint
