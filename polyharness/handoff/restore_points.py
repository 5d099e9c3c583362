"""How every checkout was just before a turn or a rewind. Like a checkpoint's snapshots, it stays on this machine."""

from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from polyharness.base.files import read_saved, write_atomically
from polyharness.base.parallel import for_each
from polyharness.handoff.checkpoint import checkpoints_held, keep_snapshot, latest_checkpoint
from polyharness.session.events.handoff import Digest
from polyharness.session.local import LocalSession


class RestorePoint(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    time: int
    """Of the last event before it."""
    snapshots: dict[str, Digest]
    """A checkout that could not be read has none."""


def keep_before_turns(local: LocalSession, turns: Iterable[str], *, as_checkpointed: Collection[str] = ()) -> None:
    """The last checkpoint lacks what the person has edited since, so it serves only for the repos `as_checkpointed`."""
    with checkpoints_held(local):
        session = local.state()
        checkouts, last = local.checkouts(session), latest_checkpoint(local, session).snapshots
        known = {name: last[name] for name in as_checkpointed if name in last}
        results = for_each(
            (repo for repo in session.writable_repos if repo.name in checkouts and repo.name not in known),
            lambda repo: keep_snapshot(local, repo, checkouts[repo.name], last.get(repo.name)),
        )
        snapshots = known | {repo.name: digest for repo, digest in results.items() if isinstance(digest, str)}
        for turn in turns:
            write_point(local, turn, RestorePoint(time=session.events[-1].time, snapshots=snapshots))


def write_point(local: LocalSession, id: str, point: RestorePoint) -> None:
    write_atomically(_file(local, id), point.model_dump_json())


def read_point(local: LocalSession, id: str) -> RestorePoint | None:
    return read_saved(
        _file(local, id), RestorePoint.model_validate, hint="Delete it, and the checkpoint before it is used instead."
    )


def _file(local: LocalSession, id: str) -> Path:
    return local.folder / "restore-points" / f"{id}.json"
