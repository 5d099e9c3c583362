"""The private place for what poly had to take out of a workspace.

A thing is moved here whole, and only then is anything deleted from it: what git or a tool is shown to make again.
So what poly has never heard of is kept, and a file of any size is kept without being read.
"""

import filecmp
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree, write_atomically
from polyharness.git import NO_HOOKS, Git
from polyharness.workspace.keeping.inventory import Inventory, take_inventory
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.private import private_folder

FORMAT = 1
SETUP_STATE = "setup.json"


class KeptRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = FORMAT
    by: str
    """The command that took it."""
    repo: str | None = None
    """If it is a checkout of the session."""
    names: list[str]
    """Its paths, from the folder that it was taken out of."""
    only_copies: list[str]
    """What it holds that no remote has, in words."""
    rewritable: list[str] = Field(default_factory=list)
    """In a checkout, the files that were deleted because git can write them again."""


@dataclass(frozen=True)
class Kept:
    folder: Path
    record: KeptRecord

    @property
    def files(self) -> Path:
        return self.folder / "files"

    def bring_back(self, root: Path) -> bool:
        """False if its place is taken. A run that was killed is finished by the next."""
        names = [name for name in self.record.names if os.path.lexists(self.files / name)]
        if any(os.path.lexists(root / name) for name in names):
            return False
        for name in names:
            _rewrite(self.files / name, self.record.rewritable)
            _move(self.files / name, root / name)
        self.drop()
        return True

    def is_same_as_in(self, root: Path) -> bool:
        """Whether `root` still has each file as it was copied, and each folder at all."""
        files = [name for name in self.record.names if (self.files / name).is_file()]
        same, _, _ = filecmp.cmpfiles(self.files, root, files, shallow=False)
        return same == files and all(os.path.lexists(root / name) for name in self.record.names)

    def relabel(self, *, by: str) -> None:
        _write(self.folder, self.record.model_copy(update={"by": by}))

    def drop(self) -> None:
        # It is renamed first, so that a kill cannot leave half a checkout to be brought back.
        remove_tree(self.folder.rename(self.folder.with_name(f"dropped-{self.folder.name}")))


@dataclass(frozen=True)
class Keep:
    folder: Path

    @classmethod
    def within(cls, checkout: Path) -> Self:
        """For single files that are overwritten. It is kept along with the checkout."""
        return cls(private_folder(checkout) / "kept")

    def entries(self) -> list[Kept]:
        """Oldest first."""
        found = (Kept(entry, _decode(entry / "kept.json")) for entry in sorted(self.folder.glob("[0-9]*")))
        return [one for one in found if any(os.path.lexists(one.files / name) for name in one.record.names)]

    def leftovers(self) -> Iterator[Path]:
        """Of entries that a killed command had begun to drop."""
        return self.folder.glob("dropped-*")

    def take(self, root: Path, names: list[str], *, by: str, repo: str | None = None) -> Kept:
        """Move `names` out of `root`."""
        kept = self._new_entry(KeptRecord(by=by, repo=repo, names=names, only_copies=names))
        for name in names:
            _move(root / name, kept.files / name)
        return kept

    def copy(self, root: Path, names: list[str], *, by: str) -> Kept:
        """For files that are about to be overwritten where they are."""
        kept = self._new_entry(KeptRecord(by=by, names=names, only_copies=names))
        for source, target in ((root / name, kept.files / name) for name in names):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target, follow_symlinks=False)
        return kept

    def put_away(self, path: Path, *, by: str, pushed: Sequence[str] = (), repo: str | None = None) -> Kept | None:
        """Take a checkout or any other file, less what can be made again. None if that is all of it.

        `pushed` has commits that the remote is known to have, besides those that the checkout knows of.
        """
        kept = self.take(path.parent, [path.name], by=by, repo=repo)
        moved = kept.files / path.name
        try:
            inventory = take_inventory(moved, pushed)
        except (PolyError, OSError):
            return kept
        if not inventory.only_copies:
            kept.drop()
            return None
        findings = {"only_copies": inventory.only_copies, "rewritable": inventory.rewritable}
        kept = _write(kept.folder, kept.record.model_copy(update=findings))
        _thin(moved, inventory)
        return kept

    def _new_entry(self, record: KeptRecord) -> Kept:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _write(self.folder / f"{time.time_ns()}-{os.urandom(2).hex()}", record)


def _thin(checkout: Path, inventory: Inventory) -> None:
    if inventory.made:
        (private_folder(checkout) / SETUP_STATE).unlink(missing_ok=True)
    for name in (*inventory.made, *inventory.rewritable):
        with suppress(OSError):
            remove_tree(checkout / name)


def _rewrite(checkout: Path, names: Sequence[str]) -> None:
    """One that is there may have been edited where it lay. A killed run can leave an empty one."""
    if missing := [
        name for name in names if not os.path.lexists(checkout / name) or not (checkout / name).lstat().st_size
    ]:
        write = ("checkout-index", "--force", "--index", "-z", "--stdin")
        Git(checkout).run(*NO_HOOKS, *write, stdin=nul_separated(missing))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _write(entry: Path, record: KeptRecord) -> Kept:
    write_atomically(entry / "kept.json", json.dumps(record.model_dump()))  # pydantic's JSON takes only UTF-8 names.
    return Kept(entry, record)


def _decode(file: Path) -> KeptRecord:
    """What has a missing, damaged or newer record is still there, and counts as the only copy."""
    with suppress(OSError, ValueError):
        if (record := KeptRecord.model_validate(json.loads(file.read_bytes()))).format <= FORMAT:
            return record
    names = [path.name for path in file.parent.glob("files/*")]
    return KeptRecord(by="unknown", names=names, only_copies=names)
