"""What GitLab asks of a merge request, and the reviews so far."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from pydantic import AliasPath, Field, RootModel

from polyharness.base.text import plural
from polyharness.forges.api import ForgeApi, Reply, WebUrl, tolerating
from polyharness.forges.gitlab.checks import FULL_PAGE, project_url, train_car
from polyharness.forges.model import MergeMethod, MergeRules, PullRequest, RequiredCheck, Reviews

_EVERY_CHECK = """query($path: ID!, $iid: String!) { project(fullPath: $path) { mergeRequest(iid: $iid) {
  mergeabilityChecks { identifier status }
} } }"""
# GitLab is still thinking, or a landing sees to it, or it is told in more detail below.
_NO_NEWS = {
    *("mergeable", "unchecked", "checking", "preparing", "approvals_syncing", "not_open", "commits_status"),
    *("draft_status", "conflict", "broken_status", "need_rebase", "ci_still_running", "not_approved"),
}
_BLOCKED = "merge_request_blocked"
_BY_PEOPLE = {
    "discussions_not_resolved": "its threads to be resolved",
    "requested_changes": "the changes that a reviewer asked for",
    _BLOCKED: "the merge requests that block it",
    "jira_association_missing": "a Jira key in its title or description",
    "title_regex": "a title that fits the project's pattern",
    "merge_time": "the time at which it may merge",
    "locked_paths": "its locked paths to be unlocked",
    "locked_lfs_files": "its locked LFS files to be unlocked",
}
# These are judged anew for each head.
_BY_MACHINES = {
    "ci_must_pass": "a pipeline that succeeds",
    "status_checks_must_pass": "its external status checks",
    "security_policy_pipeline_check": "the pipelines of its security policies",
    "security_policy_violations": "its security policies",
}
_RENAMED = {
    "blocked_status": _BLOCKED,
    "external_status_checks": "status_checks_must_pass",
    "policies_denied": "security_policy_violations",
}


class MergeSettings(Reply):
    merge_method: str = "merge"
    squash_option: str = "default_off"
    merge_pipelines_enabled: bool | None = None
    merge_trains_enabled: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    only_allow_merge_if_all_discussions_are_resolved: bool | None = None

    @property
    def has_trains(self) -> bool:
        """They run on merged results pipelines, and are off without those."""
        return bool(self.merge_trains_enabled and self.merge_pipelines_enabled)

    @property
    def methods(self) -> tuple[MergeMethod, ...]:
        """The project decides between a merge commit and a fast-forward; a request can only squash."""
        whole: MergeMethod = "rebase" if self.merge_method == "ff" else "merge"
        methods: dict[str, tuple[MergeMethod, ...]] = {
            "always": ("squash",),
            "default_on": ("squash", whole),
            "never": (whole,),
        }
        return methods.get(self.squash_option, (whole, "squash"))


class _Request(Reply):
    detailed_merge_status: str = "unchecked"
    can_merge: bool = Field(True, validation_alias=AliasPath("user", "can_merge"))


class _Reviewer(Reply):
    name: str = Field(validation_alias=AliasPath("user", "username"))
    state: str = ""


class _Approvals(Reply):
    approvals_required: int = 0
    approvals_left: int = 0
    approved_by: tuple[_Reviewer, ...] = ()


class _ApprovalSettings(Reply):
    reset_approvals_on_push: bool | None = None


class _PushRule(Reply):
    reject_unsigned_commits: bool | None = None


class _Protected(Reply):
    name: str


class _ApprovalRule(Reply):
    approvals_required: int
    rule_type: str = "regular"
    protected_branches: tuple[_Protected, ...] = ()


class _ThreadNote(Reply):
    resolvable: bool = False
    resolved: bool | None = None


class _Discussion(Reply):
    notes: tuple[_ThreadNote, ...]


class _Blocking(Reply):
    web_url: WebUrl
    state: str


class _Block(Reply):
    blocking_merge_request: _Blocking | None = None
    """None for one that the token cannot see."""


class _Condition(Reply):
    identifier: str
    status: str


class _Conditions(Reply):
    found: tuple[_Condition, ...] | None = Field(
        None, validation_alias=AliasPath("data", "project", "mergeRequest", "mergeabilityChecks")
    )


class GitLabRules:
    def __init__(self, api: ForgeApi, path: str) -> None:
        self._api = api
        self._path = path
        self._url = project_url(path)

    def of_pull(self, pull: PullRequest) -> MergeRules:
        url = f"{self._url}/merge_requests/{pull.number}"
        project, request = self._api.get(MergeSettings, self._url), self._api.get(_Request, url)
        approvals, unmet = self._api.get(_Approvals, f"{url}/approvals"), self._unmet(pull, request)
        reviews = self._reviews(url, approvals)
        missing = approvals.approvals_left or int("not_approved" in unmet)
        blocking = self._blocking(url) if _BLOCKED in unmet else ()
        lacks = dict(_by_people(unmet))
        if reviews.unresolved_threads and project.only_allow_merge_if_all_discussions_are_resolved:
            lacks["discussions_not_resolved"] = f"{plural(reviews.unresolved_threads, 'thread')} to be resolved"
        if not request.can_merge:
            lacks["role"] = f"someone who may merge into {pull.branches.base}"
        told = {"requested_changes": reviews.changes_requested_by, _BLOCKED: blocking}
        unchecked = tuple(words for name, words in _BY_MACHINES.items() if name in unmet)
        is_mergeable = request.detailed_merge_status == "mergeable"
        return MergeRules(
            project.methods,
            reviews=reviews,
            lacks_approval=plural(missing, "approval") if missing else None,
            lacks=tuple(words for name, words in lacks.items() if not told.get(name)),
            blocked_by=blocking,
            unchecked=unchecked,
            required_checks=(RequiredCheck("a pipeline", ".*"),) * bool(project.only_allow_merge_if_pipeline_succeeds),
            dismisses_approvals=self._resets_approvals() if approvals.approvals_required else False,
            standing="mergeable" if is_mergeable else "blocked" if unchecked else "unknown",
            needs_update=request.detailed_merge_status == "need_rebase",
            names_statuses=False,
            has_queue=project.has_trains,
            is_queued=project.has_trains and train_car(self._api, self._url, pull) is not None,
        )

    def approvals_needed(self, branch: str) -> int:
        rules: list[_ApprovalRule] = []
        with tolerating(403, 404):  # Only some plans have them.
            rules += self._api.pages(_ApprovalRule, f"{self._url}/approval_rules", FULL_PAGE)
        counts = [
            rule.approvals_required
            for rule in rules
            if rule.rule_type in ("regular", "any_approver")
            and (not rule.protected_branches or any(fnmatchcase(branch, one.name) for one in rule.protected_branches))
        ]
        return max(counts, default=0)

    def requires_signatures(self) -> bool:
        """The rule holds for every branch. A project that has no push rules answers with null."""
        with tolerating(403, 404):  # Only some plans have them, and only maintainers may read them.
            rule = self._api.get(RootModel[_PushRule | None], f"{self._url}/push_rule").root
            return bool(rule and rule.reject_unsigned_commits)
        return False

    def _unmet(self, pull: PullRequest, request: _Request) -> list[str]:
        """The merge status names only the first, so a draft or a red pipeline hides the rest. GraphQL has them all."""
        names = [request.detailed_merge_status]
        if names != ["mergeable"] and self._api.token:
            body = {"query": _EVERY_CHECK, "variables": {"path": self._path, "iid": str(pull.number)}}
            with tolerating(400, 403, 404):  # An older GitLab answers with errors, and no data.
                found = self._api.ask(_Conditions, f"{self._api.site.url}/api/graphql", body).found or ()
                names += [one.identifier.lower() for one in found if one.status == "FAILED"]
        return [_RENAMED.get(name, name) for name in names]

    def _reviews(self, url: str, approvals: _Approvals) -> Reviews:
        reviewers: list[_Reviewer] = []
        with tolerating(404):
            reviewers += self._api.pages(_Reviewer, f"{url}/reviewers", FULL_PAGE)
        threads = self._api.pages(_Discussion, f"{url}/discussions", FULL_PAGE)
        return Reviews(
            tuple(one.name for one in approvals.approved_by),
            tuple(one.name for one in reviewers if one.state == "requested_changes"),
            sum(any(note.resolvable and not note.resolved for note in thread.notes) for thread in threads),
        )

    def _blocking(self, url: str) -> tuple[str, ...]:
        """Empty unless all of them can be named."""
        with tolerating(403, 404):
            found = [block.blocking_merge_request for block in self._api.pages(_Block, f"{url}/blocks", FULL_PAGE)]
            return tuple(one.web_url for one in found if one and one.state != "merged") if all(found) else ()
        return ()

    def _resets_approvals(self) -> bool | None:
        with tolerating(403, 404):
            return self._api.get(_ApprovalSettings, f"{self._url}/approvals").reset_approvals_on_push
        return None


def _by_people(unmet: list[str]) -> Iterator[tuple[str, str]]:
    """GitLab keeps adding to these, and one that is not known here stops a merge all the same."""
    for name in unmet:
        if name not in _NO_NEWS and name not in _BY_MACHINES:
            yield name, _BY_PEOPLE.get(name, f"the rule {name} to be met")
