"""What set-up does around the ecosystems: submodules, config's `copy` list, and patches to an environment."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.ecosystems.borrowing import ignore, pattern_for
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.git import Git, GitError
from polyharness.workspace.keeping.inventory import ignored_paths
from polyharness.workspace.keeping.keep import Keep
from polyharness.workspace.keeping.made import written_by_hand
from polyharness.workspace.submodules import clone_submodules, submodule_pins

_ENVIRONMENTS = {ecosystem.patchable for ecosystem in ECOSYSTEMS.values()}
_MOST_PATCHES = 500  # More than that is the doing of a package tool that somebody ran by themselves.


def add_submodules(checkout: Path) -> list[str]:
    """Returns those that cannot be had. Few suites need them, so the rest goes on."""
    missing = []
    for path in submodule_pins(checkout) if (checkout / ".gitmodules").exists() else ():
        try:
            clone_submodules(checkout, [path])
        except GitError:
            missing.append(path)
    return missing


def copy_files(checkout: Path, sources: Iterable[str]) -> None:
    """Nothing in the checkout is overwritten."""
    for text in sources:
        source = Path(text).expanduser()
        if not source.is_absolute() or not source.exists():
            hint = "Give its full path, or remove it from `copy` in config.toml."
            raise PolyError(f"There is no {text} to copy.", hint=hint)
        source = source.parent.resolve() / source.name
        clone = Git.containing(source.parent)
        name = source.relative_to(clone.path) if clone and clone.path else Path(source.name)
        target = checkout / name
        if not target.resolve().is_relative_to(checkout.resolve()):
            raise PolyError(
                f"{name} would be copied through a symlink that points outside the repo.", hint="Remove that symlink."
            )
        if not target.exists():
            ignore(checkout, [pattern_for(name.as_posix())])
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)


@contextmanager
def keeping_patches(checkout: Path) -> Iterator[None]:
    """An install may start its environment afresh. What somebody edited or saved in there is kept if it does."""
    folders = (checkout / name for name in ignored_paths(checkout) if Path(name).name in _ENVIRONMENTS)
    patches = [list(islice(written_by_hand(folder, checkout), _MOST_PATCHES + 1)) for folder in folders]
    names = [
        path.relative_to(checkout).as_posix() for paths in patches if len(paths) <= _MOST_PATCHES for path in paths
    ]
    kept = Keep.within(checkout).copy(checkout, names, by="setup") if names else None
    try:
        yield
    finally:
        if kept and kept.is_same_as_in(checkout):
            kept.drop()
        elif kept:
            progress.notice(f"Installing replaced {shorten(', '.join(names), 200)}. A copy is in {kept.files}.")
