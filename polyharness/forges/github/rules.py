"""What GitHub asks of a pull request: its rulesets, its older branch protection, and the reviews so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar
from urllib.parse import quote

from pydantic import AliasChoices, AliasPath, Field

from polyharness.base.text import listed, plural
from polyharness.forges.api import ForgeApi, Reply, Sha, tolerating
from polyharness.forges.github.checks import FULL_PAGE
from polyharness.forges.github.graph_ql import GitHubGraphQl, GraphQlNode
from polyharness.forges.model import MergeMethod, MergeRules, MergeStanding, PullRequest, RequiredCheck, Reviews

Item = TypeVar("Item")

# Only an administrator sees the first. The second is the part of it that binds the viewer.
_PROTECTION = """
  branchProtectionRule {
    requiredApprovingReviewCount requiredStatusCheckContexts requiresConversationResolution requiresLinearHistory
    requiresCommitSignatures dismissesStaleReviews requireLastPushApproval requiredDeploymentEnvironments
  }
  refUpdateRule {
    requiredApprovingReviewCount requiredStatusCheckContexts requiresConversationResolution requiresLinearHistory
    requiresSignatures
  }"""
_NOT_FOR_EVERY_TOKEN = ("branchProtectionRule", "refUpdateRule")
_PULL = f"""query($owner: String!, $name: String!, $number: Int!) {{ repository(owner: $owner, name: $name) {{
  viewerDefaultMergeMethod mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
  pullRequest(number: $number) {{
    headRefOid reviewDecision mergeStateStatus isMergeQueueEnabled mergeQueueEntry {{ headCommit {{ oid }} }}
    baseRef {{ {_PROTECTION} }}
    latestOpinionatedReviews(last: 100) {{
      nodes {{ state author {{ login }} authorCanPushToRepository commit {{ oid }} }}
    }}
    reviewThreads(first: 100) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ isResolved }} }}
    commits(last: 100) {{ nodes {{ commit {{ signature {{ isValid }} }} }} }}
    timelineItems(last: 1, itemTypes: [READY_FOR_REVIEW_EVENT]) {{
      nodes {{ ... on ReadyForReviewEvent {{ createdAt }} }}
    }}
}} }} }}"""
_BRANCH = f"""query($owner: String!, $name: String!, $ref: String!) {{ repository(owner: $owner, name: $name) {{
  ref(qualifiedName: $ref) {{ {_PROTECTION} }}
}} }}"""
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor } nodes { isResolved comments(first: 100) { nodes { url } } }
} } } }"""
_STANDINGS: dict[str, MergeStanding] = {
    "CLEAN": "clean",
    "HAS_HOOKS": "clean",
    "UNSTABLE": "mergeable",
    "BLOCKED": "blocked",
}
# Those that are judged here, and those that do not bear on a merge. Any other is named to the person.
_UNDERSTOOD_RULES = {
    *("pull_request", "required_status_checks", "required_linear_history", "required_signatures", "merge_queue"),
    *("required_deployments", "creation", "deletion", "non_fast_forward", "tag_name_pattern", "copilot_code_review"),
    "update",
}


class _Context(Reply):
    context: str


class _Parameters(Reply):
    required_approving_review_count: int = 0
    dismiss_stale_reviews_on_push: bool = False
    require_last_push_approval: bool = False
    require_code_owner_review: bool = False
    required_review_thread_resolution: bool = False
    required_reviewers: tuple[object, ...] = ()
    allowed_merge_methods: tuple[str, ...] | None = None
    required_status_checks: tuple[_Context, ...] = ()
    required_deployment_environments: tuple[str, ...] = ()


class _Rule(Reply):
    type: str
    parameters: _Parameters = _Parameters()


class _BranchSummary(Reply):
    is_protected: bool = Field(False, validation_alias=AliasPath("protection", "enabled"))
    contexts: tuple[str, ...] = Field(
        (), validation_alias=AliasPath("protection", "required_status_checks", "contexts")
    )


