"""The part of GitHub's API that Gitea has copied."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import ClassVar
from urllib.parse import quote

from polyharness.base.text import shorten
from polyharness.forges.api import ForgeApi, Query, Reply, Sha, WebUrl, tolerating
from polyharness.forges.model import Check, HostedRepo, PullRequest, Visibility
from polyharness.forges.reports import Thread

_POSTED = {"passed": "success", "failed": "failure"}


class User(Reply):
    login: str


class _Rights(Reply):
    pull: bool = True
    push: bool | None = None


class _Permission(Reply):
    permission: str


class _Named(Reply):
    full_name: str


class RepoReply(_Named):
    clone_url: str
    ssh_url: str | None = None
    default_branch: str | None = None
    private: bool
    archived: bool = False
    fork: bool
    permissions: _Rights = _Rights()
    description: str | None = None

    def hosted(self, visibility: Visibility) -> HostedRepo:
        return HostedRepo(
            path=self.full_name,
            clone_url=self.clone_url,
            ssh_url=self.ssh_url,
            default_branch=self.default_branch,
            visibility=visibility,
            archived=self.archived,
            fork=self.fork,
            # An app's token is said to have no right at all, not even the one that it has just used.
            can_push=self.permissions.push if self.permissions.pull else None,
            description=self.description or None,
        )


class _End(Reply):
    ref: str
    label: str = ""
    sha: Sha
    repo: _Named | None


class PullReply(Reply):
    number: int
    html_url: WebUrl
    state: str
    title: str
    body: str | None
    user: User | None
    head: _End
    base: _End
    merged_at: datetime | None
    merge_commit_sha: Sha | None = None

    @property
    def fork(self) -> str | None:
        return self.head.repo.full_name if self.head.repo and self.head.repo != self.base.repo else None


class GitHubStyleForge:
    _api: ForgeApi

    def login(self) -> str:
        self._api.require_token()
        return self._api.get(User, "/user").login

    def polling_pause(self) -> float:
        return self._api.pacer.polling_pause()

    def _is_organisation(self, owner: str) -> bool:
        with tolerating(404):
            return bool(self._api.get(Reply, f"/orgs/{quote(owner, safe='')}"))
        return False


class GitHubStyleRemote:
    _LONGEST_DESCRIPTION: ClassVar[int]

    def __init__(self, api: ForgeApi, path: str) -> None:
        self._api = api
        self._path = path
        self._url = f"/repos/{quote(path)}"

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        people = [name for name in reviewers if "/" not in name]
        teams = [name.partition("/")[2] for name in reviewers if "/" in name]
        url = f"{self._url}/pulls/{pull.number}/requested_reviewers"
        self._api.send("POST", url, {"reviewers": people, "team_reviewers": teams})

    def may_write(self, login: str) -> bool:
        with tolerating(404):
            found = self._api.get(_Permission, f"{self._url}/collaborators/{quote(login, safe='')}/permission")
            return found.permission in ("write", "admin", "owner")
        return False

    def _keep_report(
        self, pull: PullRequest, topic: str, text: str, query: Query, *, if_nameless: Callable[[str], bool] | None
    ) -> None:
        """`if_nameless` knows the comments of a token that may not ask whose it is."""
        self._api.require_token()
        is_own = if_nameless
        with tolerating(401, 403):
            is_own = self._api.get(User, "/user").login.__eq__
        issues = f"{self._url}/issues"
        Thread(self._api, f"{issues}/{pull.number}/comments", query, f"{issues}/comments", "PATCH").keep(
            topic, text, is_own
        )

    def post_status(self, pull: PullRequest, status: Check) -> None:
        fields = {
            "context": status.name,
            "state": _POSTED.get(status.state, "pending"),
            "description": shorten(status.summary or "", self._LONGEST_DESCRIPTION),
        }
        self._api.send("POST", f"{self._url}/statuses/{pull.head_sha}", fields)
