"""Gitea's commit statuses. Its own Actions report through them too."""

import re
from collections.abc import Sequence
from urllib.parse import urljoin

from polyharness.forges.api import Reply, tolerating
from polyharness.forges.github_style import GitHubStyleRemote
from polyharness.forges.model import Check, CheckState, PullRequest

FULL_PAGE: dict[str, str | int] = {"limit": 50}

_STATES: dict[str, CheckState] = {"success": "passed", "pending": "pending", "skipped": "skipped", "warning": "skipped"}
_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class _Status(Reply):
    id: int
    context: str
    status: str
    target_url: str | None = None
    description: str | None = None

    @property
    def state(self) -> CheckState:
        """An older Gitea has no state for a job that was skipped, and calls it a success."""
        is_skipped = (self.status, self.description) == ("success", "Has been skipped")
        return "skipped" if is_skipped else _STATES.get(self.status, "failed")


class _Run(Reply):
    """A run of a workflow, or one of its jobs."""

    id: int
    html_url: str


class GiteaChecks(GitHubStyleRemote):
    """A check's `job` is the commit's SHA, if its link is to a job of Gitea's own Actions."""

    _LONGEST_DESCRIPTION = 255

    def checks(self, pull: PullRequest) -> list[Check]:
        # The combined state covers only the page returned, so judge the single statuses.
        statuses = self._api.pages(_Status, f"{self._url}/commits/{pull.head_sha}/statuses", FULL_PAGE)
        newest = {one.context: one for one in sorted(statuses, key=lambda one: one.id)}
        return [
            Check(
                name=one.context,
                state=one.state,
                url=urljoin(self._api.site.url, one.target_url) if one.target_url else None,
                summary=one.description or None,
                job=pull.head_sha if _JOB_PAGE.search(one.target_url or "") else None,
            )
            for one in newest.values()
        ]

    def log(self, check: Check) -> str | None:
        job = self._find_job(check)
        return self._api.end_of_log(f"{self._url}/actions/jobs/{job.id}/logs") if job else None

    def rerun(self, checks: Sequence[Check]) -> list[Check]:
        """Gitea 1.25 and Forgejo offer this only on their web pages."""
        return []

    def _find_job(self, check: Check) -> _Run | None:
        """The numbers in a job's link are not its ids in the API."""
        if not (check.job and (page := _JOB_PAGE.search(check.url or ""))):
            return None
        runs = f"{self._url}/actions/runs"
        with tolerating(404):  # Before Gitea 1.25.
            for run in self._api.pages(_Run, runs, {**FULL_PAGE, "head_sha": check.job}, under="workflow_runs"):
                for job in self._api.pages(_Run, f"{runs}/{run.id}/jobs", FULL_PAGE, under="jobs"):
                    if job.html_url.endswith(page[0]):
                        return job
        return None
