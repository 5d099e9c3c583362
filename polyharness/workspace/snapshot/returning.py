"""Taking a checkout back to one of its own earlier snapshots, in such a way that it can be taken forward again.

A snapshot holds no ignored file, and what is ignored can differ between the two. So a file stays if the earlier state
would not have seen it, and an ignored file that is in the way is first taken into the snapshot of the present.
"""

import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.git import NO_HOOKS, Git
from polyharness.workspace.earlier import earlier_files
from polyharness.workspace.keeping.overwriting import in_the_way
from polyharness.workspace.objects import GITLINK, nul_separated, object_sizes
from polyharness.workspace.operation import git_folder
from polyharness.workspace.snapshot.capture import capture
from polyharness.workspace.snapshot.model import SYMLINK, File, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.restore import differences, restore, write_files

_ABSENT = "000000"


@dataclass(frozen=True)
class Return:
    objects: SnapshotObjects
    now: Snapshot
    """With every file that the return would delete or overwrite."""
    wanted: Snapshot
    trees: tuple[str, str]
    """The files of both, as trees that `objects` can compare."""

    @classmethod
    def prepare(
        cls, objects: SnapshotObjects, base: str, then: Snapshot, *, branches: bool, left: Sequence[Snapshot] = ()
    ) -> Self:
        """It changes nothing. `left` has the states that earlier returns began to leave before they were cut short."""
        _check(objects, then)
        now = capture(objects, base, branches=branches)
        before, after = _tree_of(objects, now), _tree_of(objects, then)
        staying = _staying(objects, [(now, before), *((one, _tree_of(objects, one)) for one in reversed(left))], after)
        followers = dict.fromkeys(now.submodules)  # One that has moved since goes back to its pin.
        wanted = then.model_copy(update={"files": then.files | staying, "submodules": followers | then.submodules})
        after = _tree_of(objects, wanted) if staying else after
        if obstacles := _obstacles(objects, now, before, after):
            now = capture(objects, base, also=obstacles, branches=branches)
            before = _tree_of(objects, now)
        return cls(objects, now, wanted, (before, after))

    @property
    def moved_branches(self) -> list[str]:
        """Other than the one that will be checked out. A branch that was made since stays."""
        here = Git(self.objects.repo).refs("refs/heads")
        return sorted(name for name, tip in self.wanted.branches.items() if here.get(f"refs/heads/{name}") != tip)

    @property
    def changes_anything(self) -> bool:
        now, wanted = self.now, self.wanted
        parts = ("head", "branch", "index", "flags", "operation", "sparse", "submodules")
        modes = (
            {path: file.mode for path, file in one.files.items() if file and file.mode not in ("100644", "100755")}
            for one in (now, wanted)
        )
        return (
            self.trees[0] != self.trees[1]
            or any(getattr(now, part) != getattr(wanted, part) for part in parts)
            or next(modes) != next(modes)
            or bool(self.moved_branches)
        )

    def carry_out(self) -> dict[str, str]:
        """`now` must have been kept. Returns what is not as it was, with a reason for each path."""
        git, wanted = Git(self.objects.repo), self.wanted
        kept = self.now.model_copy(update={"commits": [*self.now.commits, *self.now.tips]})
        set_aside = restore(self.objects, wanted, over=kept, by="rewind")
        for name in self.moved_branches:
            git.attempt(*NO_HOOKS, "update-ref", "-m", "poly rewind", f"refs/heads/{name}", wanted.branches[name])
        try:
            found = differences(self.objects, wanted)
        except PolyError as error:  # As when thousands of files are no longer ignored.
            return {".": f"{error.message} {error.hint or ''}".strip()} | set_aside
        expected = {*wanted.left_out, *(f".git/refs/heads/{name}" for name in {*self.now.branches, self.now.branch})}
        return {path: reason for path, reason in found.items() if path not in expected} | set_aside


def _check(objects: SnapshotObjects, then: Snapshot) -> None:
    if (lock := git_folder(objects.repo) / "index.lock").exists():
        raise PolyError(
            "Another git process is running in it.",
            hint=f"Wait for it to finish. If no git process is running, delete {lock}.",
        )
    needed = {then.anchor, *then.commits, *then.tips, *then.blobs()}
    if missing := needed - object_sizes(objects.git, needed).keys():
        hint = "The history of its default branch may have been rewritten. Choose a later turn."
        raise PolyError(f"It no longer has {min(missing)[:10]}, which that state builds on.", hint=hint)


