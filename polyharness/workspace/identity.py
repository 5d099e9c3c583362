"""Who commits, signs and pushes. git can decide that by a clone's folder or its own config, which a checkout lacks."""

import re
from contextlib import suppress
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.git import Git
from polyharness.repos.clone_settings import LOGIN_KEYS, may_have_its_own, settings_of
from polyharness.workspace.private import private_folder

INCLUDED = "poly/identity"
"""From the git folder. In a file of its own it can be renewed, and told from what the person set in the checkout."""

_SWITCHES = ("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated")
_KEYS = "|".join([r"(user|author|committer|gpg)\..*", *_SWITCHES, LOGIN_KEYS])
_PATHS = re.compile(r"user\.signingkey|gpg\..*(program|file)")


def adopt_identity(checkout: Path, clone: Path | None) -> None:
    """Have every commit, tag and push in `checkout`, whoever makes it, carry what one in `clone` would."""
    if clone is None or not (clone / ".git").exists() or clone.resolve() == checkout.resolve():
        return
    file = private_folder(checkout) / "identity"
    if not (file.exists() or may_have_its_own(clone)):
        return
    theirs = {key: _from_anywhere(clone, key, value) for _, _, key, value in settings_of(clone, _KEYS)}
    rows = [row for row in settings_of(checkout, _KEYS) if not row.file.endswith(INCLUDED)]
    ours = {key: value for _, _, key, value in rows}
    set_by_hand = {key for scope, _, key, _ in rows if scope in ("local", "worktree")}
    wanted = {key: "false" for key in _SWITCHES if key in ours} | theirs
    lines = [
        _as_config(key, value) for key, value in wanted.items() if key not in set_by_hand and ours.get(key) != value
    ]
    if lines or file.exists():
        write_atomically(file, "".join(lines).encode(errors="surrogateescape"))
        Git(checkout).run("config", "--replace-all", "--fixed-value", "include.path", INCLUDED, INCLUDED)


def _from_anywhere(clone: Path, key: str, value: str) -> str:
    """git reads a relative path from the top of the clone. A program's bare name is looked for on PATH."""
    with suppress(OSError):
        if _PATHS.fullmatch(key) and ("/" in value or not key.endswith("program")) and (clone / value).is_file():
            return str(clone / value)
    return value


def _as_config(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    return f"[{section}{f' {_quoted(subsection)}' if subsection else ''}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
