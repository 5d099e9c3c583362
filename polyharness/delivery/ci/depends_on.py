"""The step for a consumer's own CI: test it against the unmerged changes that it depends on."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.progress import SILENT, Progress
from polyharness.config import load_config
from polyharness.delivery.ci.dependencies import check_out, unmerged_dependencies, with_forge_of
from polyharness.delivery.pull_links import PullLink
from polyharness.forges import Forges
from polyharness.git import Git
from polyharness.repos.address import Address
from polyharness.repos.heads import origin_of
from polyharness.verify.in_place import LinkedRun, run_linked


@dataclass(frozen=True)
class DependsOnRun:
    depends_on: dict[str, str | None]
    """The link to each unmerged pull request that was fetched, by repo."""
    run: LinkedRun


def run_with_dependencies(
    home: Home, folder: Path, url: str | None, command: str | None = None, *, progress: Progress = SILENT
) -> DependsOnRun:
    """`url` is the pull request's. With none, as on a default branch, the tests run with nothing linked."""
    git = Git.containing(folder)
    if git is None or git.path is None:
        raise UsageError(f"{folder} is not in a git checkout.", hint="Run this step after the job's checkout.")
    if url is None:
        origin = origin_of(git.path)
        name = origin.name if origin else git.path.name
        return DependsOnRun({}, run_linked(home, name, git.path, {}, command, progress=progress))
    link = PullLink.parse(url)
    config = with_forge_of(link, load_config(home))
    progress.step("Reading the Depends-On lines")
    found = {one.link.repo.name: one for one in unmerged_dependencies(Forges(config, progress), link)}
    # Jobs on one runner share a home, and each links its own checkout to these, also for its later steps.
    folder = home.cache / "depends-on" / Address.parse(str(git.path)).key
    upstreams = {name: check_out(config, one, folder) for name, one in found.items()}
    run = run_linked(home, link.repo.name, git.path, upstreams, command, progress=progress)
    return DependsOnRun({name: one.pull.url for name, one in found.items()}, run)