def _tree_of(objects: SnapshotObjects, snapshot: Snapshot) -> str:
    if not snapshot.files:
        return objects.git.tree_of(snapshot.anchor)
    files = {path: file for path, file in snapshot.files.items() if path not in snapshot.submodules or file}
    gone = (f"0 {'0' * len(snapshot.anchor)}\t{path}" for path, file in files.items() if not file)
    there = (f"{_git_mode(file)} {file.blob}\t{path}" for path, file in files.items() if file)
    with tempfile.TemporaryDirectory() as scratch:
        git = objects.git.with_env(GIT_INDEX_FILE=f"{scratch}/index")
        plain = (*NO_HOOKS, "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        git.run(*plain, "read-tree", snapshot.anchor)
        git.run(*plain, "update-index", "-z", "--index-info", stdin=nul_separated([*gone, *there]))
        return git.run(*plain, "write-tree")


def _git_mode(file: File) -> str:
    return SYMLINK if file.mode == SYMLINK else "100755" if int(file.mode, 8) & 0o100 else "100644"


def _staying(objects: SnapshotObjects, holders: Sequence[tuple[Snapshot, str]], target: str) -> dict[str, File]:
    """The files that `target` lacks only because it ignored them. The first of `holders` is the present.

    A return that was cut short may have deleted such a file, or brought one to light that was ignored before it.
    """
    staying: dict[str, File] = {}
    private = earlier_files(objects.repo) | earlier_files(objects.repo, tracked=True)  # No snapshot holds these either.
    for place, (holder, tree) in enumerate(holders):
        going = _files_only_in(objects.git, tree, target, holder)
        unseen = _ignored_in(objects, target, going) | (private & going.keys())
        for _, earlier in holders[place + 1 :]:
            unseen |= _ignored_in(objects, earlier, going.keys() & _files_only_in(objects.git, tree, earlier, holder))
        staying |= {path: going[path] for path in unseen}
    return staying


def _files_only_in(git: Git, tree: str, other: str, snapshot: Snapshot) -> dict[str, File]:
    """Those of `snapshot`, whose tree is `tree`, that could stay without standing where `other` has something."""
    changes = git.changes(other, tree, "--diff-filter=AD") if tree != other else {}
    lost = {path for path, (_, mode, *_) in changes.items() if mode == _ABSENT}
    folders = {str(folder) for path in lost for folder in PurePosixPath(path).parents}
    return {
        path: snapshot.files.get(path) or File(mode=mode, blob=blob)
        for path, (_, mode, _, blob, _) in changes.items()
        if mode not in (_ABSENT, GITLINK)
        and path not in folders
        and lost.isdisjoint(map(str, PurePosixPath(path).parents))
    }


def _ignored_in(objects: SnapshotObjects, tree: str, paths: Collection[str]) -> set[str]:
    """By the rules that `tree` has, and the machine's own."""
    if not paths:
        return set()
    rules: Mapping[str, File] = {
        path: File(mode=mode, blob=blob)
        for path, (mode, _, blob) in objects.git.entries("ls-tree", "-r", "-z", tree)
        if PurePosixPath(path).name == ".gitignore" and mode.startswith("100")
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_files(objects.git, Path(scratch), rules)
        where = ("-C", scratch, "--git-dir", git_folder(objects.repo), "--work-tree", scratch)
        # It takes no literal pathspecs, but `./` keeps a name from being read as magic.
        asked = nul_separated(f"./{path}" for path in paths)
        with Git(objects.repo).process(
            *where, "check-ignore", "--no-index", "-z", "--stdin", stdin=subprocess.PIPE
        ) as process:
            answer, complaint = process.communicate(asked)
        if process.returncode > 1:
            raise PolyError(f"git cannot tell what was ignored then: {complaint.decode(errors='replace').strip()}")
    return {path.decode(errors="surrogateescape").removeprefix("./") for path in answer.split(b"\0")[:-1]}


def _obstacles(objects: SnapshotObjects, now: Snapshot, before: str, after: str) -> list[str]:
    changes = objects.git.changes(before, after, "--diff-filter=AD") if before != after else {}
    added = [path for path, (_, mode, *_) in changes.items() if mode not in (_ABSENT, GITLINK)]
    repos_inside = tuple(path for path in now.left_out if path.endswith("/"))
    found = in_the_way(objects.repo, added, changes.keys() - added)
    return [path for path in found if not path.startswith(repos_inside)]
