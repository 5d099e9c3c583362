"""A store in a git remote. A key is a ref, a version is a commit, and the header is the commit's message.

The cache is a partial clone: listing fetches commits and trees, and a file is fetched when it is read.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from polyharness.files import locked, remove_tree
from polyharness.git import Git, GitError
from polyharness.stores.header import decode_entry, encode_header
from polyharness.stores.interface import (
    ConflictError,
    Entry,
    StoredFile,
    StoreError,
    UnreachableStoreError,
    checked_files,
    is_path,
)
from polyharness.workspace.objects import as_lines, read_objects

_REFS = "refs/poly/"
_MANY_REFS = 500
# git would otherwise map every pack whole, and hold many large files at once in search of deltas.
_SMALL_MEMORY = {
    "core.packedGitLimit": "48m",
    "core.packedGitWindowSize": "8m",
    "core.deltaBaseCacheLimit": "16m",
    "core.bigFileThreshold": "256k",
}
_CACHE_CONFIG = f"""
[core]
hooksPath = {os.devnull}
[gc]
autoDetach = false
[push]
gpgSign = false
[remote "store"]
promisor = true
partialCloneFilter = blob:none
"""
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--filter=blob:none")


class GitStore:
    def __init__(self, url: str, cache: Path) -> None:
        self.url = url
        self._cache = cache
        self._lock = cache.with_suffix(".lock")
        self._git = Git(cache, _environment(url))

    def entries(self, *prefixes: str) -> list[Entry]:
        with locked(self._lock):
            return self._entries(prefixes)

    def versions(self, *prefixes: str) -> dict[str, str]:
        return {entry.key: entry.version for entry in self.entries(*prefixes)}

    def entries_at(self, versions: Mapping[str, str]) -> list[Entry]:
        folders = sorted({key.partition("/")[0] for key in versions})
        with locked(self._lock):
            self._prepare()
            entries = self._cached(folders)
            if not versions.keys() <= {entry.key for entry in entries}:  # A deletion has emptied the cache.
                entries = self._entries(folders)
        return [entry for entry in entries if entry.key in versions]

    def files(self, entries: Sequence[Entry]) -> list[StoredFile]:
        if not entries:
            return []
        with locked(self._lock):
            empty = self._git.run("mktree", stdin=b"")
            named = as_lines(f"{entry.version}^{{tree}}" for entry in entries)
            trees = self._git.run("cat-file", "--batch-check=%(objectname)", stdin=named).split()
            pairs = as_lines(f"{empty} {tree}" for tree in trees)
            rows = self._git.run("diff-tree", "--stdin", "-r", "--no-renames", stdin=pairs).split("\n")
        files, index = [], -1
        for row in rows:
            details, _, name = row.partition("\t")
            if not name:
                index += 1
            elif details.split()[1] == "100644" and is_path(name):
                files.append(StoredFile(entries[index].key, name, details.split()[3]))
        return files

    def read(self, files: Sequence[StoredFile]) -> Iterator[bytes]:
        if files:
            with locked(self._lock):
                self._fetch_blobs(files)
            yield from read_objects(self._git, (file.id for file in files))

    def put(
        self, key: str, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]], *, after: Entry | None
    ) -> Entry:
        header, ref = encode_header(key, summary), _REFS + key
        with tempfile.TemporaryFile() as script:
            script.writelines(_commit_script(key, header, files, after))
            script.seek(0)
            with locked(self._lock):
                self._prepare()
                self._create_if_missing()
                with self._git.process("fast-import", "--quiet", "--done", "--depth=0", stdin=script) as run:
                    output, complaint = run.communicate()
                if run.returncode:
                    raise GitError(["fast-import"], run.returncode, complaint.decode(errors="replace"))
                commit = output.decode().strip()
                self._push(key, commit, after.version if after else None)
                self._git.attempt("update-ref", ref, commit)
        return decode_entry(key, commit, header)

    def unfinished(self, prefix: str) -> list[str]:
        return []  # A push that fails leaves nothing that a ref can reach.

    def delete(self, *prefixes: str) -> None:
        with locked(self._lock):
            if doomed := [f":{_REFS}{entry.key}" for entry in self._entries(prefixes)]:
                try:
                    self._git.run("push", "--quiet", "store", *doomed)
                except GitError as error:
                    if self._entries(prefixes):  # Otherwise someone else deleted them at the same moment.
                        raise self._refused(error) from error
                remove_tree(self._cache)

    def _entries(self, prefixes: Sequence[str]) -> list[Entry]:
        if self._is_unmade():
            return []
        patterns = [f"{_REFS}{prefix}*" for prefix in prefixes]
        try:
            self._fetch_refs(patterns)
        except GitError as error:
            if self._git.attempt("ls-remote", "store", "HEAD") is None and self._git.attempt("rev-parse", "--git-dir"):
                raise self._unreachable(error) from error
            remove_tree(self._cache)  # The store answers, so the fault is the cache's.
            try:
                self._fetch_refs(patterns)
            except GitError as again:
                raise self._unreachable(again) from again
        entries = self._cached(prefixes)
        if len(entries) > _MANY_REFS:
            self._git.attempt("pack-refs", "--all")
        return entries

    def _cached(self, prefixes: Sequence[str]) -> list[Entry]:
        globs = [f"{_REFS}{prefix}*{more}" for prefix in prefixes for more in ("", "/**")]
        listing = self._git.read("for-each-ref", "--format=%(refname) %(objectname) %(contents:body)%00", *globs)
        rows = [row.split(b" ", 2) for row in listing.split(b"\0\n")[:-1]]
        entries = [decode_entry(os.fsdecode(ref).removeprefix(_REFS), id.decode(), body) for ref, id, body in rows]
        return [entry for entry in entries if is_path(entry.key)]

    def _fetch_refs(self, patterns: Sequence[str]) -> None:
        self._prepare()
        # Offering every cached ref as common ground would make one session's fetch grow with the store.
        tips = [f"--negotiation-tip={pattern}" for pattern in patterns]
        self._git.run(*_FETCH, "--prune", *tips, "store", *(f"+{pattern}:{pattern}" for pattern in patterns))

    def _fetch_blobs(self, files: Sequence[StoredFile]) -> None:
        self._prepare()
        ids = {file.id for file in files}
        # Asking cat-file which are here would fetch the missing ones, one round trip each.
        present = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
        if missing := ids - set(self._git.run(*present, stdin=as_lines(ids)).split()):
            try:
                self._git.run(
                    "-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "--stdin", "store", stdin=as_lines(missing)
                )
            except GitError as error:
                raise self._unreachable(error) from error

    def _push(self, key: str, commit: str, parent: str | None) -> None:
        ref = _REFS + key
        try:
            # Always a fast-forward. The lease also keeps it from bringing back a ref that was deleted.
            self._git.run("push", "--quiet", f"--force-with-lease={ref}:{parent or ''}", "store", f"{commit}:{ref}")
        except GitError as error:
            # A lost race has many wordings, so the ref is read again instead.
            newest = next((entry.version for entry in self._entries([key]) if entry.key == key), None)
            if newest != commit:
                raise (self._refused(error) if newest == parent else ConflictError(key)) from error

    def _prepare(self) -> None:
        if not (self._cache / "HEAD").exists():
            draft = self._cache.with_suffix(".draft")
            remove_tree(draft)
            remove_tree(self._cache)
            Git().run("init", "--quiet", "--bare", "--template=", "--object-format=sha1", draft)
            with (draft / "config").open("a") as config:
                config.write(_CACHE_CONFIG)
            draft.rename(self._cache)

    def _is_unmade(self) -> bool:
        """A folder that is empty, or missing from a parent that exists, is a store that nobody has written to."""
        folder = Path(self.url)
        if not folder.is_absolute():
            return False
        return not any(folder.iterdir()) if folder.is_dir() else folder.parent.is_dir() and not folder.exists()

    def _create_if_missing(self) -> None:
        if self._is_unmade():
            folder = Path(self.url)
            draft = folder.with_name(f".{folder.name}.{os.urandom(4).hex()}")
            try:
                Git().run("init", "--quiet", "--bare", "--template=", "--object-format=sha1", draft)
                draft.rename(folder)
            except OSError:
                if self._is_unmade():
                    raise
            finally:
                remove_tree(draft)

    def _unreachable(self, error: GitError) -> StoreError:
        return UnreachableStoreError(
            f"Cannot reach the store {self.url}: {error.cause}",
            hint=f"Check that `git ls-remote {self.url}` works without a prompt, by credential helper or ssh agent.",
        )

    def _refused(self, error: GitError) -> StoreError:
        return StoreError(
            f"The store {self.url} refused a push: {error.cause}",
            hint=f"Check that you can push to it, and that its host has room and takes refs under {_REFS}.",
        )


def _environment(url: str) -> dict[str, str]:
    """Config that belongs to this use of the cache, after any that the person set in the same way."""
    settings = {"remote.store.url": url, **_SMALL_MEMORY}
    if Path(url).is_absolute():
        small = " ".join(f"-c {name}={value}" for name, value in _SMALL_MEMORY.items())
        settings["remote.store.uploadpack"] = f"git {small} -c uploadpack.allowFilter=true upload-pack"
        settings["remote.store.receivepack"] = f"git {small} -c gc.autoDetach=false receive-pack"
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), start=first):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _commit_script(key: str, header: bytes, files: Iterable[tuple[str, bytes]], after: Entry | None) -> Iterator[bytes]:
    """For `git fast-import`, which prints the new commit's id."""
    message = f"Update {key}\n\n".encode() + header + b"\n"
    yield b"commit refs/outgoing\nmark :1\ncommitter poly <poly> %d +0000\n" % int(time.time())
    yield b"data %d\n%b\n" % (len(message), message)
    if after:
        yield f"from {after.version}\n".encode()
    for name, content in checked_files(key, files):
        yield b"M 100644 inline %b\ndata %d\n" % (name.encode(), len(content))
        yield content
    yield b"\nget-mark :1\nreset refs/outgoing\ndone\n"  # The ref is never written, so a kill leaves no lock on it.
