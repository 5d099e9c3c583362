"""What of a snapshot may leave the machine.

Other branches and submodules go through `withhold` as snapshots of their own, so one that fails is left out alone.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.redaction import Redactor
from polyharness.workspace.conversions import filters_of
from polyharness.workspace.history import former_tips, last_purged
from polyharness.workspace.limits import LARGEST_FILE, over_the_limit
from polyharness.workspace.snapshot.capture import carrying
from polyharness.workspace.snapshot.model import SYMLINK, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.sparse import PATTERNS
from polyharness.workspace.snapshot.withhold import Filtered, secret_in, withhold
from polyharness.workspace.submodules import is_checked_out

_CAUSE = "a secret or a very large file"


@dataclass
class SnapshotFilter:
    objects: SnapshotObjects
    redactor: Redactor
    shared: Snapshot | None
    """What has left the machine already."""
    allowed: Callable[[str], bool]
    session_branch: str
    withheld: dict[str, str] = field(default_factory=dict)

    def sift(self, snapshot: Snapshot) -> Filtered:
        if any(map(self._builds_on_purged, snapshot.commits)):
            raise PolyError(
                f"it builds on commits that were purged from {self.objects.default_branch}; run `poly update` first"
            )
        filtered = self._withhold(self.objects, self._as_committed(snapshot), self.shared, self.allowed)
        snapshot = filtered.snapshot
        for step in (self._large_files, self._branches, self._submodule_commits, self._sparse_patterns):
            snapshot = step(snapshot)
        return Filtered(snapshot, dict(sorted((self.withheld | filtered.withheld).items())))

    def _as_committed(self, snapshot: Snapshot) -> Snapshot:
        """A filter that encrypts or strips a file says that what is on disk is not for others."""
        on_disk = {path: file for path, file in snapshot.files.items() if file and path not in snapshot.oversized}
        filters = filters_of(self.objects.repo, on_disk) if self.objects.is_checkout else {}
        files, git = dict(snapshot.files), self.objects.git
        for path, name in filters.items():
            if (file := on_disk[path]).mode == SYMLINK or self.allowed(path):
                continue
            blob = git.run(
                "hash-object", "-w", "--stdin", f"--path={path}", stdin=git.read("cat-file", "blob", file.blob)
            )
            if blob != file.blob:
                files[path] = file.model_copy(update={"blob": blob})
                self.withheld[path] = f"it goes as the git filter {name} would commit it"
        return snapshot.model_copy(update={"files": files})

    def _large_files(self, snapshot: Snapshot) -> Snapshot:
        """One is read only when it is asked for, and then travels until it changes."""
        large = {path: one for path, one in snapshot.oversized.items() if path in snapshot.files}
        before = self.shared or snapshot
        same = {
            path: old
            for path, old in before.oversized.items()
            if old.is_carried and large.get(path) == old.model_copy(update={"is_carried": False})
        }
        wanted = [path for path in large if path not in same and self.allowed(path) and self.objects.is_checkout]
        self.withheld |= {path: over_the_limit(large[path].size) for path in large.keys() - {*same, *wanted}}
        files = snapshot.files | {path: before.files[path] for path in same}
        oversized = same | {path: large[path] for path in wanted}
        return carrying(self.objects, snapshot.model_copy(update={"files": files, "oversized": oversized}), wanted)

    def _branches(self, snapshot: Snapshot) -> Snapshot:
        branches = {}
        for name, tip in snapshot.branches.items():
            path = f".git/refs/heads/{name}"
            is_known = self.shared is not None and self.shared.branches.get(name) == tip
            alone = _only_commits(snapshot.anchor, [tip] if tip in snapshot.tips else [], name)
            if tip in snapshot.tips and self._builds_on_purged(tip):
                self.withheld[path] = f"the branch has commits that were purged from {self.objects.default_branch}"
            elif is_known or self.allowed(path) or not self._withhold(self.objects, alone, None, self.allowed).withheld:
                branches[name] = tip
            else:
                self.withheld[path] = f"the branch has {_CAUSE} in its name or its unpushed commits"
        tips = [tip for tip in snapshot.tips if tip in branches.values()]
        return snapshot.model_copy(update={"branches": branches, "tips": tips})

    def _submodule_commits(self, snapshot: Snapshot) -> Snapshot:
        present = [path for path in snapshot.submodules if is_checked_out(self.objects.repo, path)]
        packs = {path: blob for path in present if (blob := self._submodule_pack(snapshot, path))}
        return snapshot.model_copy(update={"submodule_packs": packs})

    def _submodule_pack(self, snapshot: Snapshot, path: str) -> str | None:
        inner = Git(self.objects.repo / path)
        committed = self.objects.git.attempt("rev-parse", "--verify", "--quiet", f"{snapshot.head}:{path}")
        pins = {snapshot.submodules[path], committed, *(one.id for one in snapshot.index.get(path, ()))}
        commits = sorted(pin for pin in pins if pin and inner.commit_of(pin))
        rows = inner.run("rev-list", "--boundary", *commits, "--not", "--remotes=origin", "--") if commits else ""
        if not rows:
            return None
        pushed = next((row[1:] for row in rows.split() if row[0] == "-"), None)
        with tempfile.TemporaryDirectory() as scratch:
            objects = SnapshotObjects(Path(scratch), self.objects.repo / path, "HEAD")
            if pushed is None:
                self.withheld[path] = "the submodule's commits build on nothing that its remote has"
                return None
            alone = _only_commits(pushed, commits, None)
            is_allowed = self.allowed(path)
            if self._withhold(objects, alone, None, lambda name: is_allowed or self.allowed(f"{path}/{name}")).withheld:
                self.withheld[path] = f"the submodule has {_CAUSE} in its unpushed commits"
                return None
            with objects.thin_pack(alone, None) as pack:
                content = pack.read(-1 if is_allowed else LARGEST_FILE + 1) if pack else b""
        if len(content) > LARGEST_FILE and not is_allowed:
            self.withheld[path] = "the submodule's unpushed commits are too large"
            return None
        return self.objects.git.run("hash-object", "-w", "--stdin", stdin=content) if content else None

    def _sparse_patterns(self, snapshot: Snapshot) -> Snapshot:
        if snapshot.sparse is None or self.allowed(path := f".git/{PATTERNS}"):
            return snapshot
        content = snapshot.sparse.patterns.encode(errors="replace")
        reason = over_the_limit(len(content)) if len(content) > LARGEST_FILE else secret_in(self.redactor, content)
        self.withheld |= {path: reason} if reason else {}
        return snapshot.model_copy(update={"sparse": None}) if reason else snapshot

    def _builds_on_purged(self, commit: str) -> bool:
        """No remote has those any more, so they would travel like anybody's unpushed work."""
        return bool(
            self._lost_tips
            and last_purged(self.objects.git, commit, target=self.objects.upstream, former=self._lost_tips)
        )

    @cached_property
    def _lost_tips(self) -> list[str]:
        git, upstream = self.objects.git, self.objects.upstream
        tips = former_tips(git, upstream) if self.objects.is_checkout else []
        lost = set(git.run("rev-list", *tips, "--not", upstream, "--").split()) if len(tips) > 1 else set()
        return [tip for tip in tips if tip in lost]

    def _withhold(
        self, objects: SnapshotObjects, snapshot: Snapshot, shared: Snapshot | None, allowed: Callable[[str], bool]
    ) -> Filtered:
        return withhold(
            objects, snapshot, self.redactor, shared=shared, allowed=allowed, session_branch=self.session_branch
        )


def _only_commits(anchor: str, commits: list[str], branch: str | None) -> Snapshot:
    return Snapshot(base=anchor, anchor=anchor, head=anchor, branch=branch, commits=[anchor, *commits])
