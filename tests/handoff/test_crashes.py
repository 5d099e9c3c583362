"""Many writers at once, and kills at any moment, through the installed command."""

import json
import random
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.session.events.handoff import SnapshotShared
from polyharness.session.listing import list_local
from tests.handoff.people import Person
from tests.support.org import commit
from tests.support.repo_state import repo_state
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow

# Both scripts load poly and the scanner once and then fork, which saves a second for each process.
WRITERS = """
import json, multiprocessing, os, sys
from polyharness.base.home import Home
from polyharness.lifecycle.resume import resume
from polyharness.lifecycle.share import share
from polyharness.session.writing import add_note
from polyharness.redaction import Redactor
from polyharness.session.lookup import local_session

def write(name, env):
    os.environ.update(env)
    home = Home.from_environment()
    local = local_session(home, resume(home, sys.argv[1]).id)
    for number in range(2):
        (local.workspace / "ui" / f"{name}-{number}.txt").write_text(name)
        add_note(local, f"{name} {number}")
        share(local)

Redactor().check_scanner()
Process = multiprocessing.get_context("fork").Process
writers = [Process(target=write, args=(f"writer{number}", env)) for number, env in enumerate(json.load(sys.stdin))]
for writer in writers:
    writer.start()
for writer in writers:
    writer.join()
sys.exit(any(writer.exitcode for writer in writers))
"""
FORKER = """
import json, os, sys
import polyharness.cli.handoff.sharing, polyharness.cli.handoff.resume, polyharness.supervisor.prompting
from polyharness.cli.main import run
from polyharness.redaction import Redactor

Redactor().check_scanner()
for line in sys.stdin:
    if not (child := os.fork()):
        env, arguments = json.loads(line)
        os.environ.update(env)
        os.dup2(2, 1)
        os._exit(run(arguments))
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def write_at_once(machines, link):
    command, envs = [sys.executable, "-c", WRITERS, link], json.dumps([machine.env for machine in machines])
    done = subprocess.run(command, env=machines[0].env, input=envs, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return sorted(f"writer{writer} {number}" for writer in range(len(machines)) for number in range(2))


@pytest.mark.parametrize("store_url", ["git", "gitea", "s3"], indirect=True)
def test_eight_people_in_one_session_lose_nothing(store_url, coworker, org):
    alice = Person(coworker("alice"))
    alice.machine.configure(store=store_url, repos=ALL_AGREED)
    alice.start(org.add("ui"))

    notes = write_at_once([coworker(f"writer{number}") for number in range(8)], alice.share().link)

    alice.resume()
    assert alice.notes() == notes
    found = set()
    for checkpoint in {one.writer: one.checkpoint for one in alice.local.state().every(SnapshotShared)}.values():
        alice.resume(take=checkpoint)
        found |= {path.stem.replace("-", " ") for path in alice.path().glob("writer*")}
    assert sorted(found) == notes


def test_eight_processes_on_one_machine_lose_nothing(alice, bob, new_machine):
    link = alice.share().link
    notes = write_at_once([bob.machine] * 8, link)
    carol = Person(new_machine("carol"))
    carol.resume(link)
    assert carol.notes() == notes
    assert len(list(carol.path().glob("writer*"))) == len(notes)


class Killer:
    def __init__(self, machine):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.server = subprocess.Popen([sys.executable, "-c", FORKER], env=machine.env, text=True, **pipes)

    def run(self, machine, arguments, kill_after=None):
        """Returns the exit code, and the seconds that it took."""
        print(json.dumps([machine.env, arguments]), file=self.server.stdin, flush=True)
        child, start = int(self.server.stdout.readline()), time.monotonic()
        if kill_after is not None:
            time.sleep(kill_after)
            with suppress(psutil.Error):
                psutil.Process(child).kill()
        return int(self.server.stdout.readline()), time.monotonic() - start


@pytest.mark.parametrize("times", [8, pytest.param(50, marks=pytest.mark.exhaustive)])
def test_kills_at_random_leave_every_session_readable_and_finishable(alice, new_machine, times):
    dice, killer, link = random.Random(0), Killer(alice.machine), alice.share().link
    share = ["share", "-s", alice.local.id]
    resume = ["resume", link, "--no-launch", "--no-setup"]
    notes, longest, kills = [], {}, 0
    while kills < times:
        notes.append(f"note {len(notes):02}")
        alice.note(notes[-1])
        commit(alice.path(), {"button.py": notes[-1]})
        alice.write({"uncommitted.py": notes[-1]})
        if len(notes) % 2:  # Every other round resumes over the last round's workspace.
            bob = Person(new_machine("bob"))
        for person, command in ((alice, share), (bob, resume)):
            for _ in range(5 if command[0] in longest else 0):
                code, _ = killer.run(person.machine, command, dice.uniform(0, longest[command[0]]))
                assert code in (0, -9)
                kills += code == -9
                assert all(row.state == "open" for row in list_local(person.home))
            code, seconds = killer.run(person.machine, command)
            assert code == 0
            longest.setdefault(command[0], seconds)
        assert bob.resume(link).diverged == []
        assert bob.notes() == notes
        assert repo_state(bob.path()) == repo_state(alice.path())
    killer.server.communicate()


def test_a_full_disk_loses_nothing_that_was_acknowledged(alice, bob):
    alice.note("Before")
    alice.write({"early.py": "1\n"})
    alice.do(take_checkpoint, alice.local)
    alice.write({"large.bin": random.Random(0).randbytes(300_000)})
    env = alice.machine.env | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would keep a .pyc that was cut short.
    for blocks in (1, 8, 200):  # No file may grow past this size, which fails a write as a full disk does.
        limited = ["sh", "-c", f'trap "" XFSZ; ulimit -f {blocks}; exec poly share -s work']
        done = subprocess.run(limited, env=env, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        assert done.returncode == 1 or "Withheld" in done.stdout
    bob.resume(alice.share().link)
    assert bob.notes() == ["Before"]
    assert repo_state(bob.path()) == repo_state(alice.path())
