"""`poly rollout` over generated repos, against a plain serial loop and against all-repos.

python -m benchmarks.rollout [REPOS] [speed|agents]

`speed` leaves out what the plain loop does not do: there are no tests, agents, lockfiles or forge. It is measured with
the remotes served by `git daemon` on loopback, and again as folders, where a clone is only hard links.
`agents` is the whole rollout, in which one repo in twenty breaks, in three ways.
"""

import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.measure import report, throwaway_machine
from tests.support.machine import POLY, Machine
from tests.support.org import git
from tests.support.rollouts import MENDING, SETTINGS, consumer
from tests.support.scripted_agent import ScriptedAgent, eventually
from tests.support.tools import python_tool

ALL_REPOS = "all-repos==1.33.0"
BREAKAGES = ("old_button", "old_menu", "old_table")
FILES, COMMITS = 20, 30
BUMP = r's/"ui": "^1.0.0"/"ui": "^2.0.0"/'
PLAIN_LOOP = f"""set -e
for url; do
  git clone --quiet "$url" repo-$((n += 1)) && cd repo-$n
  sed '{BUMP}' package.json > edited && mv edited package.json
  git commit --quiet --all --message 'Update ui to 2.0.0'
  git push --quiet origin HEAD:refs/heads/plain
  cd ..
done"""
# Of its own ways to push, none sends a branch to a plain remote and stops there.
PUSH_BRANCH = """import subprocess
Settings = dict
def push(settings, branch):
    subprocess.run(["git", "push", "--quiet", "origin", "HEAD:refs/heads/all-repos"], check=True)
"""


