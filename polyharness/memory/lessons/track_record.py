"""In which sessions on this machine each wording of a lesson was offered, and whether it ever helped.

The sessions' logs say the same, but a brief cannot wait to read them all.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from polyharness.base.home import Home
from polyharness.config import Config

_HELPED = "helped"


def note_offered(home: Home, versions: Iterable[str], session: str) -> None:
    for version in versions:
        _note(home, version, session)


def note_helped(home: Home, versions: Iterable[str]) -> None:
    for version in versions:
        _note(home, version, _HELPED)


def is_worn_out(home: Home, config: Config, version: str, *, besides: str | None = None) -> bool:
    """Offered in many sessions `besides` this one, and never followed by a fix. The caller knows of confirmations."""
    lines = _lines(home, version)
    return _HELPED not in lines and 0 < config.lessons.offers_without_help <= len(lines - {besides})


def _note(home: Home, version: str, line: str) -> None:
    if line not in _lines(home, version):
        (file := _file(home, version)).parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as lines:
            lines.write(f"{line}\n")


def _lines(home: Home, version: str) -> set[str]:
    with suppress(FileNotFoundError):
        return set(_file(home, version).read_text(errors="replace").split())
    return set()


def _file(home: Home, version: str) -> Path:
    return home.data / "lesson-offers" / version
