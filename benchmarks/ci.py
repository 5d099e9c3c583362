"""`poly ci` on 30 pull requests of a fake GitHub: its use of the rate limit, and its time beside that for one."""

import sys

from benchmarks.measure import median_seconds, report, throwaway_machine
from polyharness.delivery.ci.api import Watch, read_ci
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.pulls.options import PullOptions
from tests.support.delivery import Change
from tests.support.forges import FakeGitHub, SimulatedClock
from tests.support.sessions import open_session

REPOS = 30
HOUR = 3600
HOURLY_LIMIT = 5000


def watch_for_an_hour(forge, change, *, job_seconds):
    """A job of every repo ends each `job_seconds`. Returns the charged requests, all requests, and the looks."""
    names = [path.partition("/")[2] for path in forge.repos]
    heads = {name: change.head(name) for name in names}

    def run_jobs():
        for index, name in enumerate(names):
            ended = int((clock.elapsed + index * job_seconds / REPOS) // job_seconds)
            runs = forge.repo(name).runs
            if not runs or runs[-1].jobs[-1].name != f"job {ended}":
                runs.clear()
                forge.run(name, heads[name], {"build": "passed", f"job {ended}": "pending"})

    clock = SimulatedClock(run_jobs)
    run_jobs()
    charged, made = forge.charged, len(forge.server.requests)
    assert change.ci(clock, watch=Watch(timeout=HOUR)).state == "pending"
    assert clock.elapsed >= HOUR
    return forge.charged - charged, len(forge.server.requests) - made, len(clock.sleeps) + 1


def main():
    with throwaway_machine() as machine, FakeGitHub(machine.root / "forge") as forge:
        forge.sign_in(machine)
        many = Change(machine, forge, **{f"repo-{number}": [] for number in range(REPOS)})
        many.edit(*(f"repo-{number}" for number in range(REPOS)))
        assert len(many.pr().repos) == REPOS
        one = open_session(machine, forge.url("repo-0"), name="one")
        (one.workspace / "repo-0/work.txt").write_text("edited")
        open_pull_requests(one, PullOptions(), clock=SimulatedClock())

        forge.latency = 0.1
        reached = []
        for how, read in (
            ("the command", lambda local: machine.poly("ci", "--session", local.id, code=8)),
            ("in process", read_ci),
        ):
            slow, fast = median_seconds(lambda read=read: read(many.local), lambda read=read: read(one), runs=3)
            detail = f"({slow:.2f} s and {fast:.2f} s)"
            reached.append(report(f"30 repos over one, {how}", slow / fast, "x", at_most=4, detail=detail))

        forge.latency = 0
        for what, seconds in (("jobs of 10 minutes", 600), ("every pull request always changing", 1)):
            charged, made, looks = watch_for_an_hour(forge, many, job_seconds=seconds)
            detail = f"({charged} charged of {made} requests, in {looks} looks; the rest were answered with 304)"
            share = 100 * charged / HOURLY_LIMIT
            reached.append(report(f"An hour's watch, {what}", share, "% of the limit", at_most=20, detail=detail))
    return all(reached)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
