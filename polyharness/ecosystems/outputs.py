"""Telling what an install or a build wrote from what a person or an agent wrote while it ran.

Nothing on disk says who wrote a file. So when git sees a change afterwards, the same work is done again in a scratch
copy of the checkout as it was. What changes there too is the tools'. All else is someone's work, and is left alone.
"""

import hashlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.ecosystems.borrowing import alone_in, ignore, pattern_for
from polyharness.git import NO_HOOKS, Git, GitError, head_commit
from polyharness.runner.running import CommandError
from polyharness.workspace.keeping.keep import Keep
from polyharness.workspace.keeping.made import tools_running
from polyharness.workspace.limits import is_oversized, refuse_too_many
from polyharness.workspace.private import note_down, noted
from polyharness.workspace.submodules import is_checked_out, submodule_pins

Again = Callable[[Mapping[Path, Path]], object]
"""Does the same work elsewhere. It is given the copy of each checkout."""
Lock = Callable[[Path], AbstractContextManager[object]]

# A pattern for a folder also hides what people put there later, but a pattern for each of very many files slows git.
_MOST_PATTERNS_IN_A_FOLDER = 100


@contextmanager
def leaving_no_change(checkouts: Iterable[Path], again: Again, *, lock: Lock = alone_in) -> Iterator[None]:
    """Afterwards the tools' new files are ignored, and the files that they rewrote are as they were."""
    with tempfile.TemporaryDirectory(prefix="poly-setup-") as scratch:
        starts = [_Start.of(checkout, Path(scratch), lock) for checkout in dict.fromkeys(checkouts)]
        try:
            with ExitStack() as running:
                for start in starts:
                    running.enter_context(tools_running(start.checkout))
                yield
        except CommandError:
            _undo_outputs(starts, again, lock)
            raise
        _undo_outputs(starts, again, lock)


@contextmanager
def ignoring_new_files(checkout: Path) -> Iterator[None]:
    """For a throwaway checkout, in which nobody works."""
    others = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    before = set(Git(checkout).fields(*others))
    try:
        yield
    finally:
        ignore(checkout, (pattern_for(name) for name in Git(checkout).fields(*others) if name not in before))


@dataclass(frozen=True)
class _Start:
    """A checkout as it was before the work."""

    checkout: Path
    head: str
    changed: dict[str, tuple[int, int] | None]
    """The files that differed from HEAD, each with its size and time."""
    saved: Path
    """Has copies of them."""

    @classmethod
    def of(cls, checkout: Path, scratch: Path, lock: Lock) -> Self:
        saved = Path(tempfile.mkdtemp(dir=scratch)).resolve()
        with lock(checkout):
            changes = _changes(checkout)
            refuse_too_many(checkout, [name for name, is_untracked in changes.items() if is_untracked])
            changed = {name: _stamp(checkout / name) for name in changes}
            _copy(changed, checkout, saved)
        return cls(checkout, head_commit(checkout) or "HEAD", changed, saved)

    def content(self, name: str) -> bytes | None:
        if name in self.changed:
            return _read(self.saved / name)
        with suppress(GitError):
            return Git(self.checkout).read("cat-file", "--filters", f"{self.head}:{name}")
        return None

    def copy_to(self, copy: Path) -> None:
        Git().run("clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", self.checkout, copy)
        Git(copy).run(*NO_HOOKS, "checkout", "--quiet", "--detach", self.head, "--")
        for name in (name for name in submodule_pins(copy) if is_checked_out(self.checkout, name)):
            without_git = shutil.ignore_patterns(".git")
            shutil.copytree(self.checkout / name, copy / name, symlinks=True, ignore=without_git, dirs_exist_ok=True)
        _copy(self.changed, self.saved, copy)


@dataclass(frozen=True)
class _Rewrite:
    checkout: Path
    name: str
    old: bytes

    def undo_if_known(self) -> bool:
        """A build that runs after each turn need not be rehearsed each time."""
        now = _read(self.checkout / self.name)
        if is_known := now == self.old or self._fingerprint(now) in noted(self.checkout, "rewrites"):
            _write(self.checkout / self.name, self.old)
        return is_known

    def undo(self, rehearsed: bytes | None) -> bool:
        """False if the tools' change cannot be taken out without touching lines that differ from what they wrote."""
        if rehearsed == self.old:
            return True
        note_down(self.checkout, "rewrites", [self._fingerprint(rehearsed)])
        now = _read(self.checkout / self.name)
        if (undone := self.old if now == rehearsed else _merged(now, rehearsed, self.old)) is not None:
            _write(self.checkout / self.name, undone)
        return undone is not None

    def undo_varying(self, rehearsed: bytes | None) -> None:
        """Those lines come out differently each time, as a date does. In case they held an edit, the file is kept."""
        if (undone := _merged(_read(self.checkout / self.name), rehearsed, self.old, "--theirs")) is not None:
            copy = Keep.within(self.checkout).copy(self.checkout, [self.name], by="setup").files / self.name
            _write(self.checkout / self.name, undone)
            progress.notice(f"A build rewrote {self.name}, so poly restored it. The build's version is {copy}.")

    def _fingerprint(self, new: bytes | None) -> str:
        return hashlib.sha256(ascii((self.name, self.old, new)).encode()).hexdigest()


