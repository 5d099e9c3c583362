"""GitHub's repos, pull requests and reviews."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from urllib.parse import quote

from polyharness.forges.api import Reply, Sha, WebUrl, tolerating
from polyharness.forges.errors import ForgeError
from polyharness.forges.github.checks import FULL_PAGE
from polyharness.forges.github.merging import GitHubMerging
from polyharness.forges.model import Branches, Comment, HostedRepo, PullRequest, Visibility
from polyharness.forges.pacing import Limits
from polyharness.forges.registry import Connect
from polyharness.forges.site import ForgeSite

# GitHub allows 100 requests at once and 5,000 an hour, and asks for a second between writes.
_LIMITS = Limits(at_once=32, write_gap=1, polling_per_hour=840)
# Pinned, because later versions drop `merge_commit_sha`.
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_MARK_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class _User(Reply):
    login: str


class _Rights(Reply):
    push: bool | None = None


class _Named(Reply):
    full_name: str


class _Repo(_Named):
    clone_url: str
    ssh_url: str | None = None
    default_branch: str | None = None
    private: bool
    visibility: Visibility | None = None
    archived: bool = False
    fork: bool
    permissions: _Rights = _Rights()
    description: str | None = None

    def read(self) -> HostedRepo:
        return HostedRepo(
            path=self.full_name,
            clone_url=self.clone_url,
            ssh_url=self.ssh_url,
            default_branch=self.default_branch,
            visibility=self.visibility or ("private" if self.private else "public"),
            archived=self.archived,
            fork=self.fork,
            can_push=self.permissions.push,
            description=self.description,
        )


class _End(Reply):
    ref: str
    sha: Sha
    repo: _Named | None


class _Pull(Reply):
    number: int
    node_id: str
    html_url: WebUrl
    state: str
    title: str
    body: str | None
    draft: bool = False
    user: _User | None
    head: _End
    base: _End
    mergeable: bool | None = None
    merged_at: datetime | None
    merge_commit_sha: Sha | None = None

    def read(self) -> PullRequest:
        fork = self.head.repo.full_name if self.head.repo and self.head.repo != self.base.repo else None
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            branches=Branches(self.head.ref, self.base.ref, fork),
            head_sha=self.head.sha,
            title=self.title,
            body=self.body or "",
            draft=self.draft,
            author=self.user.login if self.user else None,
            conflicts=None if self.mergeable is None else not self.mergeable,
            base_sha=self.base.sha,
            # Until the merge, this is a trial merge that is on no branch.
            merge_sha=self.merge_commit_sha if self.merged_at else None,
            merged_at=self.merged_at,
        )


class _Comment(Reply):
    user: _User | None
    body: str | None = None
    html_url: str
    state: str | None = None
    path: str | None = None
    line: int | None = None
    subject_type: str | None = None

    @property
    def stands(self) -> bool:
        outdated = self.path is not None and self.line is None and self.subject_type != "file"
        return bool(self.body) and not outdated and self.state not in ("PENDING", "DISMISSED", "APPROVED")


class GitHub:
    def __init__(self, site: ForgeSite, connect: Connect) -> None:
        has_api_host = site.url == "https://github.com" or site.url.endswith(".ghe.com")
        root = site.url.replace("://", "://api.") if has_api_host else f"{site.url}/api"
        self._api = connect(root if has_api_host else f"{root}/v3", _LIMITS, _HEADERS)
        self._graphql_url = f"{root}/graphql"

    def login(self) -> str:
        self._api.require_token()
        return self._api.get(_User, "/user").login

    def repos(self, owner: str) -> Iterator[HostedRepo]:
        self._api.warn_if_anonymous()
        query = {**FULL_PAGE, "sort": "full_name"}
        if self._is_organisation(owner):
            path = f"/orgs/{quote(owner, safe='')}/repos"
        elif self._is_own_name(owner):  # Only this listing has the user's private repos.
            path, query = "/user/repos", query | {"affiliation": "owner"}
        else:
            path = f"/users/{quote(owner, safe='')}/repos"
        return (repo.read() for repo in self._api.pages(_Repo, path, query))

    def remote(self, path: str) -> "GitHubRemote":
        return GitHubRemote(self._api, self._api.site.repo_path(path), self._graphql_url)

    def polling_pause(self) -> float:
        return self._api.pacer.polling_pause()

    def _is_organisation(self, owner: str) -> bool:
        with tolerating(404):
            return bool(self._api.get(_User, f"/orgs/{quote(owner, safe='')}"))
        return False

    def _is_own_name(self, owner: str) -> bool:
        with tolerating(403):  # An app's token is nobody's.
            return self._api.token is not None and self.login().casefold() == owner.casefold()
        return False


class GitHubRemote(GitHubMerging):
    def describe(self) -> HostedRepo:
        return self._api.get(_Repo, self._url).read()

    def fork(self) -> HostedRepo:
        return self._api.create(_Repo, f"{self._url}/forks", {}).read()

    def pull(self, number: int) -> PullRequest:
        return self._api.get(_Pull, f"{self._url}/pulls/{number}").read()

    def find_pull(self, branches: Branches) -> PullRequest | None:
        query = {**FULL_PAGE, "state": "all", "head": self._head(branches), "base": branches.base}
        pulls = [pull.read() for pull in self._api.pages(_Pull, f"{self._url}/pulls", query)]
        return min(pulls, key=lambda pull: pull.state != "open", default=None)

    def merged_pulls(self) -> Iterator[PullRequest]:
        query = {**FULL_PAGE, "state": "closed", "sort": "updated", "direction": "desc"}
        return (pull.read() for pull in self._api.pages(_Pull, f"{self._url}/pulls", query) if pull.merged_at)

    def open_pull(self, branches: Branches, title: str, body: str, *, draft: bool) -> PullRequest:
        fields = {"title": title, "body": body, "head": self._head(branches), "base": branches.base, "draft": draft}
        try:
            return self._api.create(_Pull, f"{self._url}/pulls", fields).read()
        except ForgeError as error:
            # Drafts in private repos depend on the plan, and only the wording tells this refusal from others.
            if draft and error.status == 422 and "draft pull request" in error.message.lower():
                return self.open_pull(branches, title, body, draft=False)
            raise

    def edit_pull(self, pull: PullRequest, *, title: str, body: str) -> None:
        self._api.send("PATCH", f"{self._url}/pulls/{pull.number}", {"title": title, "body": body})

    def mark_ready(self, pull: PullRequest) -> None:
        # The REST API has no way to do this.
        self._graphql(pull, _MARK_READY, id=self._api.get(_Pull, f"{self._url}/pulls/{pull.number}").node_id)

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        people = [name for name in reviewers if "/" not in name]
        teams = [name.partition("/")[2] for name in reviewers if "/" in name]
        url = f"{self._url}/pulls/{pull.number}/requested_reviewers"
        self._api.send("POST", url, {"reviewers": people, "team_reviewers": teams})

    def comments(self, pull: PullRequest) -> list[Comment]:
        places = (f"pulls/{pull.number}/reviews", f"pulls/{pull.number}/comments", f"issues/{pull.number}/comments")
        return [
            Comment(one.user.login if one.user else "ghost", one.body or "", one.html_url, one.path, one.line)
            for place in places
            for one in self._api.pages(_Comment, f"{self._url}/{place}", FULL_PAGE)
            if one.stands
        ]

    def _head(self, branches: Branches) -> str:
        return f"{(branches.fork or self._path).partition('/')[0]}:{branches.head}"