class _Protection(GraphQlNode):
    required_approving_review_count: int | None = None
    required_status_check_contexts: tuple[str, ...] | None = None
    requires_conversation_resolution: bool
    requires_linear_history: bool
    requires_signatures: bool = Field(validation_alias=AliasChoices("requiresSignatures", "requiresCommitSignatures"))
    dismisses_stale_reviews: bool = False
    require_last_push_approval: bool = False
    required_deployment_environments: tuple[str, ...] | None = None

    def as_rules(self) -> list[_Rule]:
        parameters = _Parameters(
            required_approving_review_count=self.required_approving_review_count or 0,
            dismiss_stale_reviews_on_push=self.dismisses_stale_reviews,
            require_last_push_approval=self.require_last_push_approval,
            required_review_thread_resolution=self.requires_conversation_resolution,
            required_status_checks=tuple(_Context(context=one) for one in self.required_status_check_contexts or ()),
            required_deployment_environments=self.required_deployment_environments or (),
        )
        switches = {
            "required_linear_history": self.requires_linear_history,
            "required_signatures": self.requires_signatures,
        }
        return [
            _Rule(type="pull_request", parameters=parameters),
            *(_Rule(type=one) for one in switches if switches[one]),
        ]


class _Ref(GraphQlNode):
    branch_protection_rule: _Protection | None = None
    ref_update_rule: _Protection | None = None


class _PageInfo(GraphQlNode):
    has_next_page: bool = False
    end_cursor: str | None = None


class _Connection(GraphQlNode, Generic[Item]):
    nodes: tuple[Item, ...]
    page_info: _PageInfo = _PageInfo()


class _Oid(GraphQlNode):
    oid: Sha


class _Actor(GraphQlNode):
    login: str


class _Review(GraphQlNode):
    state: str
    author: _Actor | None
    author_can_push_to_repository: bool
    commit: _Oid | None


class _ThreadComment(GraphQlNode):
    url: str


class _Thread(GraphQlNode):
    is_resolved: bool
    comments: _Connection[_ThreadComment] | None = None


class _Signature(GraphQlNode):
    is_valid: bool


class _Signed(GraphQlNode):
    signature: _Signature | None


class _PullCommit(GraphQlNode):
    commit: _Signed


class _MarkedReady(GraphQlNode):
    created_at: datetime


class _QueueEntry(GraphQlNode):
    head_commit: _Oid | None


class _WithThreads(GraphQlNode):
    review_threads: _Connection[_Thread]


class _PullNode(_WithThreads):
    head_ref_oid: Sha
    review_decision: str | None
    merge_state_status: str
    is_merge_queue_enabled: bool
    merge_queue_entry: _QueueEntry | None
    base_ref: _Ref | None
    latest_opinionated_reviews: _Connection[_Review]
    commits: _Connection[_PullCommit]
    timeline_items: _Connection[_MarkedReady]

    def reviews(self, state: str) -> list[_Review]:
        """A passer-by can object, but cannot approve."""
        found = [one for one in self.latest_opinionated_reviews.nodes if one.state == state]
        return [one for one in found if state != "APPROVED" or one.author_can_push_to_repository]


class _PullReply(GraphQlNode):
    viewer_default_merge_method: str
    merge_commit_allowed: bool
    squash_merge_allowed: bool
    rebase_merge_allowed: bool
    pull_request: _PullNode


class _BranchReply(GraphQlNode):
    ref: _Ref | None


class _ThreadsReply(GraphQlNode):
    pull_request: _WithThreads


