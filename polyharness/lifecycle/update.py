"""Moving a session onto the latest default branches."""

from collections.abc import Sequence
from dataclasses import dataclass

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.linking.links import refresh_links
from polyharness.repos.address import Address
from polyharness.repos.mirrors import held_mirror
from polyharness.session.events.work import BaseMoved
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import checkouts_moving
from polyharness.session.state import SessionRepo
from polyharness.supervisor.prompting import refuse_while_agents_work
from polyharness.workspace.updating import fetch_from_mirror, move_onto


@dataclass(frozen=True)
class Update:
    repo: str
    state: str
    """`moved`, `current`, `skipped` or `failed`."""
    old_base_sha: str
    base_sha: str
    error: PolyError | None = None


def update_session(local: LocalSession, repos: Sequence[str] = ()) -> list[Update]:
    """A read-only repo, or a person's own checkout, moves only when it is named."""

    def update(repo: SessionRepo) -> Update:
        in_place = local.is_in_place(repo)
        if (repo.read_only or in_place) and not repos:
            return Update(repo.name, "skipped", repo.base_sha, repo.base_sha)
        path = local.checkout(repo)
        refuse_while_agents_work(local, [repo.name])
        with held_mirror(local.home, Address.parse(repo.url)) as mirror:
            mirror.refresh()
            target = fetch_from_mirror(path, mirror, default_branch := mirror.default_branch())
        if failure := checkpoint.failures.get(repo.name):
            raise failure
        bases = session.bases(repo.name)
        has_moved = move_onto(path, bases=bases, default_branch=default_branch, target=target, may_rewrite=not in_place)
        if target != repo.base_sha:
            local.record(BaseMoved(repo=repo.name, base_sha=target))
        elif not has_moved:
            return Update(repo.name, "current", repo.base_sha, target)
        return Update(repo.name, "moved", repo.base_sha, target)

    with checkouts_moving(local):
        local.require_workspace()
        checkpoint, session = take_checkpoint(local), local.state()
        results = for_each(session.select(repos), update, doing="Updating")
        for result in results.values():
            if isinstance(result, Update) and result.state == "moved":
                refresh_links(local, result.repo)
    return [
        Update(repo.name, "failed", repo.base_sha, repo.base_sha, result) if isinstance(result, PolyError) else result
        for repo, result in results.items()
    ]
