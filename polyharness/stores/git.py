"""A store in a git remote. A key is a ref, a version is a commit, and the header is the commit's message.

The cache is a partial clone: listing fetches commits and trees, and a file is fetched when it is read.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from polyharness.base.files import locked, replacing_folder
from polyharness.git import Git, GitError
from polyharness.stores import git_folder
from polyharness.stores.interface import (
    PROBES,
    ConflictError,
    Entry,
    RefusedWriteError,
    Remains,
    StoredFile,
    StoreError,
    UnreachableStoreError,
    WritableStore,
    checked_files,
    content_id,
    decode_entry,
    encode_header,
    is_path,
)
from polyharness.stores.location import StorePath
from polyharness.workspace.objects import as_lines, read_objects

_REFS = "refs/poly/"
_MANY_REFS = 500
_FEW_PREFIXES = 20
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


class GitStore(WritableStore):
    def __init__(self, url: str, cache: Path, place: StorePath | None) -> None:
        self.url = url
        self._place = place
        self._cache = cache
        self._lock = cache.with_suffix(".lock")
        self._git = Git(cache, _environment(url), bare=True)

    def entries(self, *prefixes: str) -> list[Entry]:
        with locked(self._lock):
            return self._entries(prefixes)

    def versions(self, *prefixes: str) -> dict[str, str]:
        with locked(self._lock):
            if not self._fetch(prefixes):
                return {}
            rows = self._git.run("for-each-ref", "--format=%(refname) %(objectname)", *_globs(prefixes)).split("\n")
            self._pack_refs(len(rows))
        pairs = (row.removeprefix(_REFS).split(" ") for row in rows if row)
        return {key: version for key, version in pairs if is_path(key)}

    def stamp(self, *prefixes: str) -> str | None:
        if self._place:
            return None if self._place.is_unmade() else git_folder.stamp_of_refs(self._place.path, _REFS)
        # git cannot ask a host what has changed, but a list of refs costs far less than a fetch of them.
        listing = Git().attempt("ls-remote", "--", self.url, *(f"{_REFS}{prefix}*" for prefix in prefixes))
        return None if listing is None else content_id(os.fsencode(listing))

    def entries_at(self, versions: Mapping[str, str]) -> list[Entry]:
        folders = sorted({key.partition("/")[0] for key in versions})
        with locked(self._lock):
            self._prepare()
            entries = self._cached(_few_prefixes(versions))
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
        header = encode_header(key, summary)
        with tempfile.TemporaryFile() as script:
            script.writelines(_commit_script(key, header, files, after))
            with locked(self._lock):
                self._prepare()
                if self._place and self._place.is_unmade():
                    git_folder.create(self._place)
                try:
                    commit = self._push(key, self._import(script), after.version if after else None)
                except GitError as error:
                    if not error.is_hash_mismatch:
                        raise
                    # An empty store shows its format only to a push.
                    self._start_cache("sha256" if self._hash() == "sha1" else "sha1")
                    if after:
                        raise ConflictError(key) from error
                    commit = self._push(key, self._import(script), None)
                self._git.attempt("update-ref", _REFS + key, commit)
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
                        message = f"The store {self.url} refused a deletion: {error.cause}"
                        hint = f"Check that you can push to it, and that its host lets you delete refs under {_REFS}."
                        raise RefusedWriteError(message, hint=hint) from error
                self._start_cache(self._hash())

    def purge(self) -> Remains:
        if self._place:
            return git_folder.collect_garbage(self._place.path)
        return Remains("Unreachable objects on the git host, until it collects them, and the host's backups.")

    def probe(self) -> str | None:
        key = f"{PROBES}{os.urandom(8).hex()}/probe"
        with tempfile.TemporaryDirectory(prefix="poly-probe-") as scratch:  # A deletion empties the cache.
            apart = GitStore(self.url, Path(scratch, "cache.git"), self._place)
            apart.entries(key)
            written = apart.put(key, {}, [], after=None)
            apart.delete(key.removesuffix("probe"))
        if self._place:
            git_folder.remove_loose(self._place.path, written.version)
        return None

    def _entries(self, prefixes: Sequence[str]) -> list[Entry]:
        entries = self._cached(prefixes) if self._fetch(prefixes) else []
        self._pack_refs(len(entries))
        return entries

    def _fetch(self, prefixes: Sequence[str]) -> bool:
        """False if nobody has made the store yet."""
        if self._place and self._place.is_unmade():
            return False
        patterns = [f"{_REFS}{prefix}*" for prefix in prefixes]
        try:
            self._fetch_refs(patterns)
        except GitError as error:
            self._mend_cache(error, patterns)
        return True

    def _pack_refs(self, count: int) -> None:
        if count > _MANY_REFS:
            self._git.attempt("pack-refs", "--all")

    def _mend_cache(self, error: GitError, patterns: Sequence[str]) -> None:
        """If the store answers, the fault is the cache's: it is damaged, or has another hash format than the store."""
        listing = Git().attempt("ls-remote", "--", self.url, *patterns)
        if listing is None:
            raise self._unreachable(error) from error
        self._start_cache("sha256" if len(listing.partition("\t")[0]) == 64 else "sha1")
        try:
            self._fetch_refs(patterns)
        except GitError as again:
            raise self._unreachable(again) from again

    def _cached(self, prefixes: Sequence[str]) -> list[Entry]:
        globs = _globs(prefixes)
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

    def _import(self, script: BinaryIO) -> str:
        script.seek(0)
        with self._git.process("fast-import", "--quiet", "--done", "--depth=0", stdin=script) as run:
            output, complaint = run.communicate()
        if run.returncode:
            raise GitError(["fast-import"], run.returncode, complaint.decode(errors="replace"))
        return output.decode().strip()

    def _push(self, key: str, commit: str, parent: str | None) -> str:
        ref = _REFS + key
        # Always a fast-forward. The lease also keeps it from bringing back a ref that was deleted.
        push = ("push", "--quiet", f"--force-with-lease={ref}:{parent or ''}", "store", f"{commit}:{ref}")
        try:
            self._git.run(*push)
        except GitError as error:
            if error.is_hash_mismatch:
                raise
            # A lost race has many wordings, so the ref is read again instead.
            newest = next((entry.version for entry in self._entries([key]) if entry.key == key), None)
            if newest not in (commit, parent):
                raise ConflictError(key) from error
            if newest != commit:
                raise self._refused(error, may_push=self._git.attempt(*push, "--dry-run") is not None) from error
        return commit

    def _prepare(self) -> None:
        if not (self._cache / "HEAD").exists():
            self._start_cache("sha1")

    def _start_cache(self, hash: str) -> None:
        with replacing_folder(self._cache) as draft:
            Git().run("init", "--quiet", "--bare", "--template=", f"--object-format={hash}", draft)
            with (draft / "config").open("a") as config:
                config.write(_CACHE_CONFIG)

    def _hash(self) -> str:
        return self._git.run("rev-parse", "--show-object-format")

    def _unreachable(self, error: GitError) -> StoreError:
        return UnreachableStoreError(
            f"Cannot reach the store {self.url}: {error.cause}",
            hint=f"Check that `git ls-remote {self.url}` works without a prompt, by credential helper or ssh agent.",
        )

    def _refused(self, error: GitError, *, may_push: bool) -> StoreError:
        hint = "Ask for permission to push to it, and check that git's credentials have that permission."
        if self._place and not os.access(self._place.path / "objects", os.W_OK):
            hint = "Ask for permission to write in that folder."
        elif may_push:
            hint = (
                f"You may push to it, so it is probably full or refuses refs under {_REFS}. Some hosts and git "
                "proxies accept only branches. In that case, use a bucket as the store, or `poly share --file`."
            )
        return RefusedWriteError(f"The store {self.url} refused a push: {error.cause}", hint=hint)


def _globs(prefixes: Iterable[str]) -> list[str]:
    return [f"{_REFS}{prefix}*{more}" for prefix in prefixes for more in ("", "/**")]


def _few_prefixes(keys: Iterable[str]) -> list[str]:
    """As long as they can be. git tries every prefix on every ref, and reads the commit of each ref that fits."""
    prefixes = set(keys)
    while len(prefixes) > _FEW_PREFIXES:
        length = max(map(len, prefixes)) - 1
        prefixes = {prefix[:length] for prefix in prefixes}
    return sorted(prefixes)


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
