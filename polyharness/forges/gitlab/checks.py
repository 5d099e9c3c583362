"""GitLab's pipelines, and statuses from outside, read as one list."""

from collections.abc import Sequence
from urllib.parse import quote

from polyharness.base.text import shorten
from polyharness.forges.api import ForgeApi, Reply, tolerating
from polyharness.forges.model import Branches, Check, CheckState, PullRequest

FULL_PAGE: dict[str, str | int] = {"per_page": 100}

_STATES: dict[str, CheckState] = {"success": "passed", "failed": "failed", "canceled": "failed", "skipped": "skipped"}
_POSTED = {"passed": "success", "failed": "failed"}
_LONGEST_DESCRIPTION = 255


class _Pipeline(Reply):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    source: str | None = None
    web_url: str | None = None


class _Job(Reply):
    """Also a trigger job, or a commit status."""

    id: int
    name: str
    status: str
    allow_failure: bool = False
    web_url: str | None = None
    target_url: str | None = None
    description: str | None = None
    failure_reason: str | None = None
    downstream_pipeline: _Pipeline | None = None

    def read(self, prefix: str, job: str | None) -> Check:
        state = _STATES.get(self.status, "pending")
        if self.allow_failure and (state == "failed" or self.status == "manual"):
            state = "skipped"
        summary = "waits for a person" if self.status == "manual" else self.description or self.failure_reason
        return Check(prefix + self.name, state, self.web_url or self.target_url, summary, job)


class _WithPipeline(Reply):
    head_pipeline: _Pipeline | None = None


class _Commit(Reply):
    parent_ids: list[str]


def project_url(path: str) -> str:
    return f"/projects/{quote(path, safe='')}"


class GitLabChecks:
    """A check's `job` is the job's path in the API."""

    def __init__(self, api: ForgeApi, path: str) -> None:
        self._api = api
        self._url = project_url(path)

    def checks(self, pull: PullRequest) -> list[Check]:
        return [check for pipeline in self._pipelines(pull) for check in self._of_pipeline(pipeline)]

    def log(self, check: Check) -> str | None:
        return self._api.end_of_log(f"{check.job}/trace") if check.job else None

    def rerun(self, checks: Sequence[Check]) -> list[Check]:
        jobs = [check for check in checks if check.job]
        for check in jobs:
            self._api.send("POST", f"{check.job}/retry")
        return jobs

    def post_status(self, pull: PullRequest, status: Check) -> None:
        fields: dict[str, object] = {
            "name": status.name,
            "state": _POSTED.get(status.state, "pending"),
            "description": shorten(status.summary or "", _LONGEST_DESCRIPTION),
        }
        # In a pipeline of its own, the status would hide the real one from the merge request.
        if pipeline := self._head_pipeline(pull):
            url = f"/projects/{pipeline.project_id}/statuses/{pipeline.sha}"
            fields |= {"pipeline_id": pipeline.id, "ref": pipeline.ref}
        else:
            url = f"{self._source(pull.branches)}/statuses/{pull.head_sha}"
            fields["ref"] = pull.branches.head
        with tolerating(*([400] if status.state == "pending" else [])):  # Pending cannot follow pending.
            self._api.send("POST", url, fields)

    def _merge_request(self, pull: PullRequest) -> str:
        return f"{self._url}/merge_requests/{pull.number}"

    def _source(self, branches: Branches) -> str:
        return project_url(branches.fork) if branches.fork else self._url

    def _pipelines(self, pull: PullRequest) -> list[_Pipeline]:
        """The newest for each ref and cause."""
        if not pull.head_sha:
            return []
        found = list(
            self._api.pages(_Pipeline, f"{self._source(pull.branches)}/pipelines", {**FULL_PAGE, "sha": pull.head_sha})
        )
        found += filter(None, [self._head_pipeline(pull)])
        return list({(one.ref, one.source): one for one in sorted(found, key=lambda one: one.id)}.values())

    def _head_pipeline(self, pull: PullRequest) -> _Pipeline | None:
        """It can be that of an earlier push, or run on a trial merge of the head."""
        pipeline = self._api.get(_WithPipeline, self._merge_request(pull)).head_pipeline
        if pipeline is None or pipeline.sha == pull.head_sha:
            return pipeline
        if not pipeline.ref.endswith(("/merge", "/train")):
            return None
        merge = self._api.get(_Commit, f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}")
        return pipeline if pull.head_sha in merge.parent_ids else None

    def _of_pipeline(self, pipeline: _Pipeline, prefix: str = "") -> list[Check]:
        project = f"/projects/{pipeline.project_id}"
        jobs = list(self._api.pages(_Job, f"{project}/pipelines/{pipeline.id}/jobs", FULL_PAGE))
        triggers = list(self._api.pages(_Job, f"{project}/pipelines/{pipeline.id}/bridges", FULL_PAGE))
        checks = [job.read(prefix, f"{project}/jobs/{job.id}") for job in jobs]
        checks += [trigger.read(prefix, None) for trigger in triggers]
        if not prefix:
            # This lists the jobs again. An older GitLab ignores `pipeline_id`, and adds those of earlier pipelines.
            query = {**FULL_PAGE, "pipeline_id": pipeline.id, "ref": pipeline.ref}
            statuses = self._api.pages(_Job, f"{project}/repository/commits/{pipeline.sha}/statuses", query)
            outside = {one.name: one for one in sorted(statuses, key=lambda one: one.id)}
            own = {check.name for check in checks}
            checks += [one.read(prefix, None) for name, one in outside.items() if name not in own]
        for trigger in triggers:
            # A trigger job can pass as soon as its child pipeline starts.
            child = trigger.downstream_pipeline
            if child and child.project_id == pipeline.project_id and not trigger.allow_failure:
                checks += self._of_pipeline(child, f"{prefix}{trigger.name} / ")
        # A pipeline whose definition is wrong fails with no jobs.
        return checks or [Check(f"{prefix}pipeline", _STATES.get(pipeline.status, "pending"), pipeline.web_url)]
