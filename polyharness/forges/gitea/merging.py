"""Merging on Gitea, which has no queue."""

from urllib.parse import quote

from polyharness.base.text import plural
from polyharness.forges.api import Reply
from polyharness.forges.gitea.checks import FULL_PAGE, GiteaChecks
from polyharness.forges.model import MergeMethod, MergeRules, PullRequest

_METHODS: dict[str, MergeMethod] = {
    "merge": "merge",
    "squash": "squash",
    "rebase": "rebase",
    "rebase-merge": "merge",
    "fast-forward-only": "rebase",
}


class _Settings(Reply):
    default_merge_style: str = "merge"
    allow_merge_commits: bool = True
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False

    @property
    def styles(self) -> list[str]:
        """Those that are allowed, the default first."""
        flags = (self.allow_merge_commits, self.allow_squash_merge, self.allow_rebase, self.allow_rebase_explicit)
        allowed = [
            style for style, on in zip(_METHODS, (*flags, self.allow_fast_forward_only_merge), strict=True) if on
        ]
        return sorted(allowed, key=lambda style: style != self.default_merge_style)


class _Branch(Reply):
    required_approvals: int = 0


class _Reviewer(Reply):
    login: str


class _Review(Reply):
    user: _Reviewer | None = None
    state: str
    official: bool = False
    dismissed: bool = False


class GiteaMerging(GiteaChecks):
    def merge_rules(self, pull: PullRequest) -> MergeRules:
        methods = tuple(dict.fromkeys(_METHODS[style] for style in self._api.get(_Settings, self._url).styles))
        needed = self._api.get(_Branch, f"{self._url}/branches/{quote(pull.branches.base)}").required_approvals
        reviews = self._api.pages(_Review, f"{self._url}/pulls/{pull.number}/reviews", FULL_PAGE) if needed else ()
        approvers = {one.user for one in reviews if one.state == "APPROVED" and one.official and not one.dismissed}
        missing = needed - len(approvers)
        return MergeRules(methods, lacks=plural(missing, "approval") if missing > 0 else None)

    def merge(self, pull: PullRequest, method: MergeMethod) -> None:
        styles = self._api.get(_Settings, self._url).styles
        style = next((style for style in styles if _METHODS[style] == method), method)
        self._api.send("POST", f"{self._url}/pulls/{pull.number}/merge", {"Do": style, "head_commit_id": pull.head_sha})
