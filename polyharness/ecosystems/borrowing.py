"""Keeping installs and links out of commits.

Some links can only be made by editing a project's files. Such a file is borrowed: its content is saved, git is told to
overlook it, and it is given back afterwards. The record is on disk, so the next run gives back what a killed one held.
"""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.files import locked, write_atomically
from polyharness.git import Git
from polyharness.workspace.keeping.keep import Keep
from polyharness.workspace.private import note_down, noted
from polyharness.workspace.private import private_folder as private_folder


def ignore(checkout: Path, patterns: Iterable[str]) -> None:
    """Have git overlook untracked files, in this checkout alone."""
    _change_excludes(checkout, add=patterns)


def alone_in(checkout: Path) -> AbstractContextManager[None]:
    """A consumer packs its upstream while that upstream may be installing, with its manifests borrowed."""
    return locked(private_folder(checkout) / "manifests.lock", quiet=True)


def ledger_for(scratch: Path) -> Path:
    """Beside that folder, in which the repo's code can write. Format 1 had it inside."""
    if not (ledger := scratch.with_name(f"{scratch.name}.borrowed.json")).exists():
        with locked(scratch.with_name("ledgers.lock"), quiet=True):
            if not ledger.exists():
                earlier = scratch / "borrowed.json"
                earlier.rename(ledger) if earlier.exists() else write_atomically(ledger, "{}")
    return ledger


def pattern_for(name: str) -> str:
    """The ignore pattern for exactly this path from the checkout's root."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?")


@dataclass(frozen=True)
class Borrower:
    checkout: Path
    ledger: Path

    @contextmanager
    def borrowing(self, *paths: Path) -> Iterator[None]:
        try:
            self.borrow(*paths)
            yield
        finally:
            if paths:
                self.give_back(*paths)

    def borrow(self, *paths: Path) -> None:
        held = self._held()
        new = {name: path for path in paths if (name := self._name(path)) not in held}
        if not new:
            return
        listed = Git(self.checkout).fields("--literal-pathspecs", "ls-files", "-z", "-t", "--", *new)
        tracked = {row[2:] for row in listed}
        overlooked = {row[2:] for row in listed if row[0] == "S"}
        excluded = _excludes(self.checkout)[1]
        for name, path in new.items():
            was_hidden = name in overlooked if name in tracked else pattern_for(name) in excluded
            hiding = None if was_hidden else "index" if name in tracked else "exclude"
            held[name] = {"content": path.read_bytes().decode("latin-1") if path.is_file() else None, "hiding": hiding}
        write_atomically(self.ledger, json.dumps(held))
        self._mark("--skip-worktree", [name for name in new if held[name]["hiding"] == "index"])
        ignore(self.checkout, (pattern_for(name) for name in new if held[name]["hiding"] == "exclude"))

    def settle(self) -> None:
        """Note what is still held as the tools have left it. A later change to such a file is somebody's own."""
        if held := self._held():
            write_atomically(self.ledger, json.dumps({n: one | {"left": self._digest(n)} for n, one in held.items()}))

    def give_back(self, *paths: Path) -> None:
        """With no paths, everything that is held."""
        held = self._held()
        returned = {name: held.pop(name) for name in list(map(self._name, paths) if paths else held) if name in held}
        if not returned:
            return
        if edited := [name for name, one in returned.items() if self._has_changed_since(name, one.get("left"))]:
            self.keep_aside(*(self.checkout / name for name in edited))
        for name, record in returned.items():
            _restore(self.checkout / name, record["content"])
        self._mark("--no-skip-worktree", [name for name, record in returned.items() if record["hiding"] == "index"])
        patterns = {pattern_for(name) for name, record in returned.items() if record["hiding"] == "exclude"}
        _change_excludes(self.checkout, drop=patterns)
        write_atomically(self.ledger, json.dumps(held))

    def keep_aside(self, *paths: Path) -> None:
        """Save somebody's edits to borrowed files, which giving them back would undo."""
        if edited := [self._name(path) for path in paths if path.is_file()]:
            kept = Keep.within(self.checkout).copy(self.checkout, edited, by="setup")
            progress.notice(f"Linking had to put back {', '.join(edited)}. Your version is in {kept.files}.")

    def _held(self) -> dict[str, dict[str, str | None]]:
        return dict(json.loads(self.ledger.read_bytes())) if self.ledger.exists() else {}

    def _has_changed_since(self, name: str, digest: str | None) -> bool:
        return digest is not None and self._digest(name) not in (digest, None)

    def _digest(self, name: str) -> str | None:
        path = self.checkout / name
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None

    def _name(self, path: Path) -> str:
        return path.relative_to(self.checkout).as_posix()

    def _mark(self, flag: str, names: list[str]) -> None:
        git = Git(self.checkout)
        if names and (tracked := git.fields("--literal-pathspecs", "ls-files", "-z", "--", *names)):
            git.run("update-index", flag, "--", *tracked)


def _restore(path: Path, content: str | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif path.parent.is_dir() and not (path.is_file() and path.read_bytes() == content.encode("latin-1")):
        path.write_bytes(content.encode("latin-1"))


def _excludes(checkout: Path) -> tuple[Path, list[str]]:
    plain = checkout / ".git"
    path = plain / "info/exclude"
    if not plain.is_dir():
        path = checkout / Git(checkout).run("rev-parse", "--git-path", "info/exclude")
    return path, path.read_text("utf-8", "surrogateescape").splitlines() if path.exists() else []


def _change_excludes(checkout: Path, *, add: Iterable[str] = (), drop: Container[str] = ()) -> None:
    """A repo's own set-up and its consumers' links write here at the same time."""
    with locked(private_folder(checkout) / "exclude.lock"):
        path, before = _excludes(checkout)
        lines = [line for line in before if line not in drop]
        lines += [pattern for pattern in dict.fromkeys(add) if pattern not in before]
        if lines != before:
            note_down(checkout, "ignored", set(lines) - {*before, *noted(checkout, "ignored")})
            write_atomically(path, "".join(f"{line}\n" for line in lines).encode("utf-8", "surrogateescape"))
