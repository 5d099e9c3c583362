"""Reading repos into the index on several cores. Parsing holds Python's lock, so that takes processes.

They are started by hand: `multiprocessing` would run the caller's own script again in each.
"""

import gc
import os
import pickle
import queue
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.git import Git
from polyharness.repos.git_tree import GitTree
from polyharness.repos.index_file import index_path
from polyharness_graph.index import Index
from polyharness_graph.model import Repo
from polyharness_graph.reading import read_repo

ReadRepo = Callable[[Repo, Git], None]

_REPOS_FOR_A_PROCESS = 8  # Starting one costs as much as reading a few.
_MOST_READERS = 4  # Each can hold a large lockfile in memory.


def reader_count(repos: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, repos // _REPOS_FOR_A_PROCESS, _MOST_READERS))


@contextmanager
def readers(home: Home, index: Index, count: int) -> Iterator[ReadRepo]:
    """A function that `count` threads can call at once. This process is one of the readers."""
    idle: queue.SimpleQueue[ReadRepo] = queue.SimpleQueue()

    def read(repo: Repo, git: Git) -> None:
        reader = idle.get()
        try:
            reader(repo, git)
        finally:
            idle.put(reader)

    with ExitStack() as processes:
        idle.put(partial(_read_into, index))
        for _ in range(count - 1):
            idle.put(_Worker(index_path(home), processes).read)
        yield read


def _read_into(index: Index, repo: Repo, git: Git) -> None:
    with GitTree(git, str(repo.sha), remember=False) as tree:
        reading = read_repo(repo, tree, index.memo(repo.name))
    index.put(reading)


class _Worker:
    def __init__(self, index_file: Path, processes: ExitStack) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, str(index_file)]
        self._process: subprocess.Popen[bytes] | None = None
        processes.callback(self._stop)

    def read(self, repo: Repo, git: Git) -> None:
        # In a session of its own, Ctrl-C reaches only the process that can report it.
        self._process = self._process or subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert self._process.stdin
        assert self._process.stdout
        try:
            os.write(self._process.stdin.fileno(), pickle.dumps((repo, git)))
            error = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            self._stop()
            raise PolyError("The process that read it ended early.", hint="`poly index` tries again.") from None
        if error:
            raise error

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def _serve(index: Index) -> None:
    with suppress(EOFError, BrokenPipeError):
        while True:
            error: Exception | None = None
            try:
                _read_into(index, *pickle.load(sys.stdin.buffer))
            except PolyError as failure:
                error = PolyError(failure.message, hint=failure.hint)  # Not every subclass can be pickled.
            except sqlite3.Error as failure:
                error = failure
            os.write(sys.stdout.fileno(), pickle.dumps(error))


if __name__ == "__main__":
    gc.set_threshold(100_000)  # Reading makes many objects and almost no garbage.
    _serve(Index(Path(sys.argv[1])))
