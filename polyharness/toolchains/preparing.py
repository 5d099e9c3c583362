"""What set-up does around the toolchains: submodules, config's `copy` list, and tidying after config's commands."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.toolchains.borrowing import ignore, pattern_for
from polyharness.toolchains.projects import is_manifest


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


@contextmanager
def tidying_up(checkout: Path, *, throwaway: bool) -> Iterator[None]:
    """Keep what one of config's commands does out of commits: its new files are ignored, its manifests put back."""
    git = Git(checkout)
    # In a checkout that people use, a folder that is empty now may get their files later.
    others = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    others_or_full = others if throwaway else (*others, "--no-empty-directory")
    edited = ("ls-files", "-z", "--modified")
    new_before, edited_before = set(git.fields(*others)), set(git.fields(*edited))
    try:
        yield
    finally:
        ignore(checkout, (pattern_for(name) for name in git.fields(*others_or_full) if name not in new_before))
        manifests = [name for name in git.fields(*edited) if name not in edited_before and is_manifest(name)]
        if manifests and not throwaway:
            git.run("checkout-index", "--force", "--index", "--", *manifests)
