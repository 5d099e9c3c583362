"""What GitLab CI, and the Actions of GitHub, Gitea and Forgejo, tell a job about itself."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.config.forges import ForgeKind
from polyharness.delivery.ci.depends_on import pull_of_this_job
from polyharness.repos.address import Address

_FILES_OF_THE_JOB = ("STEP_SUMMARY", "OUTPUT", "ENV", "PATH", "STATE")


@dataclass(frozen=True)
class CiJob:
    """Outside those systems, nothing is known."""

    kind: ForgeKind | None = None
    repo: Address | None = None
    visibility: str | None = None
    """Of the repo whose log this is."""
    pull: str | None = None
    head: str | None = None
    """The commit that the pull request's branch had when the job was started."""
    base_branch: str | None = None
    base_commit: str | None = None
    """Where the job knows the very commit that the checkout builds on."""
    description: str = ""
    """The pull request's title and body."""
    is_from_fork: bool | None = None
    withholds_secrets: bool = False
    """The forge itself keeps the repo's secrets from this job if its code is a fork's."""
    summary: Path | None = None
    url: str | None = None

    @classmethod
    def read(cls) -> Self:
        if os.environ.get("CI_PROJECT_URL") or os.environ.get("CI_MERGE_REQUEST_IID"):
            return cls._of_gitlab()
        return cls._of_actions()

    @classmethod
    def _of_gitlab(cls) -> Self:
        def about(name: str) -> str | None:
            return os.environ.get(f"CI_MERGE_REQUEST_{name}") or None

        project = about("PROJECT_URL") or os.environ.get("CI_PROJECT_URL")
        source, target = about("SOURCE_PROJECT_ID"), about("PROJECT_ID")
        before = None if about("IID") or not _is_default_branch() else _commit(os.environ.get("CI_COMMIT_BEFORE_SHA"))
        return cls(
            kind="gitlab",
            repo=Address.parse(f"{project}.git") if project else None,
            visibility=os.environ.get("CI_PROJECT_VISIBILITY"),
            pull=pull_of_this_job(),
            head=about("SOURCE_BRANCH_SHA") or os.environ.get("CI_COMMIT_SHA") if about("IID") else None,
            base_branch=about("TARGET_BRANCH_NAME") or os.environ.get("CI_DEFAULT_BRANCH"),
            # The first is set only in a pipeline on a trial merge, where the second is too old.
            base_commit=about("TARGET_BRANCH_SHA") or about("DIFF_BASE_SHA") or before,
            description=f"{about('TITLE') or ''}\n\n{about('DESCRIPTION') or ''}",
            is_from_fork=source != target if source and target else None,
            withholds_secrets=bool(source) and source == os.environ.get("CI_PROJECT_ID"),
            url=os.environ.get("CI_PIPELINE_URL"),
        )

    @classmethod
    def _of_actions(cls) -> Self:
        event: object = None
        with suppress(KeyError, OSError, ValueError):
            event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())

        def told(path: str) -> str | None:
            value = event
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            return None if value is None or value == "" else str(value)

        server, name = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
        # Gitea's runner gives the address at which it reaches the server, which may not be the one in links.
        page = told("repository.html_url") or (f"{server}/{name}" if server and name else None)
        is_gitea = bool(os.environ.get("GITEA_ACTIONS") or os.environ.get("FORGEJO_ACTIONS"))
        run = os.environ.get("GITHUB_RUN_NUMBER" if is_gitea else "GITHUB_RUN_ID")
        source, target = told("pull_request.head.repo.full_name"), told("pull_request.base.repo.full_name")
        default = told("repository.default_branch")
        before = _commit(told("before")) if told("ref") == f"refs/heads/{default}" else None
        summary = os.environ.get("GITHUB_STEP_SUMMARY")
        return cls(
            kind="gitea" if is_gitea else "github" if server and os.environ.get("GITHUB_ACTIONS") else None,
            repo=Address.parse(f"{page}.git") if page else None,
            visibility=told("repository.visibility")
            or {"True": "private", "False": "public"}.get(told("repository.private") or ""),
            pull=pull_of_this_job(),
            head=told("pull_request.head.sha") or told("workflow_run.head_sha"),
            base_branch=told("pull_request.base.ref") or os.environ.get("GITHUB_BASE_REF") or default,
            base_commit=told("merge_group.base_sha") or before,
            description=f"{told('pull_request.title') or ''}\n\n{told('pull_request.body') or ''}",
            is_from_fork=source != target
            if target
            else _follows_a_fork(told("workflow_run.head_repository.full_name"), name),
            withholds_secrets=os.environ.get("GITHUB_EVENT_NAME") == "pull_request",
            summary=Path(summary) if summary else None,
            url=told("workflow_run.html_url") or (f"{page}/actions/runs/{run}" if page and run else None),
        )


@contextmanager
def with_variables(**changed: str | None) -> Iterator[None]:
    """None removes one."""

    def put(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in changed}
    put(changed)
    try:
        yield
    finally:
        put(before)


def files_of_the_job() -> dict[str, None]:
    """Test runners write to the job's summary when they find it, and it is not a consumer's to write to."""
    return {f"{forge}_{name}": None for forge in ("GITHUB", "GITEA", "FORGEJO") for name in _FILES_OF_THE_JOB}


def _follows_a_fork(source: str | None, name: str | None) -> bool | None:
    return source != name if source else None


def _is_default_branch() -> bool:
    return os.environ.get("CI_COMMIT_BRANCH", "") == os.environ.get("CI_DEFAULT_BRANCH")


def _commit(text: str | None) -> str | None:
    """A first push comes from a commit of zeros."""
    return text if text and text.strip("0") else None
