"""GitLab's projects, merge requests, reviews and merges."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from urllib.parse import quote

from pydantic import AliasPath, Field

from polyharness.forges.api import ForgeApi, Reply, Sha, WebUrl, tolerating
from polyharness.forges.gitlab.checks import FULL_PAGE, GitLabChecks
from polyharness.forges.gitlab.rules import GitLabRules, MergeSettings
from polyharness.forges.interface import ForgeError
from polyharness.forges.model import (
    Branches,
    Comment,
    HostedRepo,
    MergeMethod,
    MergeRules,
    PullRequest,
    PullState,
    Visibility,
)
from polyharness.forges.pacing import Limits
from polyharness.forges.refusals import rules_refusal
from polyharness.forges.registry import Connect
from polyharness.forges.reports import Thread, is_report
from polyharness.forges.site import ForgeSite

_LIMITS = Limits(at_once=32, polling_per_hour=20_000)  # GitLab.com allows 2,000 requests a minute.
_DRAFT = re.compile(r"^\s*(draft:|\[draft\]|\(draft\))\s*", re.IGNORECASE)
_DEVELOPER = 30
_STATES: dict[str, PullState] = {"merged": "merged", "closed": "closed"}


class _User(Reply):
    id: int
    username: str


class _Access(Reply):
    access_level: int


class _Member(_User, _Access):
    pass


class _Rights(Reply):
    project_access: _Access | None = None
    group_access: _Access | None = None


class _Project(Reply):
    id: int
    path_with_namespace: str
    http_url_to_repo: str
    ssh_url_to_repo: str | None = None
    default_branch: str | None = None
    visibility: Visibility | None = None
    archived: bool = False
    forked_from_project: object = None
    permissions: _Rights | None = None
    description: str | None = None

    def read(self) -> HostedRepo:
        rights = self.permissions or _Rights()
        levels = [access.access_level for access in (rights.project_access, rights.group_access) if access]
        return HostedRepo(
            path=self.path_with_namespace,
            clone_url=self.http_url_to_repo,
            ssh_url=self.ssh_url_to_repo,
            default_branch=self.default_branch,
            visibility=self.visibility or "public",  # It is left out only for those who are not signed in.
            archived=self.archived,
            fork=self.forked_from_project is not None,
            # Access through a shared group is not shown, so the lack of a role proves nothing.
            can_push=max(levels) >= _DEVELOPER if levels else None,
            description=self.description,
        )


class _MergeRequest(Reply):
    iid: int
    web_url: WebUrl
    state: str
    title: str
    description: str | None
    draft: bool = False
    author: _User | None = None
    reviewers: tuple[_User, ...] | None = None
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: Sha | None
    has_conflicts: bool = False
    merge_status: str | None = None
    base_sha: Sha | None = Field(None, validation_alias=AliasPath("diff_refs", "start_sha"))
    merge_commit_sha: Sha | None = None
    squash_commit_sha: Sha | None = None
    merged_at: datetime | None = None


class _Position(Reply):
    new_path: str | None = None
    new_line: int | None = None


class _Note(Reply):
    id: int
    body: str
    author: _User
    system: bool = False
    resolved: bool | None = None
    position: _Position | None = None


class GitLab:
    def __init__(self, site: ForgeSite, connect: Connect) -> None:
        self._api = connect(f"{site.url}/api/v4", _LIMITS, {})

    def login(self) -> str:
        self._api.require_token()
        return self._api.get(_User, "/user").username

    def repos(self, owner: str) -> Iterator[HostedRepo]:
        self._api.warn_if_anonymous()
        name, query = quote(owner, safe=""), {**FULL_PAGE, "order_by": "id", "sort": "asc"}
        path = f"/users/{name}/projects"
        with tolerating(404):
            self._api.get(Reply, f"/groups/{name}", {"with_projects": "false"})
            path, query = f"/groups/{name}/projects", query | {"include_subgroups": "true", "with_shared": "false"}
        return (project.read() for project in self._api.pages(_Project, path, query))

    def remote(self, path: str) -> "GitLabRemote":
        return GitLabRemote(self._api, self._api.site.repo_path(path))

    def polling_pause(self) -> float:
        return self._api.pacer.polling_pause()


class GitLabRemote(GitLabChecks):
    def __init__(self, api: ForgeApi, path: str) -> None:
        super().__init__(api, path)
        self._rules = GitLabRules(api, path)

    def describe(self) -> HostedRepo:
        return self._api.get(_Project, self._url).read()

    def fork(self) -> HostedRepo:
        own = next(self._api.pages(_Project, f"{self._url}/forks", {"owned": "true"}), None)
        return (own or self._api.create(_Project, f"{self._url}/fork", {})).read()

    def pull(self, number: int) -> PullRequest:
        return self._read(self._api.get(_MergeRequest, f"{self._url}/merge_requests/{number}"))

    def find_pull(self, branches: Branches) -> PullRequest | None:
        query = {**FULL_PAGE, "state": "all", "source_branch": branches.head, "target_branch": branches.base}
        pulls = map(self._read, self._api.pages(_MergeRequest, f"{self._url}/merge_requests", query))
        return min((pull for pull in pulls if pull.branches == branches), key=lambda p: p.state != "open", default=None)

    def merged_pulls(self) -> Iterator[PullRequest]:
        query = {**FULL_PAGE, "state": "merged", "order_by": "updated_at", "sort": "desc"}
        return map(self._read, self._api.pages(_MergeRequest, f"{self._url}/merge_requests", query))

    def open_pull(self, branches: Branches, title: str, body: str, *, draft: bool) -> PullRequest:
        fields: dict[str, object] = {"source_branch": branches.head, "target_branch": branches.base}
        fields |= _wording(title, body, draft=draft)
        if branches.fork:
            fields["target_project_id"] = self._api.get(_Project, self._url).id
        return self._read(self._api.create(_MergeRequest, f"{self._source(branches)}/merge_requests", fields))

    def edit_pull(self, pull: PullRequest, *, title: str, body: str) -> None:
        self._api.send("PUT", self._merge_request(pull), _wording(title, body, draft=pull.draft))

    def mark_ready(self, pull: PullRequest) -> None:
        self._api.send("PUT", self._merge_request(pull), {"title": pull.title})

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        asked = self._api.get(_MergeRequest, self._merge_request(pull)).reviewers or ()
        ids = [user.id for user in (*asked, *map(self._user, reviewers))]
        self._api.send("PUT", self._merge_request(pull), {"reviewer_ids": list(dict.fromkeys(ids))})

    def comments(self, pull: PullRequest) -> list[Comment]:
        notes = self._api.pages(_Note, f"{self._merge_request(pull)}/notes", {**FULL_PAGE, "sort": "asc"})
        return [
            Comment(note.author.username, note.body, f"{pull.url}#note_{note.id}", place.new_path, place.new_line)
            for note in notes
            if not note.system and not note.resolved and not is_report(note.body)
            for place in [note.position or _Position()]
        ]

    def may_write(self, login: str) -> bool:
        members = self._api.pages(_Member, f"{self._url}/members/all", {**FULL_PAGE, "query": login})
        return any(one.username == login and one.access_level >= _DEVELOPER for one in members)

    def keep_report(self, pull: PullRequest, topic: str, text: str) -> None:
        self._api.require_token()
        notes, me = f"{self._merge_request(pull)}/notes", self._api.get(_User, "/user").username
        Thread(self._api, notes, {**FULL_PAGE, "sort": "asc"}, notes, "PUT").keep(topic, text, me.__eq__)

    def merge_rules(self, pull: PullRequest) -> MergeRules:
        return self._rules.of_pull(pull)

    def approvals_needed(self, branch: str) -> int:
        return self._rules.approvals_needed(branch)

    def requires_signatures(self, branch: str) -> bool:
        return self._rules.requires_signatures()

    def merge(self, pull: PullRequest, method: MergeMethod, message: str | None = None) -> None:
        fields = {"sha": pull.head_sha, "squash": method == "squash"}
        has_trains = self._api.get(MergeSettings, self._url).has_trains
        try:
            if has_trains:
                self._api.send("POST", f"{self._url}/merge_trains/merge_requests/{pull.number}", fields)
            else:
                wording = {"squash_commit_message": message} if message else {}
                self._api.send("PUT", f"{self._merge_request(pull)}/merge", fields | wording)
        except ForgeError as error:
            if error.status == 401:  # The token has just read the project, so it is good.
                hint = "Get permission to merge into that branch, or have someone who has it run `poly land`."
                raise ForgeError(f"You may not merge {pull.url}.", hint=hint, status=403) from error
            if error.status == 400 and has_trains:  # A train's word for what a merge calls 405.
                raise ForgeError(error.message, hint=f"See why at {pull.url}.", status=405) from error
            if error.status == 405:
                raise rules_refusal("GitLab", pull, self.merge_rules(pull)) from error
            raise

    def _user(self, name: str) -> _User:
        if not (found := self._api.get(list[_User], "/users", {"username": name})):
            raise ForgeError(f"{self._api.site.host} has no user {name}.", hint="Give a reviewer's user name.")
        return found[0]

    def _read(self, request: _MergeRequest) -> PullRequest:
        state, fork = _STATES.get(request.state, "open"), None
        if state != "merged" and request.source_project_id not in (None, request.target_project_id):
            with tolerating(404):
                fork = self._api.get(_Project, f"/projects/{request.source_project_id}").path_with_namespace
        # A fast-forward makes no commit of its own.
        merge_sha = request.merge_commit_sha or request.squash_commit_sha or request.sha
        return PullRequest(
            number=request.iid,
            url=request.web_url,
            state=state,
            branches=Branches(request.source_branch, request.target_branch, fork),
            head_sha=request.sha or "",
            title=_DRAFT.sub("", request.title),
            body=request.description or "",
            draft=request.draft,
            author=request.author.username if request.author else None,
            # `has_conflicts` is false until GitLab has looked.
            conflicts=request.has_conflicts or (False if request.merge_status == "can_be_merged" else None),
            base_sha=request.base_sha,
            merge_sha=merge_sha if state == "merged" else None,
            merged_at=request.merged_at,
        )


def _wording(title: str, body: str, *, draft: bool) -> dict[str, object]:
    return {"title": f"Draft: {title}" if draft else title, "description": body}
