"""Taking a snapshot. It only reads the checkout: its index, stash, refs and files stay as they are."""

import json
import os
import re
import stat
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Self

from polyharness.base.job import current_job
from polyharness.git import Git, GitError
from polyharness.workspace.checkout import STATUS
from polyharness.workspace.conversions import minding_modes, unlike_a_fresh_checkout, usual_modes
from polyharness.workspace.earlier import earlier_files
from polyharness.workspace.limits import LARGEST_FILE, refuse_too_many
from polyharness.workspace.objects import GITLINK, as_lines, object_sizes
from polyharness.workspace.operation import commits_named, git_folder, read_operation
from polyharness.workspace.snapshot.model import (
    BRANCH_NAME,
    SYMLINK,
    File,
    Flag,
    Oversized,
    Snapshot,
    Staged,
    is_safe_path,
)
from polyharness.workspace.snapshot.objects import SnapshotObjects, quoted
from polyharness.workspace.snapshot.sparse import read_sparse

_STAT_DIFFERS = (
    *("-c", "core.trustCtime=true", "-c", "core.checkStat=default", "-c", "core.fsmonitor=false"),
    *("diff-files", "-z", "--name-only", "--ignore-submodules=all"),
)
_ABSENT = "000000"
_ENTRY_START = re.compile(rb"\0. ")
_FLAGGED_ENTRY = re.compile(rb"\0([^H]) ([^\0]*)")
_MODE, _CHANGE_TIME = attrgetter("st_mode"), attrgetter("st_ctime_ns")
_BATCH = 128
_FEW_FILES = 1000
"""Up to here, looking at each is quicker than starting git."""
_COARSEST_CLOCK_NS = 2_000_000_000


@dataclass
class CaptureCache:
    """What one capture tells the next, so that its cost follows what has changed. Losing it only costs time."""

    checkout: int
    """The inode of its folder. Several checkouts can use one folder of objects."""
    compared_until: int = 0
    """A file that has not changed since this time holds what git would write, unless it is among `unsettled`."""
    unsettled: list[str] = field(default_factory=list)
    anchors: dict[str, str] = field(default_factory=dict)
    """By the commits that it was worked out from."""

    @classmethod
    def read(cls, objects: Path, checkout: Path) -> Self:
        inode = checkout.stat().st_ino
        with suppress(OSError, ValueError, TypeError):
            if (memo := cls(**json.loads((objects / "memo.json").read_bytes()))).checkout == inode:
                return memo
        return cls(inode)

    def write(self, objects: Path) -> None:
        with suppress(OSError):
            (objects / "memo.json").write_text(json.dumps(asdict(self)))


