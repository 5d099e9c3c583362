"""A worker with a home of its own, and no cluster."""

import json

from polyharness.base.errors import PolyError
from polyharness.cluster.client import Answer
from polyharness.delivery.rollout import on_workers
from polyharness.verify import api
from polyharness.verify.units import dispatch

ON = "tcp://127.0.0.1:1"


class Worker:
    """It is handed each unit's bytes in this process."""

    def __init__(self, machine):
        self.machine, self.tasks, self.forge = machine, [], lambda result: None

    def run(self, url, work, tasks):
        for task in tasks:
            self.tasks.append(task)
            try:
                result = json.loads(work(self.machine.home, task.content, task.attachments))
            except PolyError as error:
                yield Answer(task.name, "w1", error)
            else:
                self.forge(result)
                yield Answer(task.name, "w1", json.dumps(result).encode())

    @property
    def fetched(self):
        return sorted(path.name.partition("-")[0] for path in self.machine.home.mirrors.glob("*.git"))


def in_process(machine, monkeypatch):
    worker = Worker(machine)
    for module in (dispatch, on_workers):
        monkeypatch.setattr(module, "run_on", worker.run)
    monkeypatch.setattr(api, "_check_cluster", lambda url, options: None)
    return worker
