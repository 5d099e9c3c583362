"""GitHub's two CI systems, check runs and commit statuses, read as one list."""

from base64 import b64decode
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from polyharness.forges.api import Query, Reply, tolerating
from polyharness.forges.github_style import GitHubStyleRemote
from polyharness.forges.interface import ForgeError
from polyharness.forges.model import Check, CheckState, PullRequest

FULL_PAGE: dict[str, str | int] = {"per_page": 100}

_CONCLUSIONS: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "skipped",
    "skipped": "skipped",
    "action_required": "pending",
    "stale": "pending",
}
_FOR_A_PERSON = {
    "action_required": "waits for a person's approval",
    "waiting": "waits for a person's approval",
    "stale": "went stale, and must be run again",
}
_OTHER_APPS = Check("checks of apps other than Actions", "pending", is_hidden=True)
_STATUSES: dict[str, CheckState] = {"success": "passed", "pending": "pending"}


class _Outcome(Reply):
    id: int
    name: str | None = None
    status: str | None
    conclusion: str | None
    html_url: str | None

    @property
    def state(self) -> CheckState:
        return _CONCLUSIONS.get(self.conclusion, "failed") if self.status == "completed" else "pending"

    def read(self, name: str, summary: str | None, job: str) -> Check:
        held = _FOR_A_PERSON.get(self.conclusion or self.status or "")
        return Check(name, self.state, self.html_url, held or summary, job, needs_person=held is not None)


class _WorkflowRun(_Outcome):
    workflow_id: int
    event: str
    check_suite_id: int | None = None
    path: str = ""
    head_sha: str = ""


class _Suite(Reply):
    id: int


class _Output(Reply):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _CheckRun(_Outcome):
    """Also a job of a workflow run, which has the same id as its check run."""

    check_suite: _Suite | None = None
    output: _Output = _Output()


class _File(Reply):
    content: str = ""


class _Status(Reply):
    context: str
    state: str
    target_url: str | None
    description: str | None


_Runs = list[tuple[_WorkflowRun, list[_CheckRun]]]


