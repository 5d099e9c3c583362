"""Merging on GitLab. The project decides between a merge commit and a fast-forward; a request can only squash."""

from polyharness.forges.api import Reply, tolerating
from polyharness.forges.gitlab_checks import GitLabChecks
from polyharness.forges.model import MergeMethod, MergeRules, PullRequest
from polyharness.text import plural


class _Settings(Reply):
    merge_method: str = "merge"
    squash_option: str = "default_off"
    merge_trains_enabled: bool | None = None


class _Approvals(Reply):
    approvals_left: int = 0


class _Car(Reply):
    status: str


class GitLabMerging(GitLabChecks):
    def merge_rules(self, pull: PullRequest) -> MergeRules:
        project = self._api.get(_Settings, self._url)
        whole: MergeMethod = "rebase" if project.merge_method == "ff" else "merge"
        methods: dict[str, tuple[MergeMethod, ...]] = {
            "always": ("squash",),
            "default_on": ("squash", whole),
            "never": (whole,),
        }
        missing = self._api.get(_Approvals, f"{self._url}/merge_requests/{pull.number}/approvals").approvals_left
        return MergeRules(
            methods.get(project.squash_option, (whole, "squash")),
            lacks=plural(missing, "approval") if missing else None,
            has_queue=bool(project.merge_trains_enabled),
            is_queued=bool(project.merge_trains_enabled) and self._is_on_train(pull),
        )

    def merge(self, pull: PullRequest, method: MergeMethod) -> None:
        fields = {"sha": pull.head_sha, "squash": method == "squash"}
        if self._api.get(_Settings, self._url).merge_trains_enabled:
            self._api.send("POST", f"{self._url}/merge_trains/merge_requests/{pull.number}", fields)
        else:
            self._api.send("PUT", f"{self._url}/merge_requests/{pull.number}/merge", fields)

    def _is_on_train(self, pull: PullRequest) -> bool:
        with tolerating(404):
            return bool(self._api.get(_Car, f"{self._url}/merge_trains/merge_requests/{pull.number}").status)
        return False