def generate(folder: Path, count: int) -> list[Path]:
    """Small repos, so that what each tool adds to git's own work shows."""
    rng = random.Random(0)
    calls = {number: BREAKAGES[turn % 3] for turn, number in enumerate(rng.sample(range(count), count // 20))}
    remotes = [folder / f"service-{number:03}.git" for number in range(count)]
    for number, remote in enumerate(remotes):
        first = consumer(remote.stem, calls.get(number, "render"))
        first |= {f"src/part{part}.js": source(rng) for part in range(FILES)}
        later = [{f"src/part{rng.randrange(FILES)}.js": source(rng)} for _ in range(COMMITS - 1)]
        stream = "".join(
            f"commit refs/heads/main\ncommitter dev <dev@git.example> {10**9} +0000\ndata 0\n"
            + "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
            for files in (first, *later)
        )
        subprocess.run(["git", "init", "-q", "--bare", "--template=", "--initial-branch=main", remote], check=True)
        importing = ["git", "-C", remote, "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"]
        subprocess.run(importing, input=stream, text=True, check=True)
    return remotes


def source(rng: random.Random) -> str:
    return "".join(f"exports.value{line} = {rng.getrandbits(30)};\n" for line in range(40))


@contextmanager
def served(folder: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    program = Path(git(folder, "--exec-path"), "git-daemon")
    options = ["--listen=127.0.0.1", f"--port={port}", f"--base-path={folder}", "--export-all", "--enable=receive-pack"]
    with subprocess.Popen([program, *options, "--max-connections=0"], stderr=subprocess.DEVNULL) as daemon:
        try:
            eventually(lambda: psutil.Process(daemon.pid).net_connections())
            yield f"git://127.0.0.1:{port}"
        finally:
            daemon.terminate()


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Of the client alone, unless the remotes are folders."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu:.1f} s of CPU)"


def cost(work: Callable[[], object]) -> Cost:
    before = os.times()
    work()
    _, _, user, system, elapsed = (now - then for now, then in zip(os.times(), before, strict=True))
    return Cost(elapsed, user + system)


def plain_loop(machine: Machine, urls: list[str]) -> None:
    (folder := machine.root / "plain").mkdir()
    subprocess.run(["sh", "-c", PLAIN_LOOP, "sh", *urls], cwd=folder, check=True)


def all_repos(machine: Machine, programs: Path, urls: list[str]) -> None:
    """With as many jobs as poly has threads."""
    (folder := machine.root / "all-repos").mkdir()
    (folder / "push_branch.py").write_text(PUSH_BRANCH)
    (folder / "repos.json").write_text(json.dumps({Path(url).stem: url for url in urls}))
    source = {"source": "all_repos.source.json_file", "source_settings": {"filename": "repos.json"}}
    config = {"output_dir": "clones", **source, "push": "push_branch", "push_settings": {}}
    (folder / "all-repos.json").write_text(json.dumps(config))
    (folder / "all-repos.json").chmod(0o600)
    for program, *arguments in (["all-repos-clone"], ["all-repos-sed", BUMP, "package.json"]):
        command = [programs / program, "--jobs=8", *arguments]
        subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": "."}, capture_output=True, check=True)


def check_pushed(remotes: list[Path], branches: int) -> None:
    for remote in remotes:
        heads = git(remote, "for-each-ref", "--format=%(refname)", "refs/heads").split()
        bumped = git(remote, "grep", "--files-with-matches", '"ui": "^2.0.0"', *heads, "--", "package.json")
        assert len(bumped.split()) == branches, f"{remote.name} has the bump only in {bumped}"


def speed(count: int, programs: Path, *, daemon: bool) -> bool:
    with throwaway_machine() as machine:
        remotes = generate(machine.root / "remotes", count)
        with served(machine.root / "remotes") as server:
            urls = [f"{server}/{remote.name}" if daemon else str(remote) for remote in remotes]
            indexing = cost(lambda: machine.poly("index", *urls))
            plain = cost(lambda: plain_loop(machine, urls))
            ours = cost(lambda: machine.poly("rollout", "ui@2.0.0", "--no-test", "--yes", f"--max-open={count}"))
            theirs = cost(lambda: all_repos(machine, programs, urls))
        check_pushed(remotes, branches=3)
    what = f"{count} repos {'through git daemon' if daemon else 'in folders'}"
    detail = f"{ours} against {plain}; indexing them beforehand took {indexing}"
    reached = report(f"{what}, against the plain loop", ours.seconds / plain.seconds, "x", at_most=2, detail=detail)
    report(f"{what}, against all-repos", ours.seconds / theirs.seconds, "x", detail=f"{ours} against {theirs}")
    return reached


def own_megabytes(command: psutil.Process, machine: Machine) -> float:
    """Of the command and its supervisor, less agents, tests and git."""
    size = 0
    for process in {command, *machine.processes()}:
        with suppress(psutil.Error):
            # Until it has started its program, a child has its parent's command line and shares its memory.
            if process == command or (_is_supervisor(process) and not _is_supervisor(process.parent())):
                size += process.memory_info().rss
    return size / 1e6


def _is_supervisor(process: psutil.Process | None) -> bool:
    return process is not None and "polyharness.supervisor" in process.cmdline()


def agents(count: int) -> bool:
    with throwaway_machine() as machine:
        remotes = generate(machine.root / "remotes", count)
        machine.configure(repos={"*": SETTINGS})
        agent = ScriptedAgent(machine, MENDING)
        machine.poly("index", machine.root / "remotes")
        command = [POLY, "rollout", "ui@2.0.0", "--yes", "--approve=all", f"--max-open={count}", "--json"]
        output, peak, start = machine.root / "table.json", 0.0, time.perf_counter()
        with output.open("w") as file, psutil.Popen(command, stdout=file, stderr=subprocess.DEVNULL) as rollout:
            while rollout.poll() is None:
                peak = max(peak, own_megabytes(rollout, machine))
                time.sleep(0.25)
        took, table = time.perf_counter() - start, json.loads(output.read_text())
        assert table.get("counts") == {"open": count}, table
        check_pushed(remotes, branches=1)
        started = len({prompt.repo for prompt in agent.prompts()})
    fixes = [row["fixed_by"] for row in table["repos"] if row["fixed_by"]]
    assert len(fixes) == count // 20, fixes
    detail = (
        f"{len(fixes)} of {count} broke; {len(table['groups'])} diffs to review; {took:.0f} s with tests and agents"
    )
    few = report("Repos in which an agent started", started, "", at_most=count // 20, detail=detail)
    return report("Peak memory of poly and its supervisor", peak, " MB", at_most=1000) and few


def main(count: int, parts: list[str]) -> bool:
    reached = []
    if "speed" in parts:
        programs = python_tool(ALL_REPOS)
        reached += [speed(count, programs, daemon=daemon) for daemon in (True, False)]
    if "agents" in parts:
        reached.append(agents(count))
    return all(reached)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 300, sys.argv[2:] or ["speed", "agents"]))
