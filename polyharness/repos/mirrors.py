"""Full local copies of remotes, from which checkouts are cloned by hard link."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.files import locked, remove_tree
from polyharness.git import Git, GitError
from polyharness.home import Home
from polyharness.repos.address import Address

_ANSWER_SECONDS = 60


class UnreachableError(PolyError):
    def __init__(self, url: str, error: GitError) -> None:
        super().__init__(
            f"Cannot reach {url}: {error.cause}",
            hint=f"Check that `git ls-remote {url}` works without a prompt: use a credential helper or an ssh agent.",
        )


@dataclass(frozen=True)
class Mirror:
    address: Address
    path: Path

    @property
    def git(self) -> Git:
        return Git(self.path)

    def exists(self) -> bool:
        return (self.path / "HEAD").is_file()

    def refresh(self, source: str | None = None) -> None:
        """Follow the remote's branches, tags and default branch. `source` is a nearer copy to read instead."""
        url = source or self.address.url
        try:
            if self.exists():
                self._fetch(url)
            else:
                self._create(url)
        except GitError as error:
            raise UnreachableError(url, error) from error

    def default_branch(self) -> str:
        """HEAD's branch. A bare remote's HEAD can name a branch that was never pushed."""
        rows = self.git.run("for-each-ref", "--format=%(HEAD)%(refname:lstrip=2)", "refs/heads").splitlines()
        if not rows:
            raise PolyError(f"{self.address.name} has no commits.", hint="Push a first commit to it, or leave it out.")
        return min(rows, key=lambda row: (row[0] != "*", row[1:] != "main", row[1:] != "master"))[1:]

    def find_commit(self, revision: str, source: str | None = None) -> str | None:
        """A branch, tag or SHA. One that no branch or tag reaches is asked for by name."""
        if commit := self.git.commit_of(revision):
            return commit
        if self.git.attempt("check-ref-format", "--allow-onelevel", f"refs/{revision}") is None:
            return None
        if self.git.attempt("fetch", "--quiet", "--no-tags", "--", source or self.address.url, revision) is None:
            return None
        return self.git.commit_of("FETCH_HEAD")

    def _create(self, url: str) -> None:
        draft = self.path.with_suffix(".draft")
        remove_tree(draft)
        remove_tree(self.path)
        try:
            Git().run("clone", "--quiet", "--bare", "--template=", "--", url, draft)
            draft.rename(self.path)
        finally:
            remove_tree(draft)

    def _fetch(self, url: str) -> None:
        listing = self.git.run(
            "ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*", "refs/tags/*", timeout=_ANSWER_SECONDS
        )
        rows = [line.split("\t") for line in listing.splitlines()]
        theirs = {f"{sha} {ref}" for sha, ref in rows if ref.startswith("refs/") and not ref.endswith("^{}")}
        if theirs != set((self.git.attempt("show-ref") or "").splitlines()):
            refspecs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            self.git.run(
                "-c", "gc.autoDetach=false", "fetch", "--quiet", "--prune", "--update-shallow", "--", url, *refspecs
            )
        head = next((target for target, ref in rows if ref == "HEAD" and target.startswith("ref: refs/heads/")), None)
        if head and head != (self.path / "HEAD").read_text().strip():
            self.git.run("symbolic-ref", "HEAD", head.removeprefix("ref: "))


@contextmanager
def held_mirror(home: Home, address: Address) -> Iterator[Mirror]:
    """The mirror of `address`, which nobody else fetches into or clones from until the block ends."""
    with locked(home.mirrors / f"{address.key}.lock"):
        path = home.mirrors / f"{address.key}.git"
        with suppress(OSError):
            os.utime(path)  # `poly clean` reads this as its last use.
        yield Mirror(address, path)
