"""A real Dask scheduler and workers on loopback. Each is a machine of its own, with its own home and variables."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

# Given no address, Dask finds its own by the route to a public one. Here that would be a fault.
_DASK = """
import sys, distributed.utils
route_to = distributed.utils._get_ip
def only_loopback(host, port, family):
    assert host == "127.0.0.1", f"Dask asked for the route to {host}"
    return route_to(host, port, family)
distributed.utils._get_ip = only_loopback
{before}
from importlib import import_module
import_module(f"distributed.cli.dask_{sys.argv.pop(1)}").main()
"""
_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
# Dask's profiler samples every thread a hundred times a second.
_QUIET = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False", "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms"}


def wait_until(has_happened, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := has_happened()):
        assert time.monotonic() < deadline, f"It did not happen: {what}"
        time.sleep(0.05)
    return found


class Cluster:
    def __init__(self, new_machine, *options):
        self._new_machine, self._processes = new_machine, []
        self.workers = {}
        """By name: its machine and its process."""
        machine = new_machine("scheduler")
        file, self.log = machine.root / "scheduler.json", machine.root / "dask.log"
        self.scheduler = self._start(machine, "scheduler", "--port", "0", "--scheduler-file", file, *options)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), "the scheduler started")
        self.url = json.loads(file.read_text())["address"]

    def add_worker(self, name, *options, threads=1, prepare=lambda machine: None, before=""):
        """`before` is Python that its process runs first. With no nanny, a worker that is killed stays dead."""
        prepare(machine := self._new_machine(name))
        options = (self.url, "--name", name, "--nthreads", threads, "--no-nanny", "--memory-limit", "0", *options)
        self.workers[name] = machine, self._start(machine, "worker", *options, before=before)
        return machine

    def wait_for_workers(self):
        for machine, _ in self.workers.values():
            log = machine.root / "dask.log"
            wait_until(lambda log=log: "Registered to" in log.read_text(), f"a worker joined; see {log}")

    def kill(self, name):
        """Only the worker's own process, with no warning."""
        machine, process = self.workers.pop(name)
        process.kill()
        process.wait()
        return machine

    def stop(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self, machine, role, *options, before=""):
        command = [sys.executable, "-c", _DASK.replace("{before}", before), role, *_LOOPBACK, *map(str, options)]
        with (machine.root / "dask.log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._processes.append(subprocess.Popen(command, env=machine.env | _QUIET, cwd=machine.root, **streams))
        return self._processes[-1]


@contextmanager
def running_cluster(new_machine, *options):
    cluster = Cluster(new_machine, *options)
    try:
        yield cluster
    finally:
        cluster.stop()
