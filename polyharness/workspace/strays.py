"""New files that belong in no commit, though the repo does not ignore them.

They count as no change: poly neither tests nor commits them. One that a person commits is a file like any other.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from polyharness.git import Git
from polyharness.redaction import Redactor
from polyharness.redaction.files import is_env_file, is_key_file
from polyharness.redaction.words import is_random
from polyharness.workspace.earlier import EARLIER, earlier_files

_LITTER = re.compile(
    r"\.DS_Store|\._.+|\.AppleDouble|\.Spotlight-V100|\.Trashes|\.Trash-\d+|\.fseventsd|__MACOSX|Icon\r|\.directory"
    r"|(?i:(?:eh)?thumbs\.db|desktop\.ini|\$RECYCLE\.BIN)|.+:Zone\.Identifier|\.nfs[0-9a-f]{8,}|\.fuse_hidden\w+"
    r"|\..+\.sw[a-p]|.+~|\.#.+|#.+#|~\$.+|\.~lock\..+|nohup\.out"
)
_INSTALLED = re.compile(
    r"node_modules|bower_components|jspm_packages|\.pnpm-store|\.npm|\.venv|site-packages|__pypackages__|__pycache__"
    r"|\.eggs|.+\.egg-info|\.tox|\.nox|\.(?:mypy|pytest|ruff)_cache|\.gradle|\.m2|\.terraform|\.dart_tool|Pods"
)
# A folder of any name that holds one of these was filled by a tool.
_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_VENDOR_MARKS = ("autoload.php", "modules.txt", "bundle")
_PRIVATE_KEY = re.compile(rb"\A(?:(?:Bag|Key) Attributes.*?|\s*)-----BEGIN [A-Z ]*PRIVATE KEY", re.DOTALL)
_ENOUGH_TO_TELL = 4096


def strays_among(checkout: Path, paths: Iterable[str]) -> dict[str, str]:
    """What each is, by path. A folder stands for all that is in it, and ends in a slash."""
    of_folder = cache(partial(_what_folder_is, checkout))
    earlier, found, gone = earlier_files(checkout), {}, set()
    for path in paths:
        if folder := next(filter(of_folder, _folders_of(path)), None):
            found[folder] = of_folder(folder)
        elif path in earlier:
            found[path] = EARLIER
        elif not (checkout / path).is_symlink() and not (checkout / path).exists():
            gone.add(Path(path).name)
        elif what := _what_file_is(checkout, path):
            found[path] = what
    # A file that was only moved must not drop out of the repo, nor one that a merge brings.
    new = {
        path: what
        for path, what in found.items()
        if what and (path.endswith("/") or what == EARLIER or Path(path).name not in gone)
    }
    committed = _committed(Git(checkout), new) if new else set()
    return {path: what for path, what in sorted(new.items()) if path.rstrip("/") not in committed}


def described(strays: Mapping[str, str], redactor: Redactor) -> list[str]:
    return [f"{redactor.redact(path)} ({what})" for path, what in strays.items()]


def stray_holding(path: str, strays: Container[str]) -> str | None:
    """The one of `strays` that `path` is, or lies in."""
    return next((one for one in (*_folders_of(path), path) if one in strays), None)


def _folders_of(path: str) -> Iterator[str]:
    return (path[: slash.end()] for slash in re.finditer("/", path))


def _what_folder_is(checkout: Path, folder: str) -> str | None:
    name = Path(folder).name
    marks = (*_MARKS, *(_VENDOR_MARKS if name == "vendor" else ()))
    if _INSTALLED.fullmatch(name) or any((checkout / folder / mark).exists() for mark in marks):
        return "a folder of dependencies or caches"
    return _what_name_says(name)


def _what_file_is(checkout: Path, path: str) -> str | None:
    file = checkout / path
    if is_env_file(file.name):
        return "a .env file"
    if file.is_symlink() or not file.is_file():
        return "a link to dependencies" if _INSTALLED.fullmatch(file.name) else _what_name_says(file.name)
    with suppress(OSError), file.open("rb") as stream:
        start = stream.read(_ENOUGH_TO_TELL)
        if is_key_file(path, start) or _PRIVATE_KEY.match(start):
            return "a key or a password"
    return _what_name_says(file.name)


def _what_name_says(name: str) -> str | None:
    if _LITTER.fullmatch(name):
        return "a temporary file from the system or an editor"
    may_be_secret = "=" in name or is_random(name)  # The scanner is slow to load.
    return "its name contains a secret" if may_be_secret and Redactor().redact(name) != name else None


def _committed(git: Git, paths: Iterable[str]) -> set[str]:
    names = [path.rstrip("/") for path in paths if "\n" not in path]
    asked = [(commit, name) for commit in ("HEAD", "MERGE_HEAD") for name in names]
    request = "".join(f"{commit}:{name}\n" for commit, name in asked).encode(errors="surrogateescape")
    answers = git.run("cat-file", "--batch-check", stdin=request).split("\n") if asked else []
    return {name for (_, name), answer in zip(asked, answers, strict=True) if not answer.endswith(" missing")}
