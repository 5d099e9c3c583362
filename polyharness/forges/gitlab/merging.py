"""Merging on GitLab. The project decides between a merge commit and a fast-forward; a request can only squash."""

from polyharness.base.text import plural
from polyharness.forges.api import Reply, tolerating
from polyharness.forges.errors import ForgeError
from polyharness.forges.gitlab.checks import GitLabChecks
from polyharness.forges.model import MergeMethod, MergeRules, PullRequest


class _Settings(Reply):
    merge_method: str = "merge"
    squash_option: str = "default_off"
    merge_pipelines_enabled: bool | None = None
    merge_trains_enabled: bool | None = None

    @property
    def has_trains(self) -> bool:
        """They run on merged results pipelines, and are off without those."""
        return bool(self.merge_trains_enabled and self.merge_pipelines_enabled)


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
            has_queue=project.has_trains,
            is_queued=project.has_trains and self._is_on_train(pull),
        )

    def merge(self, pull: PullRequest, method: MergeMethod) -> None:
        fields = {"sha": pull.head_sha, "squash": method == "squash"}
        has_trains = self._api.get(_Settings, self._url).has_trains
        try:
            if has_trains:
                self._api.send("POST", f"{self._url}/merge_trains/merge_requests/{pull.number}", fields)
            else:
                self._api.send("PUT", f"{self._url}/merge_requests/{pull.number}/merge", fields)
        except ForgeError as error:
            if error.status == 401:  # The token has just read the project, so it is good.
                hint = "Get the right to merge into that branch, or have someone who has it run `poly land`."
                raise ForgeError(f"You may not merge {pull.url}.", hint=hint, status=403) from error
            if error.status == 400 and has_trains:  # A train's word for what a merge calls 405.
                raise ForgeError(error.message, hint=f"See why at {pull.url}.", status=405) from error
            raise

    def _is_on_train(self, pull: PullRequest) -> bool:
        with tolerating(404):
            return bool(self._api.get(_Car, f"{self._url}/merge_trains/merge_requests/{pull.number}").status)
        return False
