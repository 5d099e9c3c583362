"""The person's settings for git and the package tools: their secrets, and the other files that they name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from polyharness.base.text import decode
from polyharness.redaction import Redactor
from polyharness.runner.sandbox.machine import paths_in

_SECRET_KEY = r"[\w.-]*(?:passw(?:or)?d|passphrase|token|secret|_auth|ident|api_?key|signing_?key)[\w.-]*"
# Each keeps its first group. Redaction, which comes after them, lets a plain word pass for a password.
_SECRETS = (
    rf"(?i)(<{_SECRET_KEY}>)[^<]+",
    rf"""(?i)(key="{_SECRET_KEY}"\s+value=")[^"]+""",
    r"(?i)(extraheader\s*=\s*).+",
    rf"""(?i)({_SECRET_KEY}["']?[ \t]*[=:][ \t]*["']?)(?![ \t"']|\$\{{|true\b|false\b|[{{\[])[^\r\n"']+""",
    r"""(?i)("[\w-]*(?:oauth|token|bearer)"\s*:\s*\{)[^{}]*(?=\})""",
    r"(?i)(https?://)[^/@\s]+(?=@)",
    r"""(?m)^(BUNDLE_\w+__\w+: ["']?)(?!https?:|/)[^\s"']*:[^\s"']+""",
)
_WITHHELD = "withheld"
_FOR_SIGNING = re.compile(r"(?i)(?<!de)sign|gpg|keyring|(?<!trust)store.?file|_\.file|env_file")
_FOR_LOGGING_IN = re.compile(r'(?i)key(?!=")|client.?cert|ssl_?cert\b|secret|token|passw|credential')
_PATH_AND_REST = re.compile(r"""[=:>"'\s](?:~|\$\{?HOME\}?)?/.*""")
_COMMENT = re.compile(r"(?m)^\s*[#;].*|<!--(?s:.*?)-->")
_INCLUDING = re.compile(r"(?im)^\s*\[include(?:if\s.*)?\]((?:\n(?!\s*\[)|.)*)")
_INCLUDED = re.compile(r'(?im)^\s*path\s*=\s*"?([^"#;\r\n]+)')
_DEEPEST_INCLUDE = 10


def read_settings(file: Path) -> str:
    """Nothing, if it is no file that the person can read."""
    return decode(file.read_bytes()) if os.path.isfile(file) and os.access(file, os.R_OK) else ""


def without_secrets(settings: str) -> str:
    """Still in its format. Signing is turned off, since there is no key to sign with."""
    for pattern in _SECRETS:
        settings = re.sub(pattern, lambda found: found[1] + _WITHHELD * (not found[1].endswith("{")), settings)
    settings = re.sub(r"(?i)(gpgsign\s*=\s*)\w+", r"\1false", settings)
    return Redactor().redact(settings).replace("[redacted]", _WITHHELD)


def needed_by(settings: str, *, installs: bool) -> Iterator[Path]:
    """The paths that they name. A key to log in with is only for an install, and one to sign with is for nothing."""
    for line in re.split(r"\n|(?<=>)\s*(?=<)", _COMMENT.sub("", settings)):
        value = line.partition("=")[2].strip()  # A whole value may have spaces.
        name = _PATH_AND_REST.sub("", line)
        if not _FOR_SIGNING.search(name) and (installs or not _FOR_LOGGING_IN.search(name)):
            yield from (*paths_in(line), *paths_in(value))


def included_by(git_config: Path, depth: int = 0) -> Iterator[Path]:
    """Under any condition, and through one another. They need not exist."""
    for section in _INCLUDING.findall(read_settings(git_config)) if depth < _DEEPEST_INCLUDE else ():
        for name in _INCLUDED.findall(section):
            yield (file := Path(os.path.normpath(git_config.parent / os.path.expanduser(name.strip()))))
            yield from included_by(file, depth + 1) if os.path.isfile(file) else ()
