"""A commit's files, read from git's objects. Nothing is checked out."""

import os
import subprocess
from contextlib import ExitStack

from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.git import Git, GitError, sized_entries
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.tree import Blob


class GitTree(ExitStack):
    """Leaving it ends the git that reads for it."""

    def __init__(self, git: Git, revision: str, *, remember: bool = True) -> None:
        """With `remember`, the job keeps the files that are read, for whoever asks next."""
        super().__init__()
        self._remember = remember
        self.blobs: dict[str, Blob] = {}
        self.submodules: dict[str, str] = {}
        self._git = git.with_env(GIT_NO_LAZY_FETCH="1")
        self._reader: subprocess.Popen[bytes] | None = None
        try:
            rows = sized_entries(git, revision)
        except GitError as error:
            if "promisor" not in error.stderr:
                raise
            raise PolyError(f"{git.path} is a partial clone that lacks some files.", hint="Index its URL.") from error
        for row in rows:
            about, _, path = row.partition("\t")
            mode, kind, id, size = about.split()
            if kind == "commit":
                self.submodules[path] = id
            elif mode != "120000":
                self.blobs[path] = Blob(id, int(size) if size.isdecimal() else 0)

    def read(self, path: str) -> bytes:
        id = self.blobs[path].id
        if not self._reader and (loose := self._git.loose("blob", id)):  # It may spare starting git.
            return loose
        return current_job().answers.to(("blob", id), lambda: self._read(path)) if self._remember else self._read(path)

    def _read(self, path: str) -> bytes:
        if self._reader is None:
            self._reader = self.enter_context(self._git.process("cat-file", "--batch", stdin=subprocess.PIPE))
        assert self._reader.stdin
        assert self._reader.stdout
        try:
            os.write(self._reader.stdin.fileno(), f"{self.blobs[path].id}\n".encode())
        except BrokenPipeError:
            header = []
        else:
            header = self._reader.stdout.readline().split()
        if header[1:] == [b"missing"]:
            raise UnreadableError("its content is not in this clone")
        if len(header) == 3 and len(content := self._reader.stdout.read(int(header[2]) + 1)) > int(header[2]):
            return content[:-1]
        raise PolyError(f"git cannot read {path} in {self._git.path}.", hint="Check that repo with `git fsck`.")
