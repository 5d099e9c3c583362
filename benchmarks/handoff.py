"""Checkpoints, sharing and resuming: `python -m benchmarks.handoff [PART...]`."""

import itertools
import json
import random
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import median_seconds, peak_megabytes, report, throwaway_machine
from polyharness.base.files import remove_tree
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.session.events.trace import ToolCalled
from polyharness.session.local import LocalSession
from tests.support.machine import POLY, Machine
from tests.support.org import Org, git, write
from tests.support.sessions import open_session

RESTORE_ONLY = ("--no-launch", "--no-setup")


def large_session(machine: Machine, org: Org, files: int) -> tuple[LocalSession, Path]:
    url = org.add_empty("large")
    script = [b"commit refs/heads/main\ncommitter dev <dev@git.example> 0 +0000\ndata 5\nStart\n"]
    for number in range(files):
        content = f"value = {number}\n".encode() * 20
        script.append(
            b"M 100644 inline pkg%d/module%d.py\ndata %d\n%b\n" % (number // 50, number, len(content), content)
        )
    subprocess.run(["git", "-C", url, "fast-import", "--quiet"], input=b"".join(script), check=True)
    local = open_session(machine, url)
    checkout = local.require_workspace() / "large"
    time.sleep(1.1)  # Until an index is a second newer than its files, git reads them all on each status.
    git(checkout, "status")
    return local, checkout


def checkpoint_and_small_share(machine: Machine, org: Org) -> bool:
    local, checkout = large_session(machine, org, 20_000)
    edits = iter(range(1_000))

    def edit() -> None:
        write(checkout, {f"pkg{number}/module{number * 50}.py": f"value = {next(edits)}\n" for number in range(5)})

    edit()
    take_checkpoint(local)
    _, checkpoint, status = median_seconds(
        edit, lambda: take_checkpoint(local), lambda: git(checkout, "status"), runs=15
    )
    detail = f"({checkpoint * 1000:.0f} ms against {status * 1000:.0f} ms)"
    what = "checkpoint of 20,000 files with 5 changes, against git status"
    is_quick = report(what, checkpoint / status, "x", at_most=5, detail=detail)

    store = org.add_empty("store")
    git(store, "config", "receive.unpackLimit", "1")  # So the store keeps each pack as it was sent.
    machine.configure(store=store)
    git(checkout, "commit", "--all", "--message", "Change five")
    edit()
    machine.poly("share", "-s", local.id)
    sent = sum(pack.stat().st_size for pack in Path(store).glob("objects/pack/*.pack"))
    return report("sent to share a commit and 5 edits in that repo", sent / 1000, " KB", at_most=100) and is_quick


def resume_among_many(machine: Machine, org: Org) -> bool:
    local = open_session(machine, org.add("ui"), name="wanted")
    write(local.require_workspace() / "ui", {"new.py": "value = 1\n"})
    stores = [org.add_empty(f"store-{count}") for count in (10, 10_000)]
    for store, count in zip(stores, (10, 10_000), strict=True):
        machine.poly("share", "-s", local.id, "--store", store)
        add_sessions(store, count - 1)

    def resume(store: str) -> None:
        other = machine.root / "other"
        remove_tree(other)
        write(other, {"config.toml": f"store = {json.dumps(store)}\n"})
        machine.poly("resume", local.id, *RESTORE_ONLY, env={"POLY_HOME": str(other)})

    def compare(refs: str) -> bool:
        few, many = median_seconds(*(lambda store=store: resume(store) for store in stores))
        what = f"resume by id among 10,000 sessions, against 10 ({refs})"
        return report(what, many / few, "x", at_most=2, detail=f"({many:.2f} s against {few:.2f} s)")

    with_loose_refs = compare("loose refs")
    git(stores[1], "pack-refs", "--all")
    return compare("packed refs") and with_loose_refs


def add_sessions(store: str, count: int) -> None:
    """Copies of the store's one session under other ids, each with a log of its own."""
    message = git(store, "for-each-ref", "--format=%(contents)", "refs/poly/sessions").encode()
    dice, script = random.Random(0), []
    for _ in range(count):
        id, writer, log = (dice.randbytes(size).hex().encode() for size in (8, 8, 2000))
        script.append(b"commit refs/poly/sessions/%b/%b\ncommitter poly <poly> 0 +0000\n" % (id, writer))
        script.append(
            b"data %d\n%b\nM 100644 inline events/log\ndata %d\n%b\n" % (len(message), message, len(log), log)
        )
    subprocess.run(["git", "-C", store, "fast-import", "--quiet"], input=b"".join(script), check=True)


def large_trace(machine: Machine, org: Org) -> bool:
    local, dice = open_session(machine, org.add("traced"), name="traced"), random.Random(0)
    writer, numbers, size = local.writer, itertools.count(1), 0
    while size < 250_000_000:  # Written directly: redacting it would take longer than all the rest.
        lines = []
        for seq in itertools.islice(numbers, 100):
            call = ToolCalled(turn="a" * 8, call=str(seq), title="Read", output=dice.randbytes(4000).hex(" ", 4))
            lines.append(call.model_copy(update={"writer": writer, "seq": seq, "time": seq}).model_dump_json().encode())
        local.log.trace_stream(writer).append(lines)
        size += sum(map(len, lines))
    store, other = org.add_empty("trace-store"), machine.root / "reader"
    sharing = peak_megabytes([POLY, "share", "-s", local.id, "--store", store], machine.env)
    resuming = peak_megabytes(
        [POLY, "resume", f"{store}#{local.id}", *RESTORE_ONLY], machine.env | {"POLY_HOME": str(other)}
    )
    assert sum(file.stat().st_size for file in other.glob("sessions/*/writers/*/trace/*")) >= size
    is_small = report("memory to share a 250 MB trace", sharing, " MB", at_most=300)
    return report("memory to resume it", resuming, " MB", at_most=300) and is_small


PARTS = {"checkpoint": checkpoint_and_small_share, "resume": resume_among_many, "trace": large_trace}


def main() -> int:
    reached = []
    for name in sys.argv[1:] or PARTS:
        with throwaway_machine() as machine:
            reached.append(PARTS[name](machine, Org(machine.root / "org")))
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
