"""GitLab's pipelines, and statuses from outside, read as one list."""

from collections.abc import Sequence
from dataclasses import replace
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
        is_manual = "manual" in (self.status, self.downstream_pipeline and self.downstream_pipeline.status)
        summary = "waits for a person" if is_manual else self.description or self.failure_reason
        url = self.web_url or self.target_url
        return Check(prefix + self.name, state, url, summary, job, needs_person=is_manual and state == "pending")


class _WithPipeline(Reply):
    sha: str | None = None
    head_pipeline: _Pipeline | None = None


class _Id(Reply):
    id: int


class _Commit(Reply):
    parent_ids: list[str]


class TrainCar(Reply):
    status: str
    pipeline: _Id | None = None


def train_car(api: ForgeApi, project: str, pull: PullRequest) -> TrainCar | None:
    with tolerating(404):
        return api.get(TrainCar, f"{project}/merge_trains/merge_requests/{pull.number}")
    return None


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
        # With no pipeline that ran, the status would make one succeed by itself, and meet "Pipelines must succeed".
        if not (pipeline := self._head_pipeline(pull)) or pipeline.status == "skipped":
            return
        fields: dict[str, object] = {
            "name": status.name,
            "state": _POSTED.get(status.state, "pending"),
            "description": shorten(status.summary or "", _LONGEST_DESCRIPTION),
            "pipeline_id": pipeline.id,
            "ref": pipeline.ref,
        }
        with tolerating(*([400] if status.state == "pending" else [])):  # Pending cannot follow pending.
            self._api.send("POST", f"/projects/{pipeline.project_id}/statuses/{pipeline.sha}", fields)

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
        request = self._api.get(_WithPipeline, self._merge_request(pull))
        pipeline = request.head_pipeline
        if pipeline is None or self._is_of_head(pipeline, pull):
            return pipeline
        if not pipeline.ref.endswith("/train"):
            return None
        # A train squashes or rebases first, so its commit need not come from the head. But a push takes it off.
        car = train_car(self._api, self._url, pull) if request.sha == pull.head_sha else None
        if car and car.pipeline and car.pipeline.id == pipeline.id:
            return pipeline
        earlier = self._api.pages(_Pipeline, f"{self._merge_request(pull)}/pipelines", FULL_PAGE)
        before = next((one for one in earlier if not one.ref.endswith("/train")), None)
        return before if before and self._is_of_head(before, pull) else None

    def _is_of_head(self, pipeline: _Pipeline, pull: PullRequest) -> bool:
        if pipeline.sha == pull.head_sha or not pipeline.ref.endswith(("/merge", "/train")):
            return pipeline.sha == pull.head_sha
        merge = self._api.get(_Commit, f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}")
        return pull.head_sha in merge.parent_ids

    def _triggers(self, pipeline: str) -> list[_Job]:
        with tolerating(404):  # Every GitLab so far has this name. 19.2 deprecates it for the other.
            return list(self._api.pages(_Job, f"{pipeline}/bridges", FULL_PAGE))
        return list(self._api.pages(_Job, f"{pipeline}/trigger_jobs", FULL_PAGE))

    def _of_pipeline(self, pipeline: _Pipeline, prefix: str = "") -> list[Check]:
        project = f"/projects/{pipeline.project_id}"
        jobs = list(self._api.pages(_Job, f"{project}/pipelines/{pipeline.id}/jobs", FULL_PAGE))
        triggers = self._triggers(f"{project}/pipelines/{pipeline.id}")
        checks = [job.read(prefix, f"{project}/jobs/{job.id}") for job in jobs]
        checks += [trigger.read(prefix, None) for trigger in triggers]
        if any(check.needs_person for check in checks):  # The later stages wait for that person too.
            later = {prefix + job.name for job in (*jobs, *triggers) if job.status == "created"}
            checks = [replace(one, needs_person=True) if one.name in later else one for one in checks]
            checks.sort(key=lambda one: one.name in later)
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
