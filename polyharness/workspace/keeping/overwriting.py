"""git overwrites ignored files without a word. This finds them first."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.git import Git
from polyharness.workspace.objects import GITLINK


def in_the_way(checkout: Path, writing: Iterable[str], expendable: Container[str]) -> list[str]:
    """The files that writing these paths would destroy, other than the `expendable` ones."""
    found = (name for path in writing if path not in expendable for name in _obstacles(checkout, path))
    return sorted({name for name in found if name not in expendable})


def refuse_to_overwrite(checkout: Path, old: str, new: str) -> None:
    """Call it before git moves the checkout's files from one tree to another."""
    changes = Git(checkout).changes(old, new, "--diff-filter=ADT")
    added = [path for path, (_, mode, _, _, _) in changes.items() if mode not in (GITLINK, "000000")]
    replaced = {path for path, (mode, *_) in changes.items() if mode not in (GITLINK, "000000")}
    if names := in_the_way(checkout, added, replaced):
        raise PolyError(
            f"It would overwrite files that git does not track here: {shorten(', '.join(names), 200)}.",
            hint=f"Move them out of {checkout}, and try again.",
        )


def _obstacles(checkout: Path, path: str) -> Iterator[str]:
    for place in (*reversed(Path(path).parents[:-1]), Path(path)):
        if (checkout / place).is_symlink() or not (checkout / place).is_dir():
            yield from [place.as_posix()] if os.path.lexists(checkout / place) else []
            return
    for child in (checkout / path).iterdir():
        yield from _obstacles(checkout, f"{path}/{child.name}")
