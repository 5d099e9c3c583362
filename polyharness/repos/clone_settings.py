"""What git's config says for a person's clone alone: by the clone's own file, or by an `includeIf` for its folder."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from polyharness.base.job import current_job
from polyharness.git import Git

LOGIN_KEYS = r"core\.sshcommand|ssh\.variant|credential\.(.*\.)?(username|usehttppath)"
"""They choose the account with which a remote is reached. Those that can hold a secret are not among them."""

_SIGNS = re.compile(
    r"\[\s*(user|author|committer|gpg|commit|tag|ssh|credential|include|extensions)|sshCommand", re.IGNORECASE
)


class Setting(NamedTuple):
    scope: str
    file: str
    key: str
    value: str


def may_have_its_own(clone: Path) -> bool:
    """Most people are the same everywhere, and a rollout should not ask git about that for each repo."""
    with suppress(OSError, ValueError):
        if not _SIGNS.search((clone / ".git/config").read_text()):
            asking = ("-C", "/", "config", "--name-only", "--get-regexp", r"^includeif\.")
            return bool(
                current_job().answers.to(asking, lambda: (Git().attempt(*asking) or "").encode(errors="replace"))
            )
    return True


def settings_of(repo: Path, keys: str) -> list[Setting]:
    """The one that wins comes last. A key with no value is true."""
    listing = Git(repo).attempt("config", "-z", "--show-scope", "--show-origin", "--get-regexp", f"^({keys})$") or ""
    fields = listing.split("\0")[:-1]
    entries = (entry.partition("\n") for entry in fields[2::3])
    return [
        Setting(scope, file, key, value if has_value else "true")
        for scope, file, (key, has_value, value) in zip(fields[::3], fields[1::3], entries, strict=True)
    ]


def login_options(clone: Path | None) -> list[str]:
    """With these, git reaches a remote from anywhere as it does from `clone`."""
    if clone is None or not (clone / ".git").exists() or not may_have_its_own(clone):
        return []
    return [word for one in settings_of(clone, LOGIN_KEYS) for word in ("-c", f"{one.key}={one.value}")]
