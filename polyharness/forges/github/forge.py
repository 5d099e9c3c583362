"""GitHub's repos, pull requests, reviews and merges."""

from collections.abc import Iterator
from urllib.parse import quote

from pydantic import AliasPath, Field

from polyharness.forges.api import ForgeApi, Reply, tolerating
from polyharness.forges.github.checks import FULL_PAGE, GitHubChecks
from polyharness.forges.github.graph_ql import GitHubGraphQl
from polyharness.forges.github.rules import GitHubRules
from polyharness.forges.github_style import GitHubStyleForge, PullReply, RepoReply, User
from polyharness.forges.interface import ForgeError
from polyharness.forges.model import Branches, Comment, HostedRepo, MergeMethod, MergeRules, PullRequest, Visibility
from polyharness.forges.pacing import Limits
from polyharness.forges.refusals import rules_refusal
from polyharness.forges.registry import Connect
from polyharness.forges.reports import is_report
from polyharness.forges.site import ForgeSite

# GitHub allows 100 requests at once, and 5,000 an hour of which 500 make content. It asks for a second between writes.
_LIMITS = Limits(at_once=32, write_gap=1, polling_per_hour=840, usual_per_hour=5000, writes_per_hour=480)
# Pinned, because later versions drop `merge_commit_sha`.
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_MARK_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_MERGE_DELAYS = (1, 2, 4, 8, 15, 30)


class _Repo(RepoReply):
    visibility: Visibility | None = None

    def read(self) -> HostedRepo:
        return self.hosted(self.visibility or ("private" if self.private else "public"))


class _Pull(PullReply):
    node_id: str
    draft: bool = False
    mergeable: bool | None = None
    stack_base: str | None = Field(None, validation_alias=AliasPath("stack", "base", "ref"))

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
            stack_base=self.stack_base,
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


class _Merging(Reply):
    status: str
    message: str = Field("", validation_alias=AliasPath("details", "message"))
    uuid: str = Field("", validation_alias=AliasPath("details", "uuid"))


class GitHub(GitHubStyleForge):
    def __init__(self, site: ForgeSite, connect: Connect) -> None:
        has_api_host = site.url == "https://github.com" or site.url.endswith(".ghe.com")
        root = site.url.replace("://", "://api.") if has_api_host else f"{site.url}/api"
        self._api = connect(root if has_api_host else f"{root}/v3", _LIMITS, _HEADERS)
        self._graphql_url = f"{root}/graphql"

    def login(self) -> str:
        try:
            return super().login()
        except ForgeError as error:
            if error.status == 403:  # An app's token is no user's. It alone may list its installation's repos.
                with tolerating(401, 403, 404):
                    self._api.get(Reply, "/installation/repositories", {"per_page": 1})
                    return "an app"
            raise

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
        with tolerating(403):
            return self._api.token is not None and self.login().casefold() == owner.casefold()
        return False


class GitHubRemote(GitHubChecks):
    def __init__(self, api: ForgeApi, path: str, graphql_url: str) -> None:
        super().__init__(api, path)
        self._graph_ql = GitHubGraphQl(api, graphql_url, path)
        self._rules = GitHubRules(api, self._url, self._graph_ql)
        self._present_path: str | None = None

    def describe(self) -> HostedRepo:
        repo = self._api.get(_Repo, self._url).read()
        self._present_path = repo.path
        return repo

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
        self._graph_ql.change(_MARK_READY, id=self._node_id(pull))

    def comments(self, pull: PullRequest) -> list[Comment]:
        places = (f"pulls/{pull.number}/reviews", f"pulls/{pull.number}/comments", f"issues/{pull.number}/comments")
        found = [one for place in places for one in self._api.pages(_Comment, f"{self._url}/{place}", FULL_PAGE)]
        resolved = self._rules.resolved_comments(pull) if self._api.token and any(one.path for one in found) else set()
        return [
            Comment(one.user.login if one.user else "ghost", one.body or "", one.html_url, one.path, one.line)
            for one in found
            if one.stands and one.html_url not in resolved and not is_report(one.body)
        ]

    def keep_report(self, pull: PullRequest, topic: str, text: str) -> None:
        # A job's own token is an app's, and no person's name can end so.
        self._keep_report(pull, topic, text, FULL_PAGE, if_nameless=lambda author: author.endswith("[bot]"))

    def merge_rules(self, pull: PullRequest) -> MergeRules:
        return self._rules.of_pull(pull)

    def approvals_needed(self, branch: str) -> int:
        return self._rules.approvals_needed(branch)

    def requires_signatures(self, branch: str) -> bool:
        return self._rules.requires_signatures(branch)

    def merge(self, pull: PullRequest, method: MergeMethod, message: str | None = None) -> None:
        rules, fields = self.merge_rules(pull), {"sha": pull.head_sha, "merge_method": method}
        if message:
            subject, _, body = message.partition("\n\n")
            fields |= {"commit_title": f"{subject} (#{pull.number})", "commit_message": body}
        # An administrator's token would go straight past the branch's rules.
        if not (rules.has_queue or rules.standing in ("clean", "mergeable")):
            if self.pull(pull.number or 0).head_sha != pull.head_sha:
                raise ForgeError("Its branch has moved.", hint=f"See the new commits at {pull.url}.", status=409)
            raise rules_refusal("GitHub", pull, rules)
        if pull.stack_base:
            self._merge_from_stack(pull, {"sha": pull.head_sha} if rules.has_queue else fields)
        elif rules.has_queue:
            self._graph_ql.change(_ENQUEUE, id=self._node_id(pull), head=pull.head_sha)
        else:
            self._api.send("PUT", f"{self._url}/pulls/{pull.number}/merge", fields)

    def _merge_from_stack(self, pull: PullRequest, fields: dict[str, str]) -> None:
        hint, url = f"See why at {pull.url}.", f"{self._url}/pulls/{pull.number}/merge-async"
        if self.pull(pull.number or 0).branches.base != pull.stack_base:
            raise ForgeError("The pull requests below it in its stack would merge with it.", hint=hint, status=405)
        merging = self._api.create(_Merging, url, fields, method="PUT")
        for delay in _MERGE_DELAYS:
            if merging.status == "pending":
                self._api.clock.sleep(delay)
                merging = self._api.get(_Merging, f"{url}/{quote(merging.uuid, safe='')}")
        if merging.status not in ("merged", "enqueued"):
            raise ForgeError(f"GitHub has not merged it: {merging.message}", hint=hint, status=405)

    def _node_id(self, pull: PullRequest) -> str:
        return self._api.get(_Pull, f"{self._url}/pulls/{pull.number}").node_id

    def _head(self, branches: Branches) -> str:
        """A repo's old address still works after a transfer, but its old owner's name does not."""
        path = branches.fork or self._present_path or self.describe().path
        return f"{path.partition('/')[0]}:{branches.head}"
