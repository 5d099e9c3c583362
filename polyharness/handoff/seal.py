"""From a checkpoint to versions that can leave the machine."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase

from polyharness.base.errors import PolyError
from polyharness.handoff.checkpoint import checkpoints_held, objects_of, own_snapshot, take_while_held
from polyharness.handoff.kept import kept_checkouts
from polyharness.handoff.left_out import record_left_out
from polyharness.handoff.parts import shared_parts
from polyharness.handoff.remotes import fresh_mirror
from polyharness.handoff.share_state import read_share_state
from polyharness.handoff.shareable import SnapshotFilter
from polyharness.handoff.versions import Versions
from polyharness.redaction import REDACTED, ScannerError
from polyharness.session.events.handoff import SnapshotShared, Withheld
from polyharness.session.footprint import record_footprints
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.earlier import EARLIER, earlier_files, take_into_session
from polyharness.workspace.limits import TooManyFilesError
from polyharness.workspace.snapshot.objects import SnapshotObjects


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
