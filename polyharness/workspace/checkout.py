"""Making a checkout, and reading its state from git."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import Git, GitError
from polyharness.repos.mirrors import Mirror
from polyharness.workspace.private import note_remote_tags

STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")


@dataclass(frozen=True)
class CheckoutStatus:
    branch: str | None
    head_sha: str | None
    uncommitted: list[str]
    """Paths that are staged, changed or untracked."""
    has_conflicts: bool = False


def clone_checkout(mirror: Mirror, path: Path, *, branch: str, sha: str) -> None:
    """A clone that shares the mirror's objects by hard link, and survives its deletion."""
    try:
        Git().run("clone", "--quiet", "--no-checkout", "--origin", "origin", "--", mirror.path, path)
        checkout = Git(path)
        checkout.run("remote", "set-url", "--", "origin", mirror.address.url)
        checkout.run("checkout", "--quiet", "--no-track", "-B", branch, sha, "--")
        note_remote_tags(path)
    except GitError as error:
        hint = "Install git-lfs and try again." if "git-lfs" in error.stderr else "Mend that and try again."
        raise PolyError(f"Cannot check out {mirror.address.name}: {error.cause}", hint=hint) from error


def read_status(path: Path) -> CheckoutStatus:
    return parse_status(Git(path).fields(*STATUS))


def parse_status(fields: list[str]) -> CheckoutStatus:
    headers = dict(field.split(" ", 2)[1:] for field in fields if field.startswith("# "))
    columns_before_path = {"1": 8, "u": 10, "?": 1}
    return CheckoutStatus(
        branch=None if headers["branch.head"] == "(detached)" else headers["branch.head"],
        head_sha=None if headers["branch.oid"] == "(initial)" else headers["branch.oid"],
        uncommitted=[field.split(" ", columns_before_path[field[0]])[-1] for field in fields if field[0] != "#"],
        has_conflicts=any(field[0] == "u" for field in fields),
    )