@dataclass
class _Findings:
    head: str | None = None
    branch: str | None = None
    paths: set[str] = field(default_factory=set)
    unstaged: set[str] = field(default_factory=set)
    """Where the disk may differ from the index."""
    touched: set[str] = field(default_factory=set)
    """Tracked files that were written since the last capture."""
    gitlinks: set[str] = field(default_factory=set)
    moved_submodules: set[str] = field(default_factory=set)
    index: dict[str, list[Staged]] = field(default_factory=dict)
    flags: dict[str, list[Flag]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    oversized: dict[str, Oversized] = field(default_factory=dict)
    may_have_intents: bool = False


def capture(objects: SnapshotObjects, base: str, *, also: Collection[str] = (), branches: bool = True) -> Snapshot:
    """The state of the vault's checkout, with the paths in `also` even if they are unchanged or ignored."""
    try:
        return _capture(objects, base, also, branches)
    except (GitError, FileNotFoundError):
        # An agent can delete a file between its listing and its reading.
        return _capture(objects, base, also, branches)


def carrying(objects: SnapshotObjects, snapshot: Snapshot, paths: Iterable[str]) -> Snapshot:
    """`snapshot` with some of its oversized files read after all."""
    blobs = _store_blobs(objects, list(paths), {})
    files = {path: File(mode=_file_mode((objects.repo / path).lstat()), blob=blob) for path, blob in blobs.items()}
    carried = {path: snapshot.oversized[path].model_copy(update={"is_carried": True}) for path in blobs}
    return snapshot.model_copy(update={"files": snapshot.files | files, "oversized": snapshot.oversized | carried})


def _capture(objects: SnapshotObjects, base: str, also: Iterable[str], with_branches: bool) -> Snapshot:
    checkout, found = objects.repo, _Findings(paths=set(also))
    memo, started, job = CaptureCache.read(objects.folder, checkout), time.time_ns(), current_job()
    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(
            job.doing(Git(checkout).fields), *minding_modes(checkout), *STATUS, "--ignore-submodules=none"
        )
        _find_what_status_hides(checkout, found, memo)
        earlier = earlier_files(checkout)
        rows = [row for row in status.result() if row[0] != "?" or row[2:] not in earlier]
    _read_status(rows, found)
    refuse_too_many(checkout, [row[2:] for row in rows if row[0] == "?"])
    if found.may_have_intents or found.flags:
        _find_intents(objects, found)
    refs = Git(checkout).refs("refs/heads", objects.upstream)
    anchor = _anchor(objects, found.head, base, refs.get(objects.upstream), memo)
    if base not in (anchor, found.head) and not objects.git.commit_of(base):
        base = anchor  # A coworker moved the session's base to a commit that this checkout has not fetched.
    if anchor != found.head:
        _find_committed(objects, anchor, found)
    converted = unlike_a_fresh_checkout(checkout, found.touched - found.paths)
    found.paths |= converted
    operation, uncarried = read_operation(checkout)
    found.left_out |= {f".git/{name}": "it contains options for git" for name in uncarried}
    files, operation_blobs = _store_files(objects, found, operation)
    branches, tips = _other_branches(objects, refs, found, anchor) if with_branches else ({}, [])
    memo.compared_until, memo.unsettled = started - _COARSEST_CLOCK_NS, sorted(found.paths)
    memo.write(objects.folder)
    return Snapshot(
        base=base,
        anchor=anchor,
        head=found.head,
        branch=found.branch,
        commits=sorted({base, found.head or base, *commits_named(objects.git, operation)}),
        index=found.index,
        flags={path: sorted(flags) for path, flags in found.flags.items()},
        files=files,
        submodules=dict.fromkeys(found.gitlinks)
        | {path: Git(checkout / path).commit_of("HEAD") for path in found.moved_submodules},
        operation=operation_blobs,
        left_out=found.left_out,
        oversized=found.oversized,
        branches=branches,
        tips=tips,
        sparse=read_sparse(checkout),
    )


def _find_what_status_hides(checkout: Path, found: _Findings, memo: CaptureCache) -> None:
    """Files that the index tells git not to look at, permissions other than the executable bit, and recent writes."""
    listing, usual = Git(checkout).read("ls-files", "-v", "-z"), usual_modes(checkout)
    unsettled = set(map(os.fsencode, memo.unsettled))
    for tag, name in _FLAGGED_ENTRY.findall(b"\0" + listing):
        flags: list[Flag] = ["assume-unchanged"] if tag.islower() else []
        flags += ["skip-worktree"] if tag in b"Ss" else []
        found.paths.add(path := os.fsdecode(name))
        found.flags |= {path: flags} if flags else {}
    index = git_folder(checkout) / "index"
    if listing.count(b"\0") > _FEW_FILES and index.exists() and index.stat().st_ctime_ns < memo.compared_until:
        # The last capture saw every file as this index has it, so git can tell which have been touched since.
        names = [*{*Git(checkout).read(*_STAT_DIFFERS).split(b"\0")[:-1], *unsettled}]
    else:
        names = _ENTRY_START.split(b"\0" + listing[:-1])[1:] if listing else []
    for name, status in _unusual_or_recent(checkout, names, usual, memo.compared_until, unsettled):
        if stat.S_ISREG(status.st_mode):
            found.paths |= set() if status.st_mode in usual else {os.fsdecode(name)}
            is_touched = status.st_ctime_ns >= memo.compared_until or name in unsettled
            found.touched |= {os.fsdecode(name)} if is_touched and status.st_size <= LARGEST_FILE else set()


def _unusual_or_recent(
    checkout: Path, names: list[bytes], usual: set[int], since: int, wanted: set[bytes]
) -> Iterator[tuple[bytes, os.stat_result]]:
    """Those, the `wanted` ones and some neighbours. Most of a checkpoint is spent here, so it takes batches."""
    folder = os.open(checkout, os.O_RDONLY)
    lstat = partial(os.lstat, dir_fd=folder)
    try:
        for batch in (names[start : start + _BATCH] for start in range(0, len(names), _BATCH)):
            with suppress(OSError):
                statuses = list(map(lstat, batch))
                is_old = max(map(_CHANGE_TIME, statuses)) < since and wanted.isdisjoint(batch)
                if not (is_old and usual.issuperset(map(_MODE, statuses))):
                    yield from zip(batch, statuses, strict=True)
                continue
            for name in batch:
                with suppress(OSError):
                    yield name, lstat(name)
    finally:
        os.close(folder)


def _read_status(rows: Iterable[str], found: _Findings) -> None:
    for row in rows:
        match row.split(" ", {"#": 2, "1": 8, "u": 10, "?": 1}[row[0]]):
            case ["#", "branch.oid", head]:
                found.head = None if head == "(initial)" else head
            case ["#", "branch.head", branch]:
                found.branch = None if branch == "(detached)" else branch
            case ["?", path] if path.endswith("/"):
                found.left_out[path] = "it is a git repository of its own"
            case ["?", path]:
                found.paths.add(path)
                found.unstaged.add(path)
            case ["u", _, _, *modes, _, first, second, third, path]:
                stages = enumerate(zip(modes, (first, second, third), strict=True), start=1)
                found.index[path] = [_staged(mode, id, stage) for stage, (mode, id) in stages if mode != _ABSENT]
                found.paths.add(path)
            case ["1", change, submodule, _, mode, _, _, id, path]:
                _note_change(found, path, change, mode, id)
                if submodule[1] == "C":
                    found.moved_submodules.add(path)
                if submodule[2:] not in ("..", ""):
                    found.left_out[f"{path}/"] = "changes inside a submodule are not included"


def _note_change(found: _Findings, path: str, change: str, mode: str, id: str) -> None:
    found.paths.add(path)
    found.may_have_intents |= change[1] in "AD"
    if change[1] != ".":
        found.unstaged.add(path)
    if change[0] != ".":
        found.index[path] = [] if mode == _ABSENT else [_staged(mode, id, 0)]
    if mode == GITLINK:
        found.gitlinks.add(path)


def _find_intents(objects: SnapshotObjects, found: _Findings) -> None:
    """Entries made by `git add -N`. Status hides one that has a flag, or whose file is gone."""
    tree = found.head or objects.git.run("mktree", stdin=b"")
    visible, invisible = (
        dict(zip(fields[1::2], fields[::2], strict=True))
        for way in ("--ita-visible-in-index", "--ita-invisible-in-index")
        for fields in [objects.git.fields("diff-index", "--cached", "-z", "--no-renames", way, tree, "--")]
    )
    for path, details in visible.items():
        if invisible.get(path) != details:
            _, mode, _, id, _ = details.split()
            found.paths.add(path)
            found.flags.setdefault(path, []).append("intent-to-add")
            found.index[path] = [_staged(mode, id, 0)]


def _staged(mode: str, id: str, stage: int) -> Staged:
    return Staged.model_validate({"mode": mode, "id": id, "stage": stage})


def _anchor(objects: SnapshotObjects, head: str | None, base: str, upstream: str | None, memo: CaptureCache) -> str:
    if upstream is None:
        return base
    if (key := f"{head} {base} {upstream}") not in memo.anchors:
        found = (
            start if start == upstream else objects.git.merge_base(start, upstream)
            for start in dict.fromkeys((head or base, base))
        )
        memo.anchors = {key: next(filter(None, found), base)}
    return memo.anchors[key]


def _other_branches(
    objects: SnapshotObjects, refs: Mapping[str, str], found: _Findings, anchor: str
) -> tuple[dict[str, str], list[str]]:
    """With their unpushed tips. Every clone has the default branch, so that counts only with commits of its own."""
    branches = {ref.removeprefix("refs/heads/"): tip for ref, tip in refs.items() if ref.startswith("refs/heads/")}
    branches.pop(found.branch or "", None)
    for name in [name for name in branches if not (name.isprintable() and re.match(BRANCH_NAME, name))]:
        found.left_out[f".git/refs/heads/{name}"] = "a branch of that name is not included"
        del branches[name]
    tips = set(branches.values()) - {anchor, refs.get(objects.upstream, anchor)}
    if tips:
        tips &= set(objects.git.run("rev-list", *tips, "--not", objects.pushed, "--").split())
    if branches.get(objects.default_branch) not in tips:
        branches.pop(objects.default_branch, None)
    return branches, sorted(tips)


def _find_committed(objects: SnapshotObjects, anchor: str, found: _Findings) -> None:
    if found.head is None:
        found.paths.update(objects.git.fields("ls-tree", "-r", "-z", "--name-only", anchor))
        return
    for path, details in objects.git.changes(anchor, found.head, "--ignore-submodules=none").items():
        found.paths.add(path)
        if details[1] == GITLINK and path not in found.index:
            found.gitlinks.add(path)


def _store_files(
    objects: SnapshotObjects, found: _Findings, operation: Mapping[str, bytes]
) -> tuple[dict[str, File | None], dict[str, str]]:
    """The snapshot's files, and the blobs of `operation`."""
    for path in [path for path in found.paths if not is_safe_path(path)]:
        found.paths.remove(path)
        found.left_out[path] = "git cannot track that name"
    modes = _modes(objects.repo, found)
    links = {path: os.fsencode((objects.repo / path).readlink()) for path, mode in modes.items() if mode == SYMLINK}
    blobs = _store_blobs(
        objects,
        [path for path, mode in modes.items() if mode not in (None, SYMLINK)],
        links | {f".git/{name}": content for name, content in operation.items()},
    )
    files = {path: File(mode=mode, blob=blobs[path]) if mode else None for path, mode in modes.items()}
    return files | _oversized_as_staged(objects, found), {name: blobs[f".git/{name}"] for name in operation}


def _oversized_as_staged(objects: SnapshotObjects, found: _Findings) -> dict[str, File]:
    """One that git itself holds as it is on disk is not left out at all."""
    if not found.oversized:
        return {}
    rows = objects.git.entries("ls-files", "-z", "--stage", "--", *found.oversized)
    entries = ((path, *details) for path, details in rows if path in found.oversized)
    staged = {path: File(mode=mode, blob=id) for path, mode, id, stage in entries if stage == "0" and mode != GITLINK}
    sizes = object_sizes(objects.git, (file.blob for file in staged.values()))
    for path, file in staged.items():
        is_unchanged = path not in found.unstaged and path not in found.flags
        if is_unchanged and sizes.get(file.blob) == found.oversized[path].size:
            del found.oversized[path]
    return {path: file for path, file in staged.items() if "intent-to-add" not in found.flags.get(path, ())}


def _modes(checkout: Path, found: _Findings) -> dict[str, str | None]:
    """The mode of each path on disk, or None where there is no file to read."""
    real_folders = {"": True}

    def is_real_folder(path: str) -> bool:
        if path not in real_folders:
            real_folders[path] = is_real_folder(path.rpartition("/")[0]) and stat.S_ISDIR(_mode(checkout / path))
        return real_folders[path]

    modes: dict[str, str | None] = {}
    for path in sorted(found.paths):
        # Where a folder has become a link, the old path leads to some other file, perhaps outside the checkout.
        mode = _mode(checkout / path) if is_real_folder(path.rpartition("/")[0]) else 0
        if not stat.S_ISREG(mode):
            modes[path] = SYMLINK if stat.S_ISLNK(mode) else None
        elif (status := (checkout / path).lstat()).st_size > LARGEST_FILE:
            modes[path], found.oversized[path] = None, Oversized(size=status.st_size, modified=status.st_mtime_ns)
        elif os.access(checkout / path, os.R_OK):
            modes[path] = _file_mode(status)
        else:
            found.left_out[path] = "it cannot be read"
    return modes


def _file_mode(status: os.stat_result) -> str:
    return f"100{status.st_mode & 0o777:03o}"


def _mode(path: Path) -> int:
    try:
        return path.lstat().st_mode
    except OSError:
        return 0


def _store_blobs(objects: SnapshotObjects, paths: list[str], contents: Mapping[str, bytes]) -> dict[str, str]:
    if not paths and not contents:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        sources = {path: path for path in paths}
        for number, (name, content) in enumerate(contents.items()):
            sources[name] = f"{scratch}/{number}"
            Path(sources[name]).write_bytes(content)
        store = ("-c", "core.fsync=objects", "hash-object", "-w", "--no-filters", "--stdin-paths")
        return dict(
            zip(sources, objects.git.run(*store, stdin=as_lines(map(quoted, sources.values()))).split(), strict=True)
        )