def _undo_outputs(starts: Sequence[_Start], again: Again, lock: Lock) -> None:
    new, rewrites = dict[Path, set[str]](), list[_Rewrite]()
    for start in starts:
        with lock(start.checkout):
            new[start.checkout], rewritten = _written_since(start)
            rewrites += [one for one in rewritten if not one.undo_if_known()]
    if not any(new.values()) and not rewrites:
        return
    try:
        copies = _rehearse(starts, rewrites, again)
        for start in starts:
            made = _made_there_too(new[start.checkout], start.checkout, copies[start.checkout])
            others = {*new[start.checkout], *start.changed} - made
            ignore(start.checkout, map(pattern_for, _fewest_paths(made, others, start.checkout)))
        tangled: dict[_Rewrite, bytes | None] = {}
        for one in rewrites:
            with lock(one.checkout):
                rehearsed = _read(copies[one.checkout] / one.name)
                tangled |= {} if one.undo(rehearsed) else {one: rehearsed}
        copies = _rehearse(starts, rewrites, again) if tangled else copies
        for one, rehearsed in tangled.items():
            with lock(one.checkout):
                if _read(copies[one.checkout] / one.name) not in (rehearsed, one.old):
                    one.undo_varying(rehearsed)
    except (PolyError, OSError) as error:
        name = starts[0].checkout.name
        progress.notice(
            f"What set-up wrote in {name} could not be separated from your work, so it was left in place: {error}"
        )


def _made_there_too(new: set[str], checkout: Path, copy: Path) -> set[str]:
    """Under the same name, or beside it with the same content, as when a name holds the time."""
    rehearsed = set(Git(copy).fields("ls-files", "-z", "--others"))

    def is_renamed(name: str) -> bool:
        twins = (one for one in rehearsed - new if Path(one).parent == Path(name).parent and _is_plain(copy, one))
        content = _read(checkout / name) if _is_plain(checkout, name) else None
        return bool(content) and any(_read(copy / one) == content and not (checkout / one).exists() for one in twins)

    return {name for name in new if name in rehearsed or is_renamed(name)}


def _written_since(start: _Start) -> tuple[set[str], list[_Rewrite]]:
    """The files that are new, and those that were there."""
    checkout, now = start.checkout, _changes(start.checkout)
    new = {name for name, is_untracked in now.items() if is_untracked and not start.changed.get(name)}
    others = (name for name in {*now, *start.changed} - new if start.changed.get(name, ()) != _stamp(checkout / name))
    contents = {name: start.content(name) for name in others if _is_plain(checkout, name)}
    return new, [_Rewrite(checkout, name, old) for name, old in contents.items() if old is not None]


def _rehearse(starts: Sequence[_Start], rewrites: Iterable[_Rewrite], again: Again) -> dict[Path, Path]:
    """Work that fails in the copies shows less, and so leaves more for the person."""
    scratch, copies = starts[0].saved.parent, {}
    parents = {start.checkout.parent: Path(tempfile.mkdtemp(dir=scratch)) for start in starts}
    for start in starts:
        copies[start.checkout] = parents[start.checkout.parent] / start.checkout.name
        start.copy_to(copies[start.checkout])
    for one in (one for one in rewrites if _is_plain(copies[one.checkout], one.name)):
        _write(copies[one.checkout] / one.name, one.old)  # The copy lacks the checkout's own filters and line endings.
    for parent, copy in parents.items():  # A command may reach another checkout as `../name`.
        for neighbour in set(parent.iterdir()) - copies.keys():
            (copy / neighbour.name).symlink_to(neighbour)
    with suppress(PolyError):
        again(copies)
    return copies


def _merged(now: bytes | None, base: bytes | None, other: bytes | None, *options: str) -> bytes | None:
    with tempfile.TemporaryDirectory() as scratch, suppress(PolyError):
        if now is not None and base is not None and other is not None:
            files = {Path(scratch, "now"): now, Path(scratch, "base"): base, Path(scratch, "other"): other}
            for file, content in files.items():
                file.write_bytes(content)
            return Git(Path(scratch)).read("merge-file", "--stdout", *options, *files)
    return None


def _fewest_paths(made: Collection[str], others: Collection[str], checkout: Path, folder: str = "") -> Iterator[str]:
    """Each file of `made`, or a whole folder where it has very many and nothing else."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in made:
        first, slash, _ = name.removeprefix(folder).partition("/")
        groups[folder + first + slash].append(name)
    for path, names in sorted(groups.items()):
        if len(names) <= _MOST_PATTERNS_IN_A_FOLDER:
            yield from sorted(names)
        elif any(one.startswith(path) for one in others) or Git(checkout).run("--literal-pathspecs", "ls-files", path):
            yield from _fewest_paths(names, others, checkout, path)
        else:
            yield path


def _changes(checkout: Path) -> Mapping[str, bool]:
    """Each path that differs from HEAD, and whether it is untracked."""
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    return {row[3:]: row[0] == "?" for row in Git(checkout).fields(*status)}


def _copy(names: Collection[str], source: Path, target: Path) -> None:
    for name in sorted(name for name in names if not name.endswith("/") and not is_oversized(source / name)):
        with suppress(OSError):
            if (target / name).parent.resolve() == (target / name).parent:
                remove_tree(target / name)
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source / name, target / name, follow_symlinks=False)


def _is_plain(checkout: Path, name: str) -> bool:
    path = checkout.resolve() / name
    return path.resolve() == path and not path.is_dir() and not is_oversized(path)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_size, status.st_mtime_ns
    return None


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write(path: Path, content: bytes) -> None:
    if content != _read(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
