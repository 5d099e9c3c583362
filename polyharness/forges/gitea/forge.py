"""Gitea's repos, pull requests, reviews and merges."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from polyharness.forges.api import ForgeApi, Reply, tolerating
from polyharness.forges.gitea.checks import FULL_PAGE, GiteaChecks
from polyharness.forges.gitea.rules import GiteaRules, Remark
from polyharness.forges.github_style import GitHubStyleForge, PullReply, RepoReply, User
from polyharness.forges.model import Branches, Comment, HostedRepo, MergeMethod, MergeRules, PullRequest, Visibility
from polyharness.forges.pacing import Limits
from polyharness.forges.registry import Connect
from polyharness.forges.reports import is_report
from polyharness.forges.site import ForgeSite

_LIMITS = Limits(at_once=16)  # Gitea states no limits, and is often one small machine.
_DRAFT = re.compile(r"^\s*(wip:|\[wip\])\s*", re.IGNORECASE)
_OWNERS: dict[str, Visibility] = {"public": "public", "limited": "internal"}
_PUSH_DELAYS = (0.5, 1, 2, 4)
_METHODS: dict[str, MergeMethod] = {
    "merge": "merge",
    "squash": "squash",
    "rebase": "rebase",
    "rebase-merge": "merge",
    "fast-forward-only": "rebase",
}


class _Owner(User):
    visibility: str = "public"


class _Repo(RepoReply):
    owner: _Owner

    def read(self) -> HostedRepo:
        return self.hosted("private" if self.private else _OWNERS.get(self.owner.visibility, "private"))


class _Pull(PullReply):
    merge_base: str | None = None
    merged: bool

    def read(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged else "open" if self.state == "open" else "closed",
            # `ref` no longer names a branch once it is deleted.
            branches=Branches(self.head.label, self.base.label, self.fork),
            head_sha=self.head.sha,
            title=_DRAFT.sub("", self.title),
            body=self.body or "",
            draft=bool(_DRAFT.match(self.title)),
            author=self.user.login if self.user else None,
            # A draft is never "mergeable", and nor is one that is still being looked at.
            conflicts=False if self.merge_base == self.base.sha else None,
            base_sha=self.base.sha,
            merge_sha=self.merge_commit_sha or None,
            merged_at=self.merged_at,
        )


class _Team(Reply):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def writes(self) -> bool:
        return (self.units_map or {}).get("repo.code", self.permission) in ("write", "admin", "owner")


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


class Gitea(GitHubStyleForge):
    def __init__(self, site: ForgeSite, connect: Connect) -> None:
        self._api = connect(f"{site.url}/api/v1", _LIMITS, {})

    def repos(self, owner: str) -> Iterator[HostedRepo]:
        self._api.warn_if_anonymous()
        path = f"/{'orgs' if self._is_organisation(owner) else 'users'}/{quote(owner, safe='')}/repos"
        return (repo.read() for repo in self._api.pages(_Repo, path, FULL_PAGE))

    def remote(self, path: str) -> "GiteaRemote":
        return GiteaRemote(self._api, self._api.site.repo_path(path))


class GiteaRemote(GiteaChecks):
    def __init__(self, api: ForgeApi, path: str) -> None:
        super().__init__(api, path)
        self._rules = GiteaRules(api, self._url)

    def describe(self) -> HostedRepo:
        return self._api.get(_Repo, self._url).read()

    def fork(self) -> HostedRepo:
        me = self._api.get(User, "/user").login
        forks = self._api.pages(_Repo, f"{self._url}/forks", FULL_PAGE)
        own = next((fork for fork in forks if fork.owner.login == me), None)
        return (own or self._api.create(_Repo, f"{self._url}/forks", {})).read()

    def pull(self, number: int) -> PullRequest:
        return self._api.get(_Pull, f"{self._url}/pulls/{number}").read()

    def find_pull(self, branches: Branches) -> PullRequest | None:
        first = None
        with tolerating(404):
            first = self._api.get(_Pull, f"{self._url}/pulls/{quote(branches.base, safe='')}/{quote(_head(branches))}")
        if first and first.state == "open":
            return first.read()
        # That route gives the first pull request ever for the branch, and misses a fork with another name.
        if first or branches.fork:
            pulls = self._api.pages(_Pull, f"{self._url}/pulls", {**FULL_PAGE, "state": "open"})
            first = next((pull for pull in pulls if pull.read().branches == branches), first)
        return first.read() if first else None

    def merged_pulls(self) -> Iterator[PullRequest]:
        query = {**FULL_PAGE, "state": "closed", "sort": "recentupdate"}
        return (pull.read() for pull in self._api.pages(_Pull, f"{self._url}/pulls", query) if pull.merged)

    def open_pull(self, branches: Branches, title: str, body: str, *, draft: bool) -> PullRequest:
        fields = {"head": _head(branches), "base": branches.base, **_wording(title, body, draft=draft)}
        # A push is recorded a moment after it ends. Until then its branch is not found.
        for delay in _PUSH_DELAYS:
            with tolerating(404):
                return self._api.create(_Pull, f"{self._url}/pulls", fields).read()
            self._api.clock.sleep(delay)
        return self._api.create(_Pull, f"{self._url}/pulls", fields).read()

    def edit_pull(self, pull: PullRequest, *, title: str, body: str) -> None:
        self._api.send("PATCH", f"{self._url}/pulls/{pull.number}", _wording(title, body, draft=pull.draft))

    def mark_ready(self, pull: PullRequest) -> None:
        self._api.send("PATCH", f"{self._url}/pulls/{pull.number}", {"title": pull.title})

    def comments(self, pull: PullRequest) -> list[Comment]:
        reviews = [review for review in self._rules.reviews(pull) if not review.dismissed]
        found = [
            *(review for review in reviews if review.state != "APPROVED"),
            *self._rules.unresolved(pull, reviews),
            *self._api.get(list[Remark], f"{self._url}/issues/{pull.number}/comments"),
        ]
        return [
            Comment(one.author, one.body, one.html_url, one.path, one.position or None)
            for one in found
            if one.body and not is_report(one.body)
        ]

    def may_write(self, login: str) -> bool:
        """Gitea answers only a repo's administrators. Anyone else has to go by the teams that they can see."""
        with tolerating(403):
            return super().may_write(login)
        for team in self._api.get(list[_Team], f"{self._url}/teams"):
            with tolerating(403, 404):
                if team.writes and self._api.get(User, f"/teams/{team.id}/members/{quote(login, safe='')}"):
                    return True
        return False

    def keep_report(self, pull: PullRequest, topic: str, text: str) -> None:
        self._keep_report(pull, topic, text, {}, if_nameless=None)

    def merge_rules(self, pull: PullRequest) -> MergeRules:
        styles = self._api.get(_Settings, self._url).styles
        return self._rules.of_pull(pull, tuple(dict.fromkeys(_METHODS[style] for style in styles)))

    def approvals_needed(self, branch: str) -> int:
        return self._rules.approvals_needed(branch)

    def requires_signatures(self, branch: str) -> bool:
        return self._rules.requires_signatures(branch)

    def merge(self, pull: PullRequest, method: MergeMethod, message: str | None = None) -> None:
        styles = self._api.get(_Settings, self._url).styles
        style = next((style for style in styles if _METHODS[style] == method), method)
        fields = {"Do": style, "head_commit_id": pull.head_sha}
        if message:
            subject, _, body = message.partition("\n\n")
            fields |= {"MergeTitleField": f"{subject} (#{pull.number})", "MergeMessageField": body}
        self._api.send("POST", f"{self._url}/pulls/{pull.number}/merge", fields)


def _head(branches: Branches) -> str:
    return f"{branches.fork.partition('/')[0]}:{branches.head}" if branches.fork else branches.head


def _wording(title: str, body: str, *, draft: bool) -> dict[str, object]:
    """Gitea ignores a `draft` field."""
    return {"title": f"WIP: {title}" if draft else title, "body": body}
