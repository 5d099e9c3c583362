"""The lockfiles of uv, Poetry, PDM and Pipenv, and PEP 751's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from polyharness_graph.ecosystems.python.rules import normalise
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import array, string, table
from polyharness_graph.formats.toml import load_toml


@dataclass(frozen=True)
class PythonLock:
    versions: dict[str, list[str]]
    members: frozenset[str] = frozenset()
    """The projects of this repo that it covers."""


def parse_toml_lock(text: str) -> PythonLock:
    data = load_toml(text, lines=False)
    entries = array(data, "package") or array(data, "packages")
    installed = ((entry["name"], string(entry, "version")) for entry in entries if not _is_local(entry))
    return PythonLock(_by_name(installed), frozenset(normalise(entry["name"]) for entry in entries if _is_local(entry)))


def parse_pipfile_lock(text: str) -> PythonLock:
    data = table(load_json(text, lines=False))
    entries = (item for category in data if category != "_meta" for item in table(data, category).items())
    return PythonLock(_by_name((name, (string(entry, "version") or "").lstrip("=")) for name, entry in entries))


def _is_local(entry: object) -> bool:
    source = table(entry, "source")
    return bool({"editable", "virtual", "directory"} & {*source, source.get("type")})


def _by_name(entries: Iterable[tuple[str, str | None]]) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for name, version in dict.fromkeys(entries):
        if version:
            versions.setdefault(normalise(name), []).append(version)
    return versions


PARSERS: dict[str, Callable[[str], PythonLock]] = {
    "uv.lock": parse_toml_lock,
    "poetry.lock": parse_toml_lock,
    "pdm.lock": parse_toml_lock,
    "pylock.toml": parse_toml_lock,
    "pipfile.lock": parse_pipfile_lock,
}
