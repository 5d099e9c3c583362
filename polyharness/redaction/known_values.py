"""The secrets that this machine holds in its environment, its config and its checkouts' .env files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from polyharness.base.text import decode
from polyharness.config import Config
from polyharness.redaction.files import is_env_file
from polyharness.redaction.values import is_stand_in
from polyharness.redaction.words import is_common_word

_SHORTEST = 8
_LARGEST_ENV_FILE = 1_000_000
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|COOKIE|_(KEY|PASS|PWD|PAT|AUTH|DSN)$", re.I)
_ABOUT_A_SECRET = re.compile(r"_(FILE|PATH|DIR|ENV|NAME|URL|URI|TYPE|HELPER|BACKEND)$|PUBLIC|^GIT_CONFIG_KEY", re.I)
_USER_OR_DATABASE = re.compile(r"(USER|NAME|DB|DATABASE)$", re.I)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_ENV_ENTRY = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""", re.M
)
_ENV_FILE_DEPTH = 2


def names_a_secret(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable)) and not _ABOUT_A_SECRET.search(variable)


def machine_values(config: Config) -> set[str]:
    tables = [os.environ, *(agent.env for agent in config.agents.values()), *(r.env for _, r in config.repo_tables())]
    tokens = {os.environ.get(forge.token_env or "", "") for forge in config.forges.values()}
    return _secret_values(entry for table in tables for entry in table.items()) | _long_enough(tokens)


def env_file_values(checkouts: Iterable[Path]) -> set[str]:
    files = (file for checkout in checkouts for file in _env_files(checkout, _ENV_FILE_DEPTH))
    return _secret_values(entry for file in files for entry in _entries(file))


def _secret_values(entries: Iterable[tuple[str, str]]) -> set[str]:
    values, names = set(), set()
    for name, value in entries:
        values.update(_URL_PASSWORD.findall(value))
        if _USER_OR_DATABASE.search(name) and value.isalpha():
            names.add(value)
        is_path = value.startswith("/") and os.path.exists(value)  # noqa: PTH110 - Path raises on a long value
        if names_a_secret(name) and not is_path:
            values.add(value.strip())
    return distinctive(values - names)


def distinctive(values: Iterable[str]) -> set[str]:
    """Those that mean nothing else, in each spelling. A development password is often just a word."""
    secrets = (value for value in _long_enough(values) if not (is_stand_in(value[:200]) or is_common_word(value)))
    return {spelling for value in secrets for spelling in _spellings(value)}


def _spellings(value: str) -> set[str]:
    """A tool's input is logged as JSON, and a password turns up in URLs."""
    escaped = (json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    return {value, *escaped, quote(value, safe="", errors="replace")}


def _long_enough(values: Iterable[str]) -> set[str]:
    """A short value would also match ordinary words."""
    return {value for value in values if len(value) >= _SHORTEST}


def _env_files(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".env") or entry.name.endswith(".env"):
                if entry.is_file() and (is_env_file(entry.name) or entry.name == ".envrc"):
                    yield Path(entry.path)
            elif (
                depth and entry.name[0] != "." and entry.name != "node_modules" and entry.is_dir(follow_symlinks=False)
            ):
                yield from _env_files(Path(entry.path), depth - 1)


def _entries(file: Path) -> Iterator[tuple[str, str]]:
    with suppress(OSError), file.open("rb") as stream:
        yield from env_entries(decode(stream.read(_LARGEST_ENV_FILE)))


def env_entries(text: str) -> list[tuple[str, str]]:
    """The names and values in a .env file."""
    return [(name, "".join(spellings)) for name, *spellings in _ENV_ENTRY.findall(re.sub(r"\r\n?", "\n", text))]
