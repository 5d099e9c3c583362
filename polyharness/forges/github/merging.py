"""Merging on GitHub. Only GraphQL tells of reviews and of the merge queue."""

from typing import Any
from urllib.parse import quote

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from polyharness.forges.api import ForgeApi, Reply, Sha
from polyharness.forges.errors import ForgeError
from polyharness.forges.github.checks import GitHubChecks
from polyharness.forges.model import MergeMethod, MergeRules, PullRequest
from polyharness.forges.refusals import TRY_LATER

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


class _Node(Reply, alias_generator=to_camel):
    pass


class _Commit(_Node):
    oid: Sha


class _QueueEntry(_Node):
    head_commit: _Commit | None


class _Pull(_Node):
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
    pull_request: _Pull


class _Complaint(Reply):
    message: str
    type: str = ""


class _Answer(Reply):
    data: dict[str, Any] | None = None
    errors: tuple[_Complaint, ...] = ()


class GitHubMerging(GitHubChecks):
    def __init__(self, api: ForgeApi, path: str, graphql_url: str) -> None:
        super().__init__(api, f"/repos/{quote(path)}")
        self._path = path
        self._graphql_url = graphql_url

    def merge_rules(self, pull: PullRequest) -> MergeRules:
        repo = self._share_state(pull)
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
        share_state = self._share_state(pull).pull_request
        if share_state.is_merge_queue_enabled:
            self._graphql(pull, _ENQUEUE, id=share_state.id, head=pull.head_sha)
        elif share_state.merge_state_status in _MERGEABLE:
            fields = {"sha": pull.head_sha, "merge_method": method}
            self._api.send("PUT", f"{self._url}/pulls/{pull.number}/merge", fields)
        else:  # An administrator's token would go straight past the branch's rules.
            state = share_state.merge_state_status.lower()
            raise ForgeError(f"GitHub calls its merge {state}.", hint=f"See why at {pull.url}.", status=405)

    def _share_state(self, pull: PullRequest) -> _Standing:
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
