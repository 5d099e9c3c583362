"""Throwaway checkouts. They borrow the objects of the session's checkouts, which are only ever read."""

from collections.abc import Iterable
from pathlib import Path

from polyharness.git import Git
from polyharness.linking.preparing import add_submodules
from polyharness.verify.change import Subject

_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "poly"), ("EMAIL", "poly@localhost"))
}
_QUIET_CLONE = (
    "--quiet",
    "--shared",
    "--no-checkout",
    "--template=",
    "--origin",
    "origin",
    "-c",
    "core.hooksPath=/dev/null",
)


def put_at(subject: Subject, tree: str, path: Path) -> None:
    """Make `path` a checkout of exactly `tree`, as one commit on the subject's base."""
    git = Git(path)
    if not path.exists():
        Git().run("clone", *_QUIET_CLONE, "--", subject.checkout, path)
        git.run("remote", "set-url", "--", "origin", subject.url)
    commit = subject.base_sha
    if tree != subject.base_tree:
        commit = git.with_env(**_NOBODY).run(
            "commit-tree", "--no-gpg-sign", "-p", commit, "-m", "The session's work", tree
        )
    git.run("checkout", "--quiet", "--force", "--detach", commit, "--")
    if (path / ".gitmodules").exists():
        _prefer_local_submodules(git, subject.checkout)
        add_submodules(path, move=True)


def clean(path: Path, *, keeping: Iterable[str] | None) -> None:
    """Remove what earlier builds and test runs left. With None, all ignored files stay but Python's bytecode."""
    if keeping is None:
        Git(path).run("clean", "-ffdq")
        Git(path).run("clean", "-fdxq", "--exclude=.venv/", "--", ":(glob)**/__pycache__/**")
    else:
        Git(path).run("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in keeping))


def _prefer_local_submodules(git: Git, source: Path) -> None:
    """They need no network, and they have the commits that were not pushed."""
    rows = git.attempt("config", "--null", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$") or ""
    for key, _, folder in (row.partition("\n") for row in rows.split("\0") if row):
        if (source / folder / ".git").exists():
            git.run("config", f"{key.removesuffix('path')}url", source / folder)
