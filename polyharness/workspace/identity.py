"""Who commits, and how they sign. git can decide that by a clone's folder or its own config, which a checkout lacks."""

import re
from contextlib import suppress
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.base.job import current_job
from polyharness.git import Git
from polyharness.workspace.private import private_folder

INCLUDED = "poly/identity"
"""From the git folder. In a file of its own it can be renewed, and told from what the person set in the checkout."""

_SWITCHES = ("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated")
_KEYS = rf"^((user|author|committer|gpg)\..*|{'|'.join(_SWITCHES)})$"
_SECTIONS = re.compile(r"\[\s*(user|author|committer|gpg|commit|tag|include|extensions)", re.IGNORECASE)
_PATHS = re.compile(r"user\.signingkey|gpg\..*(program|file)")


def adopt_identity(checkout: Path, clone: Path | None) -> None:
    """Have every commit and tag in `checkout`, whoever makes it, carry what one in `clone` would."""
    if clone is None or not (clone / ".git").exists() or clone.resolve() == checkout.resolve():
        return
    file = private_folder(checkout) / "identity"
    if not (file.exists() or _may_differ(clone)):
        return
    theirs = {key: _from_anywhere(clone, key, value) for _, _, key, value in _settings(clone)}
    rows = [row for row in _settings(checkout) if not row[1].endswith(INCLUDED)]
    ours = {key: value for _, _, key, value in rows}
    set_by_hand = {key for scope, _, key, _ in rows if scope in ("local", "worktree")}
    wanted = {key: "false" for key in _SWITCHES if key in ours} | theirs
    lines = [
        _as_config(key, value) for key, value in wanted.items() if key not in set_by_hand and ours.get(key) != value
    ]
    if lines or file.exists():
        write_atomically(file, "".join(lines).encode(errors="surrogateescape"))
        Git(checkout).run("config", "--replace-all", "--fixed-value", "include.path", INCLUDED, INCLUDED)


def _may_differ(clone: Path) -> bool:
    """Most people are the same everywhere, and a rollout should not ask git about that for each repo."""
    with suppress(OSError, ValueError):
        if not _SECTIONS.search((clone / ".git/config").read_text()):
            asking = ("-C", "/", "config", "--name-only", "--get-regexp", r"^includeif\.")
            return bool(
                current_job().answers.to(asking, lambda: (Git().attempt(*asking) or "").encode(errors="replace"))
            )
    return True


def _settings(repo: Path) -> list[tuple[str, str, str, str]]:
    """The scope, file, key and value of each, the one that wins last. A key with no value is true."""
    listing = Git(repo).attempt("config", "-z", "--show-scope", "--show-origin", "--get-regexp", _KEYS) or ""
    fields = listing.split("\0")[:-1]
    entries = (entry.partition("\n") for entry in fields[2::3])
    return [
        (scope, file, key, value if has_value else "true")
        for scope, file, (key, has_value, value) in zip(fields[::3], fields[1::3], entries, strict=True)
    ]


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
