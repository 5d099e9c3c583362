"""Where the objects of one repo's snapshots are kept. It belongs to the session, so it outlives the checkout."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast

from polyharness.base.errors import PolyError
from polyharness.git import Git, GitError
from polyharness.workspace.limits import LARGEST_FILE
from polyharness.workspace.objects import as_lines, object_sizes
from polyharness.workspace.snapshot.model import Snapshot


@dataclass(frozen=True)
class SnapshotObjects:
    folder: Path
    """A git object folder with only what the default branch lacks."""
    repo: Path
    """A checkout or a mirror, which lends the rest."""
    default_branch: str

    @cached_property
    def git(self) -> Git:
        """git in the repo, reading objects from both places and writing them here."""
        (self.folder / "pack").mkdir(parents=True, exist_ok=True)
        lent = quoted(os.fspath(self._repo_objects))
        return Git.at(self.repo).with_env(
            GIT_OBJECT_DIRECTORY=os.fspath(self.folder),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=lent,
            GIT_NO_REPLACE_OBJECTS="1",
            GIT_LITERAL_PATHSPECS="1",
        )

    @property
    def pushed(self) -> str:
        """The argument of `git rev-list` for all that the remote has."""
        return f"--remotes={Git(self.repo).remote()}" if self.is_checkout else "--branches"

    @property
    def upstream(self) -> str:
        return (Git(self.repo).tracking() if self.is_checkout else "refs/heads/") + self.default_branch

    def keep(self, snapshot: Snapshot, previous: Snapshot | None) -> None:
        """Copy in what only the checkout has. All that `previous` needs is here already."""
        lines = (line for line in self._objects(snapshot, previous) if line[0] != "-" and not self._is_loose(line))
        objects = {line.partition(" ")[0]: line for line in lines}
        for id, size in object_sizes(self.git, objects).items():
            if size > LARGEST_FILE and self._link(id):
                del objects[id]
        self._write_pack(objects.values(), self.folder)

    def copy_to_repo(self, snapshot: Snapshot) -> None:
        self._write_pack(self._objects(snapshot, None), self._repo_objects)

    @contextmanager
    def thin_pack(self, snapshot: Snapshot, previous: Snapshot | None) -> Iterator[BinaryIO | None]:
        """What `snapshot` needs beyond the default branch and `previous`, or None if that is nothing."""
        objects = self._objects(snapshot, previous)
        if all(line.startswith("-") for line in objects):
            yield None
            return
        with tempfile.TemporaryFile() as request:
            request.write(as_lines((f"-{snapshot.anchor}", *objects)))
            request.seek(0)
            with self._streaming("pack-objects", "--quiet", "--stdout", "--delta-base-offset", stdin=request) as pack:
                yield pack

    def receive(self, pieces: Iterable[bytes]) -> None:
        """Add a thin pack from someone else. git refuses a tree with `.git` or `..` in it."""
        with tempfile.TemporaryFile() as pack:
            pack.writelines(pieces)
            pack.seek(0)
            try:
                with self._streaming("index-pack", "--stdin", "--fix-thin", "--strict", stdin=pack) as output:
                    output.read()
            except GitError as error:
                raise PolyError(
                    f"Its snapshot does not match this repo, or is unsafe: {error.cause}",
                    hint=f"If the history of {self.default_branch} was rewritten, ask the author to share again.",
                ) from error

    def _objects(self, snapshot: Snapshot, previous: Snapshot | None) -> list[str]:
        """In the form that `git pack-objects` reads: `ID PATH` for an object, `-ID` for a base of deltas."""
        known_commits = {snapshot.anchor, *((*previous.commits, *previous.tips) if previous else ())}
        known_blobs = previous.blobs() if previous else {}
        lines = []
        if commits := [commit for commit in (*snapshot.commits, *snapshot.tips) if commit not in known_commits]:
            upstream = self.git.commit_of(self.upstream)
            revisions = [*commits, *(f"^{known}" for known in (*known_commits, upstream) if known)]
            lines = self.git.run("rev-list", "--objects-edge", "--stdin", stdin=as_lines(revisions)).split("\n")
        blobs = {blob: path for blob, path in snapshot.blobs().items() if blob not in known_blobs}
        lines += [f"{blob} {path.splitlines()[0]}" for blob, path in blobs.items()]
        return [line for line in lines if line]

    def _write_pack(self, lines: Iterable[str], objects: Path) -> None:
        if not (wanted := [line for line in lines if not line.startswith("-")]):
            return
        # git cannot rename a pack across file systems, so it is streamed to a second git that writes it in place.
        with tempfile.TemporaryFile() as request:
            request.write(as_lines(wanted))
            request.seek(0)
            writer = self.git if objects == self.folder else Git.at(self.repo)
            with (
                self._streaming("pack-objects", "--quiet", "--stdout", "--window=0", stdin=request) as pack,
                self._streaming("index-pack", "--stdin", stdin=pack, git=writer) as output,
            ):
                output.read()

    @contextmanager
    def _streaming(self, *arguments: str, stdin: BinaryIO, git: Git | None = None) -> Iterator[BinaryIO]:
        with (git or self.git).process(*arguments, stdin=stdin) as process:
            yield cast(BinaryIO, process.stdout)
            _, complaint = process.communicate()
            if process.returncode:
                raise GitError(arguments, process.returncode, complaint.decode(errors="replace"))

    def _link(self, id: str) -> bool:
        """Keep a large object by a hard link to the files that hold it, so that it is neither read nor copied."""
        loose = self._repo_objects / id[:2] / id[2:]
        indexes = (one for one in self._repo_objects.glob("pack/*.idx") if bytes.fromhex(id) in one.read_bytes())
        files = [loose] if loose.exists() else next(([one.with_suffix(".pack"), one] for one in indexes), [])
        for file in files:
            target = self.folder / file.relative_to(self._repo_objects)
            target.parent.mkdir(exist_ok=True)
            try:
                target.hardlink_to(file)
            except FileExistsError:
                continue
            except OSError:  # The checkout is on another file system.
                Path(shutil.copy(file, self.folder / "incoming")).replace(target)
        return bool(files)

    def _is_loose(self, line: str) -> bool:
        return (self.folder / line[:2] / line.partition(" ")[0][2:]).exists()

    @property
    def is_checkout(self) -> bool:
        return (self.repo / ".git").exists()

    @cached_property
    def _repo_objects(self) -> Path:
        usual = self.repo / ".git/objects"
        return usual if usual.is_dir() else self.repo / Git.at(self.repo).run("rev-parse", "--git-path", "objects")


def quoted(path: str) -> str:
    """As git reads a path that may hold a separator."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
    return f'"{escaped}"'