@dataclass(frozen=True)
class _BranchRules:
    """All of them apply, so the strictest decides."""

    rules: list[_Rule]
    is_whole: bool
    """False where only a part of the older branch protection can be seen."""

    @property
    def parameters(self) -> list[_Parameters]:
        return [rule.parameters for rule in self.rules]

    @property
    def approvals(self) -> int:
        return max((one.required_approving_review_count for one in self.parameters), default=0)

    @property
    def wants_last_push_approved(self) -> bool:
        return any(one.require_last_push_approval for one in self.parameters)

    @property
    def dismisses_approvals(self) -> bool | None:
        if self.wants_last_push_approved or any(one.dismiss_stale_reviews_on_push for one in self.parameters):
            return True
        return False if self.is_whole else None

    def has(self, kind: str) -> bool:
        return any(rule.type == kind for rule in self.rules)

    def allows(self, method: MergeMethod) -> bool:
        if method == "merge" and self.has("required_linear_history"):
            return False
        return all(method in (one.allowed_merge_methods or (method,)) for one in self.parameters)

    def unchecked(self) -> Iterator[str]:
        for rule in self.rules:
            if places := rule.parameters.required_deployment_environments:
                yield f"a deployment to {listed(places)}"
            if rule.parameters.require_code_owner_review:
                yield "the approval of any code owners"
            if rule.parameters.required_reviewers:
                yield "the approval of the teams that its ruleset names"
            if rule.type not in _UNDERSTOOD_RULES:
                yield f"the rule {rule.type}"


class GitHubRules:
    def __init__(self, api: ForgeApi, url: str, graph_ql: GitHubGraphQl) -> None:
        self._api = api
        self._url = url
        self._graph_ql = graph_ql

    def of_pull(self, pull: PullRequest) -> MergeRules:
        repo = self._graph_ql.repository(_PullReply, _PULL, optional=_NOT_FOR_EVERY_TOKEN, number=pull.number)
        node, entry = repo.pull_request, repo.pull_request.merge_queue_entry
        branch = self._of_branch(pull.branches.base, node.base_ref)
        if (node.review_decision or node.merge_state_status == "BLOCKED") and node.base_ref in (None, _Ref()):
            branch = self._with_unseen_protection(pull.branches.base, branch)
        # With a queue, the state is that of a direct merge, which nobody may make.
        is_told = node.head_ref_oid == pull.head_sha and not (
            node.is_merge_queue_enabled and node.merge_state_status == "BLOCKED"
        )
        standing = _STANDINGS.get(node.merge_state_status, "unknown") if is_told else "unknown"
        threads = self._threads(pull) if node.review_threads.page_info.has_next_page else node.review_threads.nodes
        reviews = Reviews(
            _authors(node.reviews("APPROVED")),
            _authors(node.reviews("CHANGES_REQUESTED")),
            sum(not thread.is_resolved for thread in threads),
        )
        switches: dict[MergeMethod, bool] = {
            "merge": repo.merge_commit_allowed,
            "squash": repo.squash_merge_allowed,
            "rebase": repo.rebase_merge_allowed,
        }
        methods = [method for method, is_on in switches.items() if is_on and branch.allows(method)]
        required = dict.fromkeys(check.context for one in branch.parameters for check in one.required_status_checks)
        is_reviewed = branch.approvals or branch.wants_last_push_approved or node.review_decision
        is_stacked = pull.stack_base not in (None, pull.branches.base)
        return MergeRules(
            # A repo prefers none. This is the one that the token's owner last used.
            tuple(sorted(methods, key=lambda one: one != repo.viewer_default_merge_method.lower())),
            reviews=reviews,
            lacks_approval=_lacking_approval(node, branch, standing),
            lacks=(
                *_lacking(node, branch, reviews),
                *["the pull requests below it in its stack to merge"] * is_stacked,
            ),
            unchecked=tuple(dict.fromkeys(branch.unchecked())),
            required_checks=tuple(map(RequiredCheck.named, required)),
            dismisses_approvals=branch.dismisses_approvals if is_reviewed else False,
            standing=standing,
            needs_update=is_told and node.merge_state_status == "BEHIND",
            ready_at=next((event.created_at for event in node.timeline_items.nodes), None),
            has_queue=node.is_merge_queue_enabled,
            is_queued=entry is not None,
            queue_sha=entry.head_commit.oid if entry and entry.head_commit else None,
        )

    def approvals_needed(self, branch: str) -> int:
        return self._without_a_pull(branch).approvals

    def requires_signatures(self, branch: str) -> bool:
        return self._without_a_pull(branch).has("required_signatures")

    def resolved_comments(self, pull: PullRequest) -> set[str]:
        """Their links."""
        threads = [thread for thread in self._threads(pull) if thread.is_resolved]
        return {comment.url for thread in threads if thread.comments for comment in thread.comments.nodes}

    def _without_a_pull(self, branch: str) -> _BranchRules:
        repo = self._graph_ql.repository(
            _BranchReply, _BRANCH, optional=_NOT_FOR_EVERY_TOKEN, ref=f"refs/heads/{branch}"
        )
        return self._of_branch(branch, repo.ref)

    def _of_branch(self, name: str, ref: _Ref | None) -> _BranchRules:
        rules: list[_Rule] = []
        with tolerating(403, 404):  # The repo's plan has no rulesets, or the server is older than they are.
            rules += self._api.pages(_Rule, f"{self._url}/rules/branches/{quote(name, safe='')}", FULL_PAGE)
        ref = ref or _Ref()
        protection = ref.branch_protection_rule or ref.ref_update_rule
        return _BranchRules(
            rules + (protection.as_rules() if protection else []), protection is ref.branch_protection_rule
        )

    def _with_unseen_protection(self, name: str, seen: _BranchRules) -> _BranchRules:
        """An administrator's narrow token is told of it in neither way. The branch itself still names the checks."""
        with tolerating(403, 404):
            summary = self._api.get(_BranchSummary, f"{self._url}/branches/{quote(name, safe='')}")
            if summary.is_protected:
                checks = _Parameters(required_status_checks=tuple(_Context(context=one) for one in summary.contexts))
                return _BranchRules([*seen.rules, _Rule(type="required_status_checks", parameters=checks)], False)
        return seen

    def _threads(self, pull: PullRequest) -> Iterator[_Thread]:
        after = None
        while True:
            reply = self._graph_ql.repository(_ThreadsReply, _THREADS, number=pull.number, after=after)
            page = reply.pull_request.review_threads
            yield from page.nodes
            if not page.page_info.has_next_page or page.page_info.end_cursor in (None, after):
                return
            after = page.page_info.end_cursor


