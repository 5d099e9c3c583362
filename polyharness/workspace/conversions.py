"""Files that git calls unchanged, though a checkout would write them otherwise: modes, line endings and filters."""

import filecmp
import stat
import tempfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from polyharness.git import Git
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.operation import git_folder

_ATTRIBUTES = ("text", "crlf", "eol", "filter", "ident", "working-tree-encoding")
_BATCH = 500


def usual_modes(checkout: Path) -> set[int]:
    """What git gives a file under the usual umasks, and under the one that it works with here."""
    own = _mode_of_head(checkout)
    return {stat.S_IFREG | bits for bits in (0o644, 0o664, 0o755, 0o775)} | {own, own | (own & 0o444) >> 2}


def minding_modes(checkout: Path) -> tuple[str, ...]:
    """Options for git to see the executable bit whatever config says, unless the file system keeps no modes."""
    return () if _mode_of_head(checkout) & stat.S_IXUSR else ("-c", "core.fileMode=true")


def writes_crlf(checkout: Path) -> bool:
    """Whether config, and not the repo itself, has git write CRLF here."""
    return _line_ending_config(Git(checkout)) == "crlf"


def unlike_a_fresh_checkout(checkout: Path, unchanged: Collection[str]) -> set[str]:
    """Among tracked files that `git status` does not list. Git LFS loses nothing, so its files are not read."""
    if not unchanged:
        return set()
    git, found = Git(checkout), set[str]()
    configured, attributes = _line_ending_config(git), _attributes(git, unchanged)
    suspects = [path for path in unchanged if _may_differ(checkout / path, attributes.get(path, {}), configured)]
    for start in range(0, len(suspects), _BATCH):
        batch = suspects[start : start + _BATCH]
        with tempfile.TemporaryDirectory() as fresh:
            git.run("checkout-index", "--quiet", f"--prefix={fresh}/", "-z", "--stdin", stdin=nul_separated(batch))
            _, different, missing = filecmp.cmpfiles(checkout, fresh, batch, shallow=False)
            found.update(different, missing)
    return found


def filters_of(checkout: Path, paths: Collection[str]) -> dict[str, str]:
    """For each of `paths` that a program changes before it is committed, as git-crypt does: that filter's name."""
    git = Git(checkout)
    keys = (git.attempt("config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$") or "").splitlines()
    if not (names := {key.removeprefix("filter.").rpartition(".")[0] for key in keys} - {"lfs"}):
        return {}
    return {path: name for path, found in _attributes(git, paths).items() if (name := found.get("filter", "")) in names}


def _mode_of_head(checkout: Path) -> int:
    return (git_folder(checkout) / "HEAD").stat().st_mode


def _line_ending_config(git: Git) -> str | None:
    rows = (git.attempt("config", "--get-regexp", r"^core\.(autocrlf|eol)$") or "").lower().splitlines()
    config = {key: value for key, _, value in (row.partition(" ") for row in rows)}
    automatic = config.get("core.autocrlf", "false")
    if automatic == "input":
        return "input"
    return "crlf" if automatic not in ("false", "no", "off", "0") or config.get("core.eol") == "crlf" else None


def _attributes(git: Git, paths: Collection[str]) -> dict[str, dict[str, str]]:
    fields = git.run("check-attr", "--all", "-z", "--stdin", stdin=nul_separated(paths)).split("\0")[:-1]
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if name in _ATTRIBUTES and value != "unset":
            found[path][name] = value
    return found


def _may_differ(path: Path, attributes: dict[str, str], configured: str | None) -> bool:
    if attributes.get("filter") == "lfs" or not (attributes or configured):
        return False
    if "crlf" in (configured, attributes.get("eol")) or attributes.keys() - {"text", "crlf", "eol"}:
        return True
    with suppress(OSError):
        return b"\r\n" in path.read_bytes()
    return False
