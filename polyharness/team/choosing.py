"""Which of the repos that are indexed here a store is told about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from polyharness.base.home import Home
from polyharness.base.progress import Progress
from polyharness.config import Config
from polyharness.config.patterns import NamedRepo
from polyharness.config.repos import ReposConfig
from polyharness.config.team import TeamConfig
from polyharness.repos.address import looks_like_address
from polyharness.repos.catalogue import by_name, load_members
from polyharness.repos.indexing import Failure
from polyharness.repos.published.manifest import Gap, RepoLine
from polyharness.repos.sources import Source
from polyharness.stores import Location
from polyharness.stores.configured import may_hold
from polyharness_graph.index import Index
from polyharness_graph.model import Repo

IsAllowed = Callable[[str, str | None], bool]
"""From a repo's name and URL."""


@dataclass
class Choice:
    repos: list[Repo] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    withheld: int = 0


def allowed_in(location: Location, config: Config, shared: TeamConfig | None) -> IsAllowed:
    """A tie in either config holds."""
    configs = [config, *([ReposConfig(repos=shared.config.repos)] if shared else [])]
    allows = cache(lambda tie: may_hold(config, location, tie))

    def is_allowed(name: str, url: str | None) -> bool:
        return all(allows(one.for_repo(NamedRepo(name, url)).store) for one in configs)

    return is_allowed


def choose(
    home: Home,
    own: Index,
    sources: Sequence[str],
    failed: Sequence[Failure],
    is_allowed: IsAllowed,
    progress: Progress,
) -> Choice:
    """With `sources`, only their repos: this machine may know others, which were never the team's or no longer are."""
    choice, strays = Choice(), _outside(home, sources) if sources else set()
    repos = {repo.name: repo for repo in own.repos() if repo.name not in strays}
    for repo in repos.values():
        if not is_allowed(repo.name, repo.url):
            choice.withheld += 1
        elif RepoLine.can_hold(repo):
            choice.repos.append(repo)
        else:
            progress.notice(f"{repo.name} is left out: poly does not take such a name or address from a store.")
    gaps = {one.repo: Gap(repo=one.repo, reason=one.reason) for one in failed}
    gaps |= {one.repo: Gap(repo=one.repo, reason=one.reason, ecosystem=one.ecosystem) for one in own.gaps()}
    for name in sorted(gaps.keys() - strays):
        if is_allowed(name, repos[name].url if name in repos else name if looks_like_address(name) else None):
            choice.gaps.append(gaps[name])
    return choice


def _outside(home: Home, sources: Sequence[str]) -> set[str]:
    members, wanted = load_members(home) or [], {Source.parse(text).identity for text in sources}
    locations = {one for one in {member.source for member in members} if Source(one).identity in wanted}
    inside = {member.identity for member in members if member.source in locations}
    return {name for name, member in by_name(members).items() if member.identity not in inside}
