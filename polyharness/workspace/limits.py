"""How much of a checkout poly will read. Both limits are checked before any file is opened."""

import stat
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from polyharness.base.errors import PolyError

LARGEST_FILE = 50_000_000
MOST_UNTRACKED = 50_000


class TooManyFilesError(PolyError):
    pass


def is_oversized(path: Path) -> bool:
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > LARGEST_FILE


def over_the_limit(size: int) -> str:
    return f"it is {size / 1e6:,.0f} MB, and the limit is {LARGEST_FILE / 1e6:.0f} MB"


def refuse_too_many(checkout: Path, untracked: Collection[str]) -> None:
    if len(untracked) <= MOST_UNTRACKED:
        return
    folder, count = _fullest_folder(untracked)
    raise TooManyFilesError(
        f"{checkout.name} has {len(untracked):,} untracked files, and poly reads at most {MOST_UNTRACKED:,}. "
        f"{count:,} of them are in {checkout / folder}.",
        hint="Add them to .gitignore or .git/info/exclude, or move them away.",
    )


def _fullest_folder(paths: Collection[str], above: str = "") -> tuple[str, int]:
    """The fullest folder at the top, and from there down while one folder holds nearly all of them."""
    parts = (path.removeprefix(above).partition("/") for path in paths)
    ((name, count),) = Counter(name + slash if slash else "" for name, slash, _ in parts).most_common(1)
    if not name or (above and count < 0.9 * len(paths)):
        return above, count if not above else len(paths)
    return _fullest_folder([path for path in paths if path.startswith(above + name)], above + name)
