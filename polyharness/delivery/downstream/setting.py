"""Where the command runs: its job, its pull request, who reads what it writes, and whose code it is given."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import Config, load_config
from polyharness.config.forges import ForgesConfig
from polyharness.delivery.ci.depends_on import with_forge_of
from polyharness.delivery.downstream.audience import Audience, widest
from polyharness.delivery.downstream.ci_job import CiJob
from polyharness.delivery.downstream.result import Downstream
from polyharness.delivery.pull_links import PullLink
from polyharness.forges import Forges, Remote
from polyharness.forges.site import find_site
from polyharness.git import Git
from polyharness.repos.address import Address
from polyharness.repos.heads import origin_of

_TOPIC = "downstream"


@dataclass(frozen=True)
class Setting:
    home: Home
    config: Config
    job: CiJob
    checkout: Path | None
    address: Address | None
    """The upstream's."""
    link: PullLink | None
    audience: Audience

    @classmethod
    def read(cls, home: Home, folder: Path, url: str | None, *, posts: bool, show_private: bool) -> Self:
        job, git = CiJob.read(), Git.containing(folder)
        checkout = git.path if git else None
        origin = (origin_of(checkout) or Address.parse(str(checkout))) if checkout else None
        link = PullLink.parse(text) if (text := url or job.pull) else None
        address = link.repo if link else origin if origin and origin.host else job.repo or origin
        if (url and url != job.pull) or (job.repo and address and job.repo.identity != address.identity):
            job = CiJob(job.kind, job.repo, job.visibility, summary=job.summary, url=job.url)  # It is about other work.
        config = _config(home, job)
        forges: ForgesConfig = config
        for known in filter(None, (link, PullLink(job.repo, 0, job.kind) if job.repo and job.kind else None)):
            forges = with_forge_of(known, forges)
        audience = Audience.of(Forges(forges), job.repo or address, job.visibility)
        if posts and link:
            audience.visibility = widest(audience.visibility, audience.visibility_of(link.repo) or _told_of(link, job))
        if show_private and not audience.is_closed:
            if posts or (job.repo and (job.visibility or audience.visibility_of(job.repo))):
                hint = "Leave it out here, and run the command on your own machine without --post."
                raise UsageError("--show-private would name private repos in a public place.", hint=hint)
            audience.visibility = "private"
        if posts and not (link or job.repo):
            raise UsageError("--post needs a pull request.", hint="Give its link with --pr.")
        setting = cls(home, config, job, checkout, address, link, audience)
        return replace(setting, job=setting._with_its_pull_read(link)) if link else setting

    def _with_its_pull_read(self, link: PullLink) -> CiJob:
        """A job that is run again is told the old title. One that is told of no fork may still have one's code."""
        job = replace(self.job, is_from_fork=self.job.is_from_fork is not False)
        with suppress(PolyError):
            pull = self._remote(link).pull(link.number)
            job = replace(
                job,
                head=job.head or pull.head_sha,
                base_branch=job.base_branch or pull.branches.base,
                description=f"{pull.title}\n\n{pull.body}",
                is_from_fork=bool(self.job.is_from_fork or pull.branches.fork),
            )
        return job

    @property
    def linkable_hosts(self) -> set[str]:
        return {
            "github.com",
            "gitlab.com",
            "codeberg.org",
            *([self.address.host] if self.address and self.address.host else []),
        }

    def files_url(self, repo: Address, commit: str) -> str | None:
        if not (site := find_site(self.audience.forges.config, repo.host) if repo.host else None):
            return None
        route = {"github": "blob", "gitlab": "-/blob", "gitea": "src/commit"}[site.kind]
        return f"{site.url}/{site.repo_path(repo.path)}/{route}/{commit}"

    def post(self, result: Downstream, text: str) -> None:
        """A slow job must not write over the result of a later push."""
        if not (link := self.link or self._pull_named_in(result)):
            progress.notice("This job does not belong to a pull request, so no comment is posted.")
            return
        remote = self._remote(link)
        pull, head = remote.pull(link.number), result.tested.pull_head if result.tested else self.job.head
        if head != pull.head_sha:
            progress.notice("The pull request is not at the commit that was tested, so its comment was not updated.")
            return
        remote.keep_report(pull, _TOPIC, text)

    def _pull_named_in(self, result: Downstream) -> PullLink | None:
        """A job that follows a fork's is not told of its pull request. The fork's word counts only for this repo."""
        link = PullLink.parse(result.tested.pull) if result.tested and result.tested.pull else None
        own = self.job.repo
        return (
            replace(link, repo=own) if link and own and self.job.head and link.repo.identity == own.identity else None
        )

    def _remote(self, link: PullLink) -> Remote:
        forge = self.audience.forges.at(link.repo.host, link.kind)
        assert forge  # The kind was given.
        return forge.remote(link.repo.path)


def _told_of(link: PullLink, job: CiJob) -> str | None:
    return job.visibility if job.repo and job.repo.identity == link.repo.identity else None


def _config(home: Home, job: CiJob) -> Config:
    try:
        return load_config(home)
    except PolyError:
        if job.repo and job.visibility != "private":
            message = "The config cannot be read. The cause is not shown, since it may name a private repo."
            raise PolyError(message, hint="Run `poly doctor` with that config on your own machine.") from None
        raise
