"""Full local copies of remotes, from which checkouts are cloned by hard link."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, replacing_folder
from polyharness.base.home import Home
from polyharness.git import Git, GitError
from polyharness.repos.address import Address
from polyharness.repos.clone_settings import login_options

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
    clone: Path | None = None
    """The person's own, whose settings may say how the remote is reached."""

    @property
    def git(self) -> Git:
        return Git(self.path, bare=True)

    def exists(self) -> bool:
        return (self.path / "HEAD").is_file()

    def refresh(self, source: str | None = None) -> None:
        """Follow the remote's branches, tags and default branch. `source` is a nearer copy to read instead."""
        url = source or self.address.url
        try:
            if not (self.exists() and self._fetch(url)):
                with replacing_folder(self.path) as draft:
                    Git().run(*self._login, "clone", "--quiet", "--bare", "--template=", "--", url, draft)
        except GitError as error:
            raise UnreachableError(url, error) from error

    def default_branch(self) -> str:
        """HEAD's branch. A bare remote's HEAD can name a branch that was never pushed."""
        named = (self.path / "HEAD").read_text(errors="surrogateescape").strip().removeprefix("ref: ")
        if named.startswith("refs/heads/") and self.git.pinned(named) != named:
            return named.removeprefix("refs/heads/")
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
        fetch = (*self._login, "fetch", "--quiet", "--no-tags", "--", source or self.address.url, revision)
        if self.git.attempt(*fetch) is None:
            return None
        return self.git.commit_of("FETCH_HEAD")

    @cached_property
    def _login(self) -> list[str]:
        return login_options(self.clone)

    def _fetch(self, url: str) -> bool:
        """False if the remote has another hash format than the mirror, so that nothing can be fetched from it."""
        asking = ("ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*", "refs/tags/*")
        listing = self.git.run(*self._login, *asking, timeout=_ANSWER_SECONDS)
        rows = [line.split("\t") for line in listing.splitlines()]
        theirs = {ref: sha for sha, ref in rows if ref.startswith("refs/") and not ref.endswith("^{}")}
        heads = (target.removeprefix("ref: ") for target, ref in rows if ref == "HEAD")
        head = next((ref for ref in heads if ref.startswith("refs/heads/")), None)
        own_rows = self.git.run("for-each-ref", "--format=%(HEAD)%(refname) %(objectname)").split("\n")
        ours = dict(row[1:].split(" ") for row in own_rows if row)
        left_out = self._clashing_here(theirs) - {head}
        if ours != {ref: sha for ref, sha in theirs.items() if ref not in left_out}:
            try:
                self._fetch_refs(url, left_out, stale=left_out & ours.keys())
            except GitError as error:
                if error.is_hash_mismatch:
                    return False
                raise
        if head and f"*{head} {ours.get(head)}" not in own_rows:
            self.git.run("symbolic-ref", "HEAD", head)
        return True

    def _fetch_refs(self, url: str, left_out: Collection[str], *, stale: Iterable[str]) -> None:
        for ref in stale:
            self.git.run("update-ref", "-d", ref)
        refspecs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *(f"^{ref}" for ref in left_out))
        options = ("--quiet", "--prune", "--no-tags", "--update-shallow")
        self.git.run(*self._login, "-c", "gc.autoDetach=false", "fetch", *options, "--", url, *refspecs)
        if left_out:
            self.git.run("pack-refs", "--all")  # As a file, `main` would also answer to `Main`.

    def _clashing_here(self, refs: Collection[str]) -> set[str]:
        """Refs that would share a file on a disk that ignores case. `find_commit` still fetches each by its name."""
        spellings = defaultdict(set)
        for name in {name for ref in refs for name in _with_folders(ref)}:
            spellings[name.casefold()].add(name)
        twins = {name for names in spellings.values() if len(names) > 1 for name in names}
        if not twins or (self.path / "reftable").is_dir() or self.git.attempt("config", "core.ignoreCase") != "true":
            return set()
        return {ref for ref in refs if not twins.isdisjoint(_with_folders(ref))}


def _with_folders(ref: str) -> Iterator[str]:
    return accumulate(ref.split("/"), "{}/{}".format)


@contextmanager
def held_mirror(home: Home, address: Address, clone: Path | None = None) -> Iterator[Mirror]:
    """The mirror of `address`, which nobody else fetches into or clones from until the block ends."""
    with locked(home.mirrors / f"{address.key}.lock"):
        path = home.mirrors / f"{address.key}.git"
        with suppress(OSError):
            os.utime(path)  # `poly clean` reads this as its last use.
        yield Mirror(address, path, clone)
