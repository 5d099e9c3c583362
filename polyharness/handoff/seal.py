"""From a checkpoint to versions that can leave the machine."""

import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.handoff.checkpoint import checkpoints_held, objects_of, own_snapshot, take_while_held
from polyharness.handoff.kept import kept_checkouts
from polyharness.handoff.left_out import record_left_out
from polyharness.handoff.parts import shared_parts
from polyharness.handoff.remotes import fresh_mirror
from polyharness.handoff.share_state import read_share_state
from polyharness.handoff.versions import Versions
from polyharness.redaction import REDACTED, Redactor, ScannerError
from polyharness.session.events.handoff import SnapshotShared, Withheld
from polyharness.session.footprint import record_footprints
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.conversions import filters_of
from polyharness.workspace.earlier import EARLIER, earlier_files, take_into_session
from polyharness.workspace.history import former_tips, last_purged
from polyharness.workspace.limits import LARGEST_FILE, TooManyFilesError, over_the_limit
from polyharness.workspace.snapshot.capture import carrying
from polyharness.workspace.snapshot.model import SYMLINK, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.sparse import PATTERNS
from polyharness.workspace.snapshot.withhold import Filtered, secret_in, withhold
from polyharness.workspace.submodules import is_checked_out

_CAUSE = "a secret or a very large file"


@dataclass(frozen=True)
class WithheldPath:
    repo: str
    path: str
    """`.` for a whole repo that could not be read."""
    reason: str


def seal(local: LocalSession, include: Sequence[str] = ()) -> list[WithheldPath]:
    """Take a checkpoint and record a version of each repo that changed. Returns all that the versions now lack.

    `include` holds `REPO` or `REPO/PATH` patterns to share whatever is found in them.
    """
    local.redactor.check_scanner()
    earlier = _earlier_files(local, include)
    record_footprints(local)
    record_left_out(local)
    withheld = earlier
    with checkpoints_held(local):
        session = local.state()
        checkpoint = take_while_held(local, session)
        for error in checkpoint.failures.values():
            if isinstance(error, TooManyFilesError):
                raise error
        half_done = PolyError("a resume was interrupted here; run `poly resume` to finish it")
        failures = checkpoint.failures | dict.fromkeys(read_share_state(local).replacing, half_done)
        for repo in session.writable_repos:
            if (
                failures.get(repo.name) is not half_done
                and checkpoint.id
                and (source := checkpoint.snapshots.get(repo.name))
            ):
                try:
                    found = _seal_repo(Versions.of(local, session, repo), session, checkpoint.id, source, include)
                except ScannerError:
                    raise
                except PolyError as failure:
                    failures[repo.name] = failure
                else:
                    withheld += [WithheldPath(repo.name, one.path, one.reason) for one in found]
    return withheld + [WithheldPath(repo, ".", error.message) for repo, error in failures.items()]


def _earlier_files(local: LocalSession, include: Sequence[str]) -> list[WithheldPath]:
    """Those in a person's own clone that `include` does not ask for."""
    session, found = local.state(), []
    for name, checkout in local.checkouts(session).items():
        if local.is_in_place(repo := session.repos[name]):
            asked_for = {path for path in earlier_files(checkout) if _is_included(repo, path, include)}
            take_into_session(checkout, asked_for | earlier_files(checkout, tracked=True))
            found += [WithheldPath(name, path, f"it was {EARLIER}") for path in sorted(earlier_files(checkout))]
    return found


def _seal_repo(
    versions: Versions, session: Session, checkpoint: str, source: str, include: Sequence[str]
) -> list[Withheld]:
    local, repo, previous = versions.local, versions.repo, versions.own_latest
    snapshot = own_snapshot(local, source)
    if versions.basis(local.writer) is None and snapshot.is_pristine(repo.branch):
        return []
    if same := versions.unchanged_since(snapshot):
        withheld = same.withheld if same is previous else []
        if not any(_is_included(repo, one.path, include) or (include and REDACTED in one.path) for one in withheld):
            return withheld
    shared, parts = versions.manifest(previous) if previous else None, shared_parts(local)
    with _objects(local, session, repo) as objects:
        if shared and not objects.git.commit_of(shared.anchor):
            previous = shared = None  # The default branch was rewritten, so the earlier packs no longer fit it.
        snapshot_filter = SnapshotFilter(
            objects, local.redactor, shared, lambda path: _is_included(repo, path, include), repo.branch
        )
        filtered = snapshot_filter.sift(snapshot)
        with objects.thin_pack(filtered.snapshot, shared) as pack:
            pieces = parts.add_pieces(pack) if pack else []
    version = SnapshotShared(
        repo=repo.name,
        version=secrets.token_hex(8),
        checkpoint=checkpoint,
        source=source,
        manifest=parts.add(filtered.snapshot.encode()),
        pack=pieces,
        builds_on=previous.version if previous else None,
        withheld=[Withheld(path=path, reason=reason) for path, reason in filtered.withheld.items()],
    )
    local.record(version)
    return [one.model_copy(update={"path": local.redactor.redact(one.path)}) for one in version.withheld]


def _is_included(repo: SessionRepo, path: str, include: Sequence[str]) -> bool:
    names = [name + rest for name in (repo.name, repo.folder) for rest in ("", f"/{path}")]
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in include for name in names)


@contextmanager
def _objects(local: LocalSession, session: Session, repo: SessionRepo) -> Iterator[SnapshotObjects]:
    if checkout := local.checkouts(session).get(repo.name) or next(kept_checkouts(local, repo), None):
        yield objects_of(local, repo, checkout)
    else:
        with fresh_mirror(local.home, repo) as mirror:
            yield objects_of(local, repo, mirror.path)


@dataclass
class SnapshotFilter:
    """Other branches and submodules go through `withhold` as snapshots of their own, so one that fails stays alone."""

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
        theirs = f"--remotes={inner.remote()}"
        rows = inner.run("rev-list", "--boundary", *commits, "--not", theirs, "--") if commits else ""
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
