"""What set-up leaves in a restored checkout, such as a lockfile. It is nobody's work, so it never diverges."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from polyharness.git import Git
from polyharness.handoff.checkpoint import own_snapshot, take_checkpoint
from polyharness.handoff.standing import editing_standing
from polyharness.session.local import LocalSession
from polyharness.workspace.snapshot.model import Snapshot

_LOCKFILES = ("*lock.json", "*lock.yaml", "*.lock", "*.lockb", "*go.sum")


@contextmanager
def installing(local: LocalSession) -> Iterator[None]:
    """Goes around the set-up that follows a resume."""
    before = take_checkpoint(local).snapshots
    yield
    after, checkouts = take_checkpoint(local).snapshots, local.checkouts(local.state())
    changed = {repo: (old, after[repo]) for repo, old in before.items() if after.get(repo, old) != old}
    with editing_standing(local) as standing:
        for repo, (old, new) in changed.items():
            if _is_only_generated(checkouts[repo], own_snapshot(local, old), own_snapshot(local, new)):
                first, last = standing.installed.get(repo, (old, old))
                standing.installed[repo] = (first if last == old else old, new)


def _is_only_generated(checkout: Path, before: Snapshot, after: Snapshot) -> bool:
    """New untracked files and lockfiles. Any other change may be an edit that the person made meanwhile."""
    if not before.model_copy(update={"files": after.files}).has_same_work(after):
        return False
    existed = {*before.files, *Git(checkout).fields("ls-files", "-z")}
    changed = {path for path, _ in before.files.items() ^ after.files.items()}
    return all(any(fnmatchcase(path, pattern) for pattern in _LOCKFILES) for path in changed & existed)
