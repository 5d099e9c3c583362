"""Moving a session onto the latest commits of the branches on which its work began."""

from collections.abc import Sequence
from dataclasses import dataclass

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.parallel import for_each
from polyharness.base.text import listed
from polyharness.git import Git
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.remotes import known_as
from polyharness.linking.links import refresh_links
from polyharness.repos.address import Address
from polyharness.repos.mirrors import Mirror, held_mirror
from polyharness.session.events.work import BaseMoved
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import checkouts_moving
from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session, SessionRepo
from polyharness.supervisor.prompting import refuse_while_agents_work
from polyharness.workspace.base_branch import branches_begun_on
from polyharness.workspace.updating import fetch_from_mirror, move_onto


@dataclass(frozen=True)
class Update:
    repo: str
    state: str
    """`moved`, `current`, `skipped` or `failed`."""
    old_base_sha: str
    base_sha: str
    error: PolyError | None = None
    branch: str | None = None
    """The one that it follows, unless it was skipped or failed."""


def update_session(local: LocalSession, repos: Sequence[str] = (), *, base: str | None = None) -> list[Update]:
    """A read-only repo, or a person's own checkout, moves only when it is named. `base` is a branch to follow."""

    def update(repo: SessionRepo) -> Update:
        in_place = local.is_in_place(repo)
        if (repo.read_only or in_place) and not repos:
            return Update(repo.name, "skipped", repo.base_sha, repo.base_sha)
        path = local.checkout(repo)
        refuse_while_agents_work(local, [repo.name])
        with held_mirror(local.home, Address.parse(repo.url), known_as(local.home, repo).clone) as mirror:
            mirror.refresh()
            branch, is_news = _branch_to_follow(session, repo, Git(path), mirror, base)
            target = fetch_from_mirror(path, mirror, branch)
        if failure := checkpoint.failures.get(repo.name):
            raise failure
        bases = session.bases(repo.name)
        has_moved = move_onto(path, bases=bases, branch=branch, target=target, may_rewrite=not in_place)
        if target != repo.base_sha or is_news:
            local.record(BaseMoved(repo=repo.name, base_sha=target, base_branch=branch if is_news else None))
        if target == repo.base_sha and not has_moved:
            return Update(repo.name, "current", repo.base_sha, target, branch=branch)
        return Update(repo.name, "moved", repo.base_sha, target, branch=branch)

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


def _branch_to_follow(
    session: Session, repo: SessionRepo, git: Git, mirror: Mirror, named: str | None
) -> tuple[str, bool]:
    """Also whether the log has yet to say so."""
    heads = {ref.removeprefix("refs/heads/") for ref in mirror.git.refs("refs/heads")}
    say_which = f"Choose the branch to follow with `poly update --repo {repo.name} --base BRANCH`."
    if named:
        if named not in heads:
            raise PolyError(f"Its remote has no branch {named}.", hint=did_you_mean(named, heads, otherwise=say_which))
        is_proposed = any(pull.repo == repo.name and not pull.merge_sha for pull in deliveries(session))
        if is_proposed and named != repo.lands_on and repo.lands_on in heads:
            hint = "Change its base on the forge, and run `poly pr`. Or open a session on the other branch."
            raise PolyError(f"Its pull request merges into {repo.lands_on}.", hint=hint)
        return named, named != repo.base_branch
    found = [repo.lands_on]
    if not (repo.base_branch or repo.read_only):
        found = branches_begun_on(git, repo.base_sha, repo.default_branch, own=[repo.branch])
    if len(found) > 1:
        raise PolyError(f"Its base is not on {repo.default_branch}, but on {listed(found)}.", hint=say_which)
    if found == [repo.default_branch]:
        return mirror.default_branch(), False  # It may have been renamed.
    if found[0] not in heads:
        raise PolyError(f"Its work began on {found[0]}, which its remote no longer has.", hint=say_which)
    return found[0], repo.base_branch is None
