"""Making a checkout, and reading its state from git."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import Git, GitError
from polyharness.repos.mirrors import Mirror
from polyharness.workspace.identity import adopt_identity
from polyharness.workspace.limits import is_oversized
from polyharness.workspace.private import note_remote_tags

STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")


@dataclass(frozen=True)
class CheckoutStatus:
    branch: str | None
    head_sha: str | None
    uncommitted: list[str]
    """Paths that are staged, changed or untracked."""
    has_conflicts: bool = False


def clone_checkout(mirror: Mirror, path: Path, *, branch: str, sha: str, like: Path | None = None) -> None:
    """A clone that shares the mirror's objects by hard link, and survives its deletion. It commits as `like` does."""
    try:
        Git().run("clone", "--quiet", "--no-checkout", "--origin", "origin", "--", mirror.path, path)
        checkout = Git(path)
        checkout.run("remote", "set-url", "--", "origin", mirror.address.url)
        checkout.run("checkout", "--quiet", "--no-track", "-B", branch, sha, "--")
        note_remote_tags(path)
        adopt_identity(path, like)
    except GitError as error:
        hint = "Install git-lfs and try again." if "git-lfs" in error.stderr else "Fix that and try again."
        raise PolyError(f"Cannot check out {mirror.address.name}: {error.cause}", hint=hint) from error


def read_status(path: Path) -> CheckoutStatus:
    return parse_status(status_rows(path)[0])


def status_rows(path: Path, *options: str) -> tuple[list[str], list[str]]:
    """The rows of `git status`, and apart from them the files that it calls edited though nobody has touched them.

    Those were committed before the repo's attributes asked for other line ends or a filter, so adding one rewrites it.
    """
    rows = Git(path).fields(*STATUS, *options)
    untouched, with_crlf = {}, {}
    for row in (row for row in rows if row.startswith(("1 .M N", "1 MM N", "1 AM N"))):
        *_, staged_mode, mode, _, blob, name = row.split(" ", 8)
        with suppress(OSError):
            if mode != staged_mode or not mode.startswith("100") or is_oversized(path / name):
                continue
            content = (path / name).read_bytes()
            digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", usedforsecurity=False)
            digest.update(b"blob %d\0%b" % (len(content), content))
            if digest.hexdigest() == blob:
                untouched[name] = row
            elif b"\r\n" in content:
                with_crlf[name] = row
    for name in _with_mixed_line_ends(path, with_crlf):  # A checkout does not write these as they were committed.
        with suppress(OSError):
            if Git(path).read("cat-file", "--filters", f":0:{name}") == (path / name).read_bytes():
                untouched[name] = with_crlf[name]
    unedited = {row: None if row[2] == "." else f"{row[:3]}.{row[4:]}" for row in untouched.values()}
    return [kept for row in rows if (kept := unedited.get(row, row))], list(untouched)


def _with_mixed_line_ends(path: Path, names: Collection[str]) -> list[str]:
    entries = Git(path).entries("ls-files", "-z", "--eol", "--modified") if names else []
    return [name for name, about in entries if name in names and about[0] == "i/mixed"]


def parse_status(fields: list[str]) -> CheckoutStatus:
    headers = dict(field.split(" ", 2)[1:] for field in fields if field.startswith("# "))
    columns_before_path = {"1": 8, "u": 10, "?": 1}
    return CheckoutStatus(
        branch=None if headers["branch.head"] == "(detached)" else headers["branch.head"],
        head_sha=None if headers["branch.oid"] == "(initial)" else headers["branch.oid"],
        uncommitted=[field.split(" ", columns_before_path[field[0]])[-1] for field in fields if field[0] != "#"],
        has_conflicts=any(field[0] == "u" for field in fields),
    )
