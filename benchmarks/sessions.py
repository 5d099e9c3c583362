"""`poly new` against cloning one by one, and `poly list` against importing networkx."""

import random
import subprocess
import sys
from itertools import count
from pathlib import Path

from benchmarks.measure import IMPORT_NETWORKX, median_seconds, report, throwaway_machine
from polyharness.lifecycle.new import new_session

REPOS, COMMITS, FILES, SESSIONS = 10, 5000, 240, 50


def long_history(path: Path, seed: int) -> None:
    """About the size of Flask: 5,000 commits, each rewriting a few lines in two of 240 files."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 9))) for _ in range(3000)]
    files = [[" ".join(rng.choices(words, k=7)) for _ in range(150)] for _ in range(FILES)]
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch", "main", path], check=True)
    with subprocess.Popen(["git", "-C", path, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as importer:
        for number in range(COMMITS):
            commit = f"commit refs/heads/main\ncommitter dev <dev@git.example> {10**9 + number} +0000\ndata 0\n"
            for file in rng.sample(range(FILES), 2) if number else range(FILES):
                for line in rng.sample(range(150), 5):
                    files[file][line] = " ".join(rng.choices(words, k=7))
                content = "\n".join(files[file])
                commit += f"M 644 inline src/{file % 12}/{file}.py\ndata {len(content)}\n{content}\n"
            importer.stdin.write(commit)
    subprocess.run(["git", "-C", path, "repack", "-adfq"], check=True)


def main() -> bool:
    with throwaway_machine() as machine:
        remotes = [machine.root / f"remotes/repo-{number}.git" for number in range(REPOS)]
        long_history(remotes[0], seed=0)
        for remote in remotes[1:]:
            subprocess.run(["cp", "-R", remotes[0], remote], check=True)
        new = ["new", "--no-setup", "--no-launch", *(f"--repo={remote.as_uri()}" for remote in remotes)]
        machine.poly(*new)
        clones = count()

        def clone_one_by_one() -> None:
            for remote in remotes:
                subprocess.run(
                    ["git", "clone", "--quiet", remote.as_uri(), machine.root / f"clone-{next(clones)}"], check=True
                )

        ours, theirs = median_seconds(lambda: machine.poly(*new), clone_one_by_one, runs=3)
        detail = f"{ours:.2f} s against {theirs:.2f} s"
        opening = report(
            f"poly new over {REPOS} repos, faster than cloning", theirs / ours, "x", at_least=5, detail=detail
        )

        while len(machine.json("list")["sessions"]) < SESSIONS:
            new_session(machine.home, [str(remote) for remote in remotes[:4]])
        ours, theirs = median_seconds(lambda: machine.poly("list"), lambda: subprocess.run(IMPORT_NETWORKX), runs=11)
        detail = f"{ours:.2f} s against {theirs:.2f} s"
        return (
            report(
                f"poly list of {SESSIONS} sessions, against networkx", ours / theirs, "x", at_most=1.5, detail=detail
            )
            and opening
        )


if __name__ == "__main__":
    sys.exit(not main())
