"""Each repo of a session in one line: how much has changed, and how far it is from landing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.delivery.order import LandingOrder
from polyharness.session.deployment import recorded_pairs
from polyharness.session.events.verification import Verified
from polyharness.session.local import LocalSession
from polyharness.session.pull_requests import Delivery, deliveries
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts
from polyharness.verify.status import stale_verdicts
from polyharness.workspace.changes import FileChange, changed_files, working_tree
from polyharness.workspace.submodule_edits import with_submodule_edits


@dataclass(frozen=True)
class RepoLine:
    name: str
    read_only: bool = False
    files: Sequence[FileChange] = ()
    pull: Delivery | None = None
    verdict: Verified | None = None
    is_verdict_stale: bool = False
    """The code has changed since it was tested."""
    error: PolyError | None = None
    upstreams: Sequence[str] = ()
    """The session's repos that it builds on directly."""

    @property
    def added(self) -> int:
        return sum(file.added or 0 for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed or 0 for file in self.files)

    @property
    def tests(self) -> str | None:
        """Its verdict, or `stale`."""
        return ("stale" if self.is_verdict_stale else self.verdict.verdict) if self.verdict else None

    @property
    def ci(self) -> str | None:
        """As last seen, or `merged`."""
        return ("merged" if self.pull.merge_sha else self.pull.ci or "pending") if self.pull else None


def dependency_order(local: LocalSession, session: Session) -> dict[str, list[str]]:
    """Each repo with its direct upstreams, which come before it, as the checkouts are now. Read-only ones are last."""
    writable = [repo.name for repo in session.writable_repos]
    checkouts = {name: path for name, path in local.checkouts(session).items() if name in writable}
    order = LandingOrder.of_checkouts(local.home, checkouts, recorded_pairs(session))
    return {name: order.upstreams.get(name, []) for name in (*order.repos, *writable, *session.repos)}


def read_board(local: LocalSession, session: Session, order: Mapping[str, Sequence[str]]) -> list[RepoLine]:
    """No forge is asked, and nothing is run."""
    checkouts = local.checkouts(session)
    read = for_each(checkouts, lambda name: _changes(checkouts[name], session.repos[name].base_sha))
    changes = {name: result for name, result in read.items() if not isinstance(result, PolyError)}
    errors: Mapping[str, PolyError] = {name: error for name, error in read.items() if isinstance(error, PolyError)}
    trees = {name: with_submodule_edits(checkouts[name], tree) for name, (tree, _) in changes.items()}
    pulls, verdicts = {pull.repo: pull for pull in deliveries(session)}, latest_verdicts(session)
    stale = stale_verdicts(local.home, session, checkouts, trees)
    return [
        RepoLine(
            name,
            session.repos[name].read_only,
            changes[name][1] if name in changes else (),
            pulls.get(name),
            verdicts.get(name),
            name in stale,
            errors.get(name),
            order.get(name, ()),
        )
        for name in dict.fromkeys([*order, *session.repos])
        if name in session.repos
    ]


def _changes(checkout: Path, base: str) -> tuple[str, list[FileChange]]:
    tree = working_tree(checkout)
    return tree, changed_files(checkout, base, tree)
