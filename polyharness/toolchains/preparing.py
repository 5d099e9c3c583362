"""What a fresh checkout needs besides its dependencies: its submodules, and the ignored files of config's `copy`."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.toolchains.borrowing import ignore, pattern_for


def add_submodules(checkout: Path, *, move: bool = False) -> None:
    """One that is already there may hold work, so it stays as it is unless `move` is set."""
    if not (checkout / ".gitmodules").exists():
        return
    git = Git(checkout)
    paths = [row.partition("\t")[2] for row in git.fields("ls-files", "-z", "--stage") if row.startswith("160000")]
    if wanted := [path for path in paths if move or not (checkout / path / ".git").exists()]:
        try:
            git.run("--literal-pathspecs", "submodule", "update", "--init", "--recursive", "--", *wanted)
        except PolyError as error:
            error.hint = "Check that `git submodule update --init` works there without a prompt."
            raise


def copy_files(checkout: Path, sources: Iterable[str]) -> None:
    """Nothing in the checkout is overwritten."""
    for text in sources:
        source = Path(text).expanduser()
        if not source.is_absolute() or not source.exists():
            hint = "Give its full path, or take it out of `copy` in config.toml."
            raise PolyError(f"There is no {text} to copy.", hint=hint)
        source = source.parent.resolve() / source.name
        clone = Git.containing(source.parent)
        name = source.relative_to(clone.path) if clone and clone.path else Path(source.name)
        target = checkout / name
        if not target.resolve().is_relative_to(checkout.resolve()):
            raise PolyError(f"{name} would be copied through a link that leaves the repo.", hint="Remove that link.")
        if not target.exists():
            ignore(checkout, [pattern_for(name.as_posix())])
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)
