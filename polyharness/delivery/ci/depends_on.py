"""The step for a consumer's own CI: test it against the unmerged changes that it depends on."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import locked, remove_tree
from polyharness.base.home import Cached, Home
from polyharness.config import load_config
from polyharness.config.forges import ForgesConfig, ForgeSettings
from polyharness.delivery.pull_links import PullLink, depends_on
from polyharness.forges import Forges, PullRequest
from polyharness.forges.site import find_site
from polyharness.forges.tokens import git_credentials
from polyharness.git import Git, GitError
from polyharness.repos.address import Address
from polyharness.repos.heads import origin_of
from polyharness.verify.in_place import LinkedRun, run_linked

_MOST_DEPENDENCIES = 100


@dataclass(frozen=True)
class UnmergedUpstream:
    link: PullLink
    pull: PullRequest


def pull_of_this_job() -> str | None:
    """As GitLab CI, or the Actions of GitHub, Gitea and Forgejo, tell a job."""
    project, number = os.environ.get("CI_MERGE_REQUEST_PROJECT_URL"), os.environ.get("CI_MERGE_REQUEST_IID")
    if project and number:
        return f"{project}/-/merge_requests/{number}"
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]["html_url"])
    return None


def with_forge_of(link: PullLink, config: ForgesConfig) -> ForgesConfig:
    """A job has no config.toml, but its own pull request's link tells where its forge is."""
    host = link.repo.host or ""
    if find_site(config, host):
        return config
    settings = ForgeSettings(kind=link.kind, url=f"{link.repo.url.partition('://')[0]}://{host}")
    return config.model_copy(update={"forges": config.forges | {host: settings}})


def unmerged_dependencies(forges: Forges, start: PullLink) -> list[UnmergedUpstream]:
    """Through every `Depends-On` line, and those of the pull requests that they name."""
    seen = {(start.repo.identity, start.number)}
    found: dict[str, UnmergedUpstream] = {}
    pending = [_read(forges, start)]
    while pending:
        for link in map(PullLink.parse, depends_on(pending.pop(0).body)):
            if (link.repo.identity, link.number) in seen or link.repo.identity == start.repo.identity:
                continue
            seen.add((link.repo.identity, link.number))
            pull = _read(forges, link)
            _check(pull, found.get(link.repo.identity), len(seen))
            if pull.state == "open":
                found[link.repo.identity] = UnmergedUpstream(link, pull)
                pending.append(pull)
    return list(found.values())


def check_out(config: ForgesConfig, dependency: UnmergedUpstream, folder: Path) -> Path:
    link = dependency.link
    path = folder / link.repo.key
    remove_tree(path)
    credentials = git_credentials(config, link.repo.host)
    try:
        Git(env=credentials).run("clone", "--quiet", "--no-checkout", "--", link.repo.url, path)
        Git(path, credentials).run("fetch", "--quiet", "origin", link.head_ref)
        Git(path, credentials).run("checkout", "--quiet", "--detach", "FETCH_HEAD")
    except GitError as error:
        hint = "Give the job a token that can read that repo."
        raise PolyError(f"Cannot fetch {dependency.pull.url}: {error.cause}", hint=hint) from error
    return path


def _read(forges: Forges, link: PullLink) -> PullRequest:
    # Anyone can write a Depends-On line, so it cannot send poly to a host of its own choosing.
    if (forge := forges.at(link.repo.host)) is None:
        hint = f'If it is yours, add [forges."{link.repo.host}"] to config.toml.'
        raise PolyError(f"A Depends-On line names {link.repo.host}, which is not a known forge.", hint=hint)
    return forge.remote(link.repo.path).pull(link.number)


def _check(pull: PullRequest, rival: UnmergedUpstream | None, count: int) -> None:
    hint = "Fix the Depends-On lines, and run this job again."
    if pull.state == "closed":
        raise PolyError(f"This depends on {pull.url}, which was closed and not merged.", hint=hint)
    if rival and pull.state == "open":
        raise PolyError(f"This depends on both {rival.pull.url} and {pull.url}, in one repo.", hint=hint)
    if count > _MOST_DEPENDENCIES:
        raise PolyError(f"This depends on more than {_MOST_DEPENDENCIES} pull requests.", hint=hint)


@dataclass(frozen=True)
class DependsOnRun:
    depends_on: dict[str, str | None]
    """The link to each unmerged pull request that was fetched, by repo."""
    run: LinkedRun


def run_with_dependencies(home: Home, folder: Path, url: str | None, command: str | None = None) -> DependsOnRun:
    """`url` is the pull request's. With none, as on a default branch, the tests run with nothing linked."""
    git = Git.containing(folder)
    if git is None or git.path is None:
        raise UsageError(f"{folder} is not in a git checkout.", hint="Run this step after the job's checkout.")
    if url is None:
        origin = origin_of(git.path)
        name = origin.name if origin else git.path.name
        return DependsOnRun({}, run_linked(home, name, git.path, {}, command))
    link = PullLink.parse(url)
    config = with_forge_of(link, load_config(home))
    progress.step("Reading the Depends-On lines")
    found = {one.link.repo.name: one for one in unmerged_dependencies(Forges(config), link)}
    # Jobs on one runner share a home, and each links its own checkout to these, also for its later steps.
    folder = home.cached(Cached.DEPENDS_ON) / Address.parse(str(git.path)).key
    with locked(Path(f"{folder}.lock"), shared=True):  # Against `poly clean`.
        upstreams = {name: check_out(config, one, folder) for name, one in found.items()}
        run = run_linked(home, link.repo.name, git.path, upstreams, command)
    return DependsOnRun({name: one.pull.url for name, one in found.items()}, run)
