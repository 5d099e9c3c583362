"""Taking a snapshot. It only reads the checkout: its index, stash, refs and files stay as they are."""

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.git import Git, GitError
from polyharness.workspace.objects import as_lines
from polyharness.workspace.snapshot.model import GITLINK, SYMLINK, File, Flag, Snapshot, Staged, is_safe_path
from polyharness.workspace.snapshot.operation import commits_named, git_folder, read_operation
from polyharness.workspace.snapshot.vault import Vault, quoted

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=none"),
)
_ABSENT = "000000"
_PLAIN_ENTRY = ord("H")
# What git gives a file under the usual umasks.
_USUAL_MODES = {stat.S_IFREG | bits for bits in (0o644, 0o664, 0o755, 0o775)}


@dataclass
class _Findings:
    head: str | None = None
    branch: str | None = None
    paths: set[str] = field(default_factory=set)
    gitlinks: set[str] = field(default_factory=set)
    moved_submodules: set[str] = field(default_factory=set)
    index: dict[str, list[Staged]] = field(default_factory=dict)
    flags: dict[str, list[Flag]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    may_have_intents: bool = False


def capture(vault: Vault, base: str, *, also: Iterable[str] = ()) -> Snapshot:
    """The state of the vault's checkout, with the paths in `also` even if they are unchanged or ignored."""
    try:
        return _capture(vault, base, also)
    except (GitError, FileNotFoundError):
        return _capture(vault, base, also)  # An agent can delete a file between its listing and its reading.


def _capture(vault: Vault, base: str, also: Iterable[str]) -> Snapshot:
    checkout, found = vault.repo, _Findings(paths=set(also))
    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(Git(checkout).fields, *_STATUS)
        _find_what_status_hides(checkout, found)
        _read_status(status.result(), found)
    if found.may_have_intents or found.flags:
        _find_intents(vault, found)
    anchor = _anchor(vault, found.head, base)
    if base not in (anchor, found.head) and not vault.git.commit_of(base):
        base = anchor  # A coworker moved the session's base to a commit that this checkout has not fetched.
    if anchor != found.head:
        _find_committed(vault, anchor, found)
    operation, uncarried = read_operation(checkout)
    found.left_out |= {f".git/{name}": "it holds options for git" for name in uncarried}
    for path in [path for path in found.paths if not is_safe_path(path)]:
        found.paths.remove(path)
        found.left_out[path] = "git cannot track that name"
    modes = _modes(checkout, found)
    links = {path: os.fsencode((checkout / path).readlink()) for path, mode in modes.items() if mode == SYMLINK}
    blobs = _store_blobs(
        vault,
        [path for path, mode in modes.items() if mode not in (None, SYMLINK)],
        links | {f".git/{name}": content for name, content in operation.items()},
    )
    return Snapshot(
        base=base,
        anchor=anchor,
        head=found.head,
        branch=found.branch,
        commits=sorted({base, found.head or base, *commits_named(vault.git, operation)}),
        index=found.index,
        flags={path: sorted(flags) for path, flags in found.flags.items()},
        files={path: File(mode=mode, blob=blobs[path]) if mode else None for path, mode in modes.items()},
        submodules=dict.fromkeys(found.gitlinks)
        | {path: Git(checkout / path).commit_of("HEAD") for path in found.moved_submodules},
        operation={name: blobs[f".git/{name}"] for name in operation},
        left_out=found.left_out,
    )


def _find_what_status_hides(checkout: Path, found: _Findings) -> None:
    """Files that the index tells git not to look at, and permissions other than the executable bit."""
    own = (git_folder(checkout) / "HEAD").stat().st_mode  # It shows the umask that git works under here.
    usual = _USUAL_MODES | {own, own | (own & 0o444) >> 2}
    folder = os.open(checkout, os.O_RDONLY)
    try:
        for row in Git(checkout).read("ls-files", "-v", "-z").split(b"\0")[:-1]:
            try:
                mode = os.lstat(row[2:], dir_fd=folder).st_mode
            except OSError:
                mode = 0
            if row[0] == _PLAIN_ENTRY and (mode in usual or not stat.S_ISREG(mode)):
                continue
            tag, path = chr(row[0]), os.fsdecode(row[2:])
            found.paths.add(path)
            if tag.islower():
                found.flags.setdefault(path, []).append("assume-unchanged")
            if tag in "Ss":
                found.flags.setdefault(path, []).append("skip-worktree")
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
            case ["u", _, _, *modes, _, first, second, third, path]:
                stages = enumerate(zip(modes, (first, second, third), strict=True), start=1)
                found.index[path] = [_staged(mode, id, stage) for stage, (mode, id) in stages if mode != _ABSENT]
                found.paths.add(path)
            case ["1", change, submodule, _, mode, _, _, id, path]:
                _note_change(found, path, change, mode, id)
                if submodule[1] == "C":
                    found.moved_submodules.add(path)
                if submodule[2:] not in ("..", ""):
                    found.left_out[f"{path}/"] = "changes inside a submodule are not carried"


def _note_change(found: _Findings, path: str, change: str, mode: str, id: str) -> None:
    found.paths.add(path)
    found.may_have_intents |= change[1] in "AD"
    if change[0] != ".":
        found.index[path] = [] if mode == _ABSENT else [_staged(mode, id, 0)]
    if mode == GITLINK:
        found.gitlinks.add(path)


def _find_intents(vault: Vault, found: _Findings) -> None:
    """Entries made by `git add -N`. Status hides one that has a flag, or whose file is gone."""
    tree = found.head or vault.git.run("mktree", stdin=b"")
    visible, invisible = (
        dict(zip(fields[1::2], fields[::2], strict=True))
        for way in ("--ita-visible-in-index", "--ita-invisible-in-index")
        for fields in [vault.git.fields("diff-index", "--cached", "-z", "--no-renames", way, tree, "--")]
    )
    for path, details in visible.items():
        if invisible.get(path) != details:
            _, mode, _, id, _ = details.split()
            found.paths.add(path)
            found.flags.setdefault(path, []).append("intent-to-add")
            found.index[path] = [_staged(mode, id, 0)]


def _staged(mode: str, id: str, stage: int) -> Staged:
    return Staged.model_validate({"mode": mode, "id": id, "stage": stage})


def _anchor(vault: Vault, head: str | None, base: str) -> str:
    starts = dict.fromkeys((head or base, base))
    return next(filter(None, (vault.git.attempt("merge-base", start, vault.upstream) for start in starts)), base)


def _find_committed(vault: Vault, anchor: str, found: _Findings) -> None:
    if found.head is None:
        found.paths.update(vault.git.fields("ls-tree", "-r", "-z", "--name-only", anchor))
        return
    fields = vault.git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", anchor, found.head)
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        found.paths.add(path)
        if details.split()[1] == GITLINK and path not in found.index:
            found.gitlinks.add(path)


def _modes(checkout: Path, found: _Findings) -> dict[str, str | None]:
    """The mode of each path on disk, or None where no file is."""
    real_folders = {"": True}

    def is_real_folder(path: str) -> bool:
        if path not in real_folders:
            real_folders[path] = is_real_folder(path.rpartition("/")[0]) and stat.S_ISDIR(_mode(checkout / path))
        return real_folders[path]

    modes: dict[str, str | None] = {}
    for path in sorted(found.paths):
        # Where a folder has become a link, the old path leads to some other file, perhaps outside the checkout.
        mode = _mode(checkout / path) if is_real_folder(path.rpartition("/")[0]) else 0
        if stat.S_ISLNK(mode):
            modes[path] = SYMLINK
        elif stat.S_ISREG(mode) and not os.access(checkout / path, os.R_OK):
            found.left_out[path] = "it cannot be read"
        elif stat.S_ISREG(mode):
            modes[path] = f"100{mode & 0o777:03o}"
        else:
            modes[path] = None
    return modes


def _mode(path: Path) -> int:
    try:
        return path.lstat().st_mode
    except OSError:
        return 0


def _store_blobs(vault: Vault, paths: list[str], contents: Mapping[str, bytes]) -> dict[str, str]:
    if not paths and not contents:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        sources = {path: path for path in paths}
        for number, (name, content) in enumerate(contents.items()):
            sources[name] = f"{scratch}/{number}"
            Path(sources[name]).write_bytes(content)
        store = ("-c", "core.fsync=objects", "hash-object", "-w", "--no-filters", "--stdin-paths")
        return dict(
            zip(sources, vault.git.run(*store, stdin=as_lines(map(quoted, sources.values()))).split(), strict=True)
        )