def _authors(reviews: list[_Review]) -> tuple[str, ...]:
    return tuple(one.author.login if one.author else "ghost" for one in reviews)


def _lacking_approval(node: _PullNode, branch: _BranchRules, standing: MergeStanding) -> str | None:
    """`reviewDecision` can be null though a ruleset wants reviews, so they are counted too."""
    if node.review_decision == "APPROVED" or (not node.review_decision and standing in ("clean", "mergeable")):
        return None
    approvals = node.reviews("APPROVED")
    if (missing := branch.approvals - len(approvals)) > 0:
        return "an approving review" if missing == 1 else plural(missing, "approving review")
    if branch.wants_last_push_approved and not any(
        one.commit and one.commit.oid == node.head_ref_oid for one in approvals
    ):
        return "an approval of its latest push"
    return "an approving review" if node.review_decision == "REVIEW_REQUIRED" else None


def _lacking(node: _PullNode, branch: _BranchRules, reviews: Reviews) -> Iterator[str]:
    if node.review_decision == "CHANGES_REQUESTED" and not reviews.changes_requested_by:
        yield "the changes that a reviewer asked for"
    if reviews.unresolved_threads and any(one.required_review_thread_resolution for one in branch.parameters):
        yield f"{plural(reviews.unresolved_threads, 'thread')} to be resolved"
    unsigned = sum(not (one.commit.signature and one.commit.signature.is_valid) for one in node.commits.nodes)
    is_let_off = _STANDINGS.get(node.merge_state_status) in ("clean", "mergeable")
    if unsigned and branch.has("required_signatures") and not is_let_off:
        yield f"a verified signature on {plural(unsigned, 'commit')}"
    if branch.has("update") and node.merge_state_status == "BLOCKED" and not node.is_merge_queue_enabled:
        yield "a merge by someone who bypasses its rule against updates"
