"""What Gitea asks of a pull request, and the reviews so far."""

import re
from collections.abc import Iterator
from fnmatch import translate
from urllib.parse import quote

from polyharness.base.text import plural
from polyharness.forges.api import ForgeApi, Reply, tolerating
from polyharness.forges.gitea.checks import FULL_PAGE
from polyharness.forges.github_style import User
from polyharness.forges.model import MergeMethod, MergeRules, PullRequest, RequiredCheck, Reviews

_GLOB = re.compile(r"\\.|\[!?[^\]]+\]|\{[^{}]*\}|\*+|.", re.DOTALL)


class Remark(Reply):
    """A review, or a comment."""

    id: int
    user: User | None
    body: str
    html_url: str
    state: str | None = None
    official: bool = False
    stale: bool = False
    dismissed: bool = False
    comments_count: int = 0
    path: str | None = None
    position: int | None = None
    original_position: int | None = None
    resolver: User | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else "ghost"

    @property
    def place(self) -> tuple[object, ...]:
        """The comments on one line make a thread."""
        return self.path, self.position, self.original_position


class _Branch(Reply):
    protected: bool = False
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: tuple[str, ...] | None = None
    user_can_merge: bool = True
    effective_branch_protection_name: str = ""


class _Protection(Reply):
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False
    block_on_official_review_requests: bool = False
    block_on_outdated_branch: bool = False
    require_signed_commits: bool = False
    protected_file_patterns: str = ""


class GiteaRules:
    def __init__(self, api: ForgeApi, url: str) -> None:
        self._api = api
        self._url = url

    def of_pull(self, pull: PullRequest, methods: tuple[MergeMethod, ...]) -> MergeRules:
        """Gitea has no queue."""
        branch, reviews = self._branch(pull.branches.base), self.reviews(pull)
        seen = self._protection(branch)
        protection = seen or _Protection()
        latest = {one.author: one for one in reviews if one.state in ("APPROVED", "REQUEST_CHANGES")}
        opinions = [one for one in latest.values() if not one.dismissed]
        approvals = [one for one in opinions if one.state == "APPROVED"]
        counted = [one for one in approvals if one.official and not (one.stale and protection.ignore_stale_approvals)]
        missing = branch.required_approvals - len(counted)
        dismisses = (seen.dismiss_stale_approvals or seen.ignore_stale_approvals) if seen else None
        # With no pattern, any status will do.
        patterns = (branch.status_check_contexts or ("*",)) if branch.enable_status_check else ()
        return MergeRules(
            methods,
            reviews=Reviews(
                tuple(one.author for one in approvals),
                tuple(one.author for one in opinions if one.state == "REQUEST_CHANGES"),
                len({one.place for one in self.unresolved(pull, reviews)}),
            ),
            lacks_approval=plural(missing, "approval") if missing > 0 else None,
            lacks=tuple(self._lacking(pull, branch, protection, reviews)),
            unchecked=tuple(_unchecked(protection)),
            required_checks=tuple(RequiredCheck(pattern, _as_regex(pattern)) for pattern in patterns),
            dismisses_approvals=dismisses if branch.required_approvals else False,
            needs_update=protection.block_on_outdated_branch and pull.conflicts is not False,
        )

    def approvals_needed(self, branch: str) -> int:
        return self._branch(branch).required_approvals

    def requires_signatures(self, branch: str) -> bool:
        return (self._protection(self._branch(branch)) or _Protection()).require_signed_commits

    def reviews(self, pull: PullRequest) -> list[Remark]:
        """Those that have been sent, oldest first."""
        found = self._api.pages(Remark, f"{self._url}/pulls/{pull.number}/reviews", FULL_PAGE)
        return sorted((one for one in found if one.state != "PENDING"), key=lambda one: one.id)

    def unresolved(self, pull: PullRequest, reviews: list[Remark]) -> list[Remark]:
        """Their comments on lines. Only the first of a thread says that it is resolved."""
        url = f"{self._url}/pulls/{pull.number}/reviews"
        comments = [
            comment
            for review in reviews
            if review.comments_count
            for comment in self._api.get(list[Remark], f"{url}/{review.id}/comments")
        ]
        resolved = {one.place for one in comments if one.resolver}
        return [one for one in comments if one.place not in resolved]

    def _branch(self, name: str) -> _Branch:
        return self._api.get(_Branch, f"{self._url}/branches/{quote(name)}")

    def _protection(self, branch: _Branch) -> _Protection | None:
        """Only the repo's administrators may read it."""
        if name := branch.effective_branch_protection_name:
            with tolerating(403, 404):
                return self._api.get(_Protection, f"{self._url}/branch_protections/{quote(name, safe='')}")
        return None

    def _lacking(self, pull: PullRequest, branch: _Branch, rule: _Protection, reviews: list[Remark]) -> Iterator[str]:
        if self._api.token and not branch.user_can_merge:
            yield f"someone who may merge into {pull.branches.base}"
        asked = [one for one in reviews if one.state == "REQUEST_REVIEW" and one.official and not one.dismissed]
        if asked and rule.block_on_official_review_requests:
            yield f"{plural(len(asked), 'review')} that it has asked for"


def _unchecked(protection: _Protection) -> Iterator[str]:
    if protection.require_signed_commits:
        yield "signed commits"
    if protection.protected_file_patterns:
        yield f"no change to {protection.protected_file_patterns}"


def _as_regex(glob: str) -> str:
    def piece(text: str) -> str:
        if len(text) > 1 and text[0] == "{":
            return f"(?:{'|'.join(map(_as_regex, text[1:-1].split(',')))})"
        if len(text) > 1 and text[0] == "[":
            return translate(text).removesuffix(r"\Z").removesuffix(r"\z")
        return ".*" if text[0] == "*" else "." if text == "?" else re.escape(text[-1])

    return "".join(map(piece, _GLOB.findall(glob)))