class GitHubChecks(GitHubStyleRemote):
    """A check's `job` is `run/RUN[/JOB]` for Actions, and `check/ID` for another app."""

    _LONGEST_DESCRIPTION = 140

    def checks(self, pull: PullRequest) -> list[Check]:
        commit = f"{self._url}/commits/{pull.head_sha}"
        # The combined state is "pending" where there are no statuses at all, so judge the single ones.
        statuses = [
            Check(one.context, _STATUSES.get(one.state, "failed"), one.target_url, one.description)
            for one in self._api.pages(_Status, f"{commit}/status", FULL_PAGE, under="statuses")
        ]
        try:
            check_runs = list(self._api.pages(_CheckRun, f"{commit}/check-runs", FULL_PAGE, under="check_runs"))
        except ForgeError as error:
            if error.status != 403:
                raise
            # Fine-grained tokens can be barred from check runs, and still see Actions.
            runs = _newest(self._workflow_runs(pull.head_sha))
            return [*self._of_workflows([(run, self._jobs(run)) for run in runs]), *statuses, _OTHER_APPS]
        runs = []
        with tolerating(403, 404):  # The other way round, or an Enterprise server without Actions.
            runs = self._workflow_runs(pull.head_sha)
        actions, others = _sorted_out(runs, check_runs)
        return self._of_workflows(actions) + others + statuses

    def log(self, check: Check) -> str | None:
        match (check.job or "").split("/"):
            case ["run", _, job]:
                return self._api.end_of_log(f"{self._url}/actions/jobs/{job}/logs")
            case ["check", id]:
                output = self._api.get(_CheckRun, f"{self._url}/check-runs/{id}").output
                return "\n".join(filter(None, (output.summary, output.text))) or None
        return None

    def rerun(self, checks: Sequence[Check]) -> list[Check]:
        runs = {check: check.job.split("/")[1] for check in checks if check.job and check.job.startswith("run/")}
        for run in dict.fromkeys(runs.values()):
            self._api.send("POST", f"{self._url}/actions/runs/{run}/rerun-failed-jobs", {})
        return list(runs)

    def _workflow_runs(self, sha: str) -> list[_WorkflowRun]:
        query: Query = {**FULL_PAGE, "head_sha": sha, "exclude_pull_requests": "true"}
        return list(self._api.pages(_WorkflowRun, f"{self._url}/actions/runs", query, under="workflow_runs"))

    def _jobs(self, run: _WorkflowRun) -> list[_CheckRun]:
        return list(self._api.pages(_CheckRun, f"{self._url}/actions/runs/{run.id}/jobs", FULL_PAGE, under="jobs"))

    def _of_workflows(self, runs: _Runs) -> list[Check]:
        runs = [(run, jobs) for run, jobs in runs if not _gave_way(run, jobs, runs)]
        checks: list[Check] = []
        events = Counter(run.workflow_id for run, _ in runs)
        for run, jobs in runs:
            workflow = run.name or "workflow"
            own = [
                replace(
                    job.read(f"{workflow} / {job.name}", job.output.title, f"run/{run.id}/{job.id}"), context=job.name
                )
                for job in jobs
            ]
            own = self._with_allowed_failures(run, own)
            # A job that waits for others has no check run yet, and a workflow that cannot start never gets one.
            if run.state in ("pending", "failed") and all(check.state != run.state for check in own):
                own.append(run.read(workflow, run.conclusion or run.status, f"run/{run.id}"))
            suffix = f" ({run.event})" if events[run.workflow_id] > 1 else ""
            checks += [replace(check, name=check.name + suffix, workflow=workflow) for check in own]
        return checks

    def _with_allowed_failures(self, run: _WorkflowRun, jobs: list[Check]) -> list[Check]:
        """A job with `continue-on-error` fails like any other. Only the end of its run tells them apart."""
        if all(job.state != "failed" for job in jobs):
            return jobs
        state: CheckState
        if run.state == "passed":
            state, summary = "skipped", "failed, which its workflow allows"
        elif run.status == "in_progress" and self._may_allow_failures(run):
            state, summary = "pending", "failed, which its workflow may allow"
        else:
            return jobs
        return [replace(job, state=state, summary=summary) if job.state == "failed" else job for job in jobs]

    def _may_allow_failures(self, run: _WorkflowRun) -> bool:
        url = f"{self._url}/contents/{quote(run.path.partition('@')[0])}"
        with tolerating(403, 404), suppress(ValueError):
            return bool(run.path) and b"continue-on-error" in b64decode(
                self._api.get(_File, url, {"ref": run.head_sha}).content
            )
        return False


def _newest(runs: list[_WorkflowRun]) -> list[_WorkflowRun]:
    """A superseded run stays on the commit. Runs for a push and for a pull request both count."""
    return list({(run.workflow_id, run.event): run for run in sorted(runs, key=lambda run: run.id)}.values())


def _sorted_out(runs: list[_WorkflowRun], check_runs: list[_CheckRun]) -> tuple[_Runs, list[Check]]:
    """The runs of Actions with their jobs, and the checks of other apps."""
    suites: dict[int | None, list[_CheckRun]] = {}
    for one in check_runs:
        suites.setdefault(one.check_suite.id if one.check_suite else 0, []).append(one)
    jobs = {run.id: suites.pop(run.check_suite_id, []) for run in runs}
    others = [
        one.read(one.name or "check", one.output.title, f"check/{one.id}") for suite in suites.values() for one in suite
    ]
    return [(run, jobs[run.id]) for run in _newest(runs)], others


def _gave_way(run: _WorkflowRun, jobs: list[_CheckRun], runs: _Runs) -> bool:
    """Where a push and its pull request share a concurrency group, one run is cancelled for its twin."""
    if run.conclusion != "cancelled" or any(job.state == "failed" and job.conclusion != "cancelled" for job in jobs):
        return False
    cut_short = {job.name for job in jobs if job.conclusion == "cancelled"}
    return any(
        twin.workflow_id == run.workflow_id
        and twin.conclusion not in ("cancelled", "skipped")
        and not any(job.state == "skipped" and job.name in cut_short for job in its_jobs)
        for twin, its_jobs in runs
    )
