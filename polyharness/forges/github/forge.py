"""GitHub's repos, pull requests, reviews and merges."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from polyharness.forges.api import ForgeApi, Reply, Sha, tolerating
from polyharness.forges.github.checks import FULL_PAGE, GitHubChecks
from polyharness.forges.github_style import GitHubStyleForge, PullReply, RepoReply, User
from polyharness.forges.interface import ForgeError
from polyharness.forges.model import Branches, Comment, HostedRepo, MergeMethod, MergeRules, PullRequest, Visibility
from polyharness.forges.pacing import Limits
from polyharness.forges.refusals import TRY_LATER
from polyharness.forges.registry import Connect
from polyharness.forges.site import ForgeSite

# GitHub allows 100 requests at once and 5,000 an hour, and asks for a second between writes.
_LIMITS = Limits(at_once=32, write_gap=1, polling_per_hour=840)
# Pinned, because later versions drop `merge_commit_sha`.
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_MARK_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
# Only GraphQL tells of reviews and of the merge queue.
_STANDING = """query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) {
  viewerDefaultMergeMethod mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
  pullRequest(number: $number) {
    id reviewDecision mergeStateStatus isMergeQueueEnabled mergeQueueEntry { headCommit { oid } }
} } }"""
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_LACKS = {"REVIEW_REQUIRED": "an approving review", "CHANGES_REQUESTED": "the changes that a reviewer asked for"}
_MERGEABLE = ("CLEAN", "UNSTABLE", "HAS_HOOKS")


class _Repo(RepoReply):
    visibility: Visibility | None = None

    def read(self) -> HostedRepo:
        return self.hosted(self.visibility or ("private" if self.private else "public"))


class _Pull(PullReply):
    node_id: str
    draft: bool = False
    mergeable: bool | None = None

    def read(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            branches=Branches(self.head.ref, self.base.ref, self.fork),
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
    user: User | None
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


class _Node(Reply, alias_generator=to_camel):
    pass


class _Commit(_Node):
    oid: Sha


class _QueueEntry(_Node):
    head_commit: _Commit | None


class _PullNode(_Node):
    id: str
    review_decision: str | None
    merge_state_status: str
    is_merge_queue_enabled: bool
    merge_queue_entry: _QueueEntry | None


class _Standing(_Node):
    viewer_default_merge_method: str
    merge_commit_allowed: bool
    squash_merge_allowed: bool
    rebase_merge_allowed: bool
    pull_request: _PullNode


class _Complaint(Reply):
    message: str
    type: str = ""


class _Answer(Reply):
    data: dict[str, Any] | None = None
    errors: tuple[_Complaint, ...] = ()


class GitHub(GitHubStyleForge):
    def __init__(self, site: ForgeSite, connect: Connect) -> None:
        has_api_host = site.url == "https://github.com" or site.url.endswith(".ghe.com")
        root = site.url.replace("://", "://api.") if has_api_host else f"{site.url}/api"
        self._api = connect(root if has_api_host else f"{root}/v3", _LIMITS, _HEADERS)
        self._graphql_url = f"{root}/graphql"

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

    def _is_own_name(self, owner: str) -> bool:
        with tolerating(403):  # An app's token is nobody's.
            return self._api.token is not None and self.login().casefold() == owner.casefold()
        return False


class GitHubRemote(GitHubChecks):
    def __init__(self, api: ForgeApi, path: str, graphql_url: str) -> None:
        super().__init__(api, path)
        self._graphql_url = graphql_url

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

    def comments(self, pull: PullRequest) -> list[Comment]:
        places = (f"pulls/{pull.number}/reviews", f"pulls/{pull.number}/comments", f"issues/{pull.number}/comments")
        return [
            Comment(one.user.login if one.user else "ghost", one.body or "", one.html_url, one.path, one.line)
            for place in places
            for one in self._api.pages(_Comment, f"{self._url}/{place}", FULL_PAGE)
            if one.stands
        ]

    def merge_rules(self, pull: PullRequest) -> MergeRules:
        repo = self._standing(pull)
        allowed: dict[MergeMethod, bool] = {
            "merge": repo.merge_commit_allowed,
            "squash": repo.squash_merge_allowed,
            "rebase": repo.rebase_merge_allowed,
        }
        methods = sorted(filter(allowed.get, allowed), key=lambda one: one != repo.viewer_default_merge_method.lower())
        entry = repo.pull_request.merge_queue_entry
        return MergeRules(
            tuple(methods),
            lacks=_LACKS.get(repo.pull_request.review_decision or ""),
            has_queue=repo.pull_request.is_merge_queue_enabled,
            is_queued=entry is not None,
            queue_sha=entry.head_commit.oid if entry and entry.head_commit else None,
        )

    def merge(self, pull: PullRequest, method: MergeMethod) -> None:
        standing = self._standing(pull).pull_request
        if standing.is_merge_queue_enabled:
            self._graphql(pull, _ENQUEUE, id=standing.id, head=pull.head_sha)
        elif standing.merge_state_status in _MERGEABLE:
            fields = {"sha": pull.head_sha, "merge_method": method}
            self._api.send("PUT", f"{self._url}/pulls/{pull.number}/merge", fields)
        else:  # An administrator's token would go straight past the branch's rules.
            state = standing.merge_state_status.lower()
            raise ForgeError(f"GitHub calls its merge {state}.", hint=f"See why at {pull.url}.", status=405)

    def _head(self, branches: Branches) -> str:
        return f"{(branches.fork or self._path).partition('/')[0]}:{branches.head}"

    def _standing(self, pull: PullRequest) -> _Standing:
        owner, _, name = self._path.partition("/")
        data = self._graphql(pull, _STANDING, owner=owner, name=name, number=pull.number)
        try:
            return _Standing.model_validate(data.get("repository"))
        except ValidationError as error:
            raise ForgeError(f"GitHub does not say how {pull.url} may merge.", hint="Merge it there.") from error

    def _graphql(self, pull: PullRequest, query: str, **variables: object) -> dict[str, Any]:
        send = self._api.ask if query.startswith("query") else self._api.create
        answer = send(_Answer, self._graphql_url, {"query": query, "variables": variables})
        if any(error.type.startswith("RATE_LIMIT") for error in answer.errors):  # It comes with status 200.
            raise ForgeError("GitHub's GraphQL rate limit is used up.", hint=TRY_LATER, status=429, passing=True)
        if answer.errors:
            raise ForgeError(f"GitHub says: {answer.errors[0].message}", hint=f"See {pull.url}.", status=422)
        return answer.data or {}
