"""Which ignored files an install made. A name alone shows nothing: anyone can save work in `node_modules/`.

What a build writes, as in `dist/`, never counts. People save files there too, also while it runs, and it is small.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from polyharness.workspace.private import note_down, noted, private_folder

_ENVIRONMENTS = ("node_modules", ".venv", "venv", ".tox", "*.egg-info", "target", ".gradle", ".dart_tool", ".bundle")
_BUILD_OUTPUT = ("vendor", "deps", "dist", "build", "_build", ".build", "obj", ".next", ".nuxt", ".turbo", ".pdm-build")
_PURE_CACHES = (".pytest_cache", ".mypy_cache", ".ruff_cache", ".import_linter_cache")
_CACHES_IN_OUTPUT = {"__pycache__", ".cache", ".vite", ".vite-temp"}
_CACHE_FILES = ("*.pyc", ".DS_Store")
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


@contextmanager
def tools_running(checkout: Path) -> Iterator[None]:
    """Goes around an install or a build."""
    start = _file_system_time(checkout)
    try:
        yield
    finally:
        with suppress(OSError):
            note_down(checkout, "tool-runs", [f"{start} {_file_system_time(checkout)}"])


def looks_made(path: Path) -> bool:
    """Cheap, and no ground for deleting anything."""
    return _is_named(path, (*_ENVIRONMENTS, *_BUILD_OUTPUT, *_CACHE_FILES, "__pycache__")) or _is_tagged_as_cache(path)


def names_tool_folder(pattern: str) -> bool:
    """Whether a line of an ignore file is just the name of an environment or a cache, which is nobody's work."""
    return pattern.removesuffix("/") in (*_ENVIRONMENTS, *_PURE_CACHES, "__pycache__")


def is_made(path: Path, checkout: Path | None) -> bool:
    """Whether `path` is a cache, or an environment in which nothing was written while no tool ran."""
    if path.is_symlink() or not path.is_dir():
        return _is_named(path, _CACHE_FILES)
    if not looks_made(path) or _is_named(path, _BUILD_OUTPUT):
        return False
    is_cache = _is_named(path, _PURE_CACHES) and _is_tagged_as_cache(path)
    try:
        return not any(_unexplained(path, _runs(checkout) if checkout else [], is_cache=is_cache))
    except OSError:
        return False


def written_by_hand(folder: Path, checkout: Path) -> Iterator[Path]:
    """The files and repos in a tool's folder that date from no run of a tool. Without any run, none can be told."""
    if (runs := _runs(checkout)) and folder.is_dir() and not folder.is_symlink():
        yield from map(Path, _unexplained(folder, runs, is_cache=False))


def _unexplained(folder: Path | str, runs: Sequence[range], *, is_cache: bool) -> Iterator[str]:
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.name == ".git" and (entry.is_dir() or entry.stat(follow_symlinks=False).st_size):
            yield entry.path
        elif entry.is_dir(follow_symlinks=False):
            yield from _unexplained(entry.path, runs, is_cache=is_cache or entry.name in _CACHES_IN_OUTPUT)
        elif not (is_cache or entry.name.endswith(".pyc") or _was_written_in(runs, entry.stat(follow_symlinks=False))):
            yield entry.path


def _was_written_in(runs: Sequence[range], status: os.stat_result) -> bool:
    """Installers set old modification times, and a new hard link from a package cache moves the time of change."""
    if runs and status.st_mtime_ns >= runs[0].start and not any(status.st_mtime_ns in run for run in runs):
        return False  # A later run may have changed its mode, and so its time of change.
    if status.st_nlink > 1:
        return bool(runs) and status.st_mtime_ns < runs[-1].stop
    return bool(runs) and (not status.st_size or any(status.st_ctime_ns in run for run in reversed(runs)))


def _runs(checkout: Path) -> list[range]:
    rows = (row.split() for row in noted(checkout, "tool-runs"))
    return [range(int(row[0]), int(row[1]) + 1) for row in rows if len(row) == 2 and "".join(row).isdigit()]


def _file_system_time(checkout: Path) -> int:
    """Its clock is coarser than the system's, and on a network it is another one."""
    (folder := private_folder(checkout)).mkdir(exist_ok=True)
    (folder / "tool-runs").touch()
    return (folder / "tool-runs").stat().st_ctime_ns


def _is_named(path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in patterns)


def _is_tagged_as_cache(path: Path) -> bool:
    """By the tool that made it. uv tags a virtual environment too, though people patch what is in one."""
    with suppress(OSError), (path / "CACHEDIR.TAG").open("rb") as tag:
        return tag.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE and not (path / "pyvenv.cfg").exists()
    return False
