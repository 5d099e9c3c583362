"""Links and verdicts as they stand, for `poly show` and the brief. Nothing is installed or tested."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from polyharness.base.files import remove_tree
from polyharness.base.home import Cached, Home
from polyharness.git import Git, GitError
from polyharness.linking.setup_state import read_state
from polyharness.repos.catalogue import by_name, load_members
from polyharness.session.events.verification import Verified
from polyharness.session.local import LocalSession
from polyharness.session.pull_requests import deliveries, recorded_pulls
from polyharness.session.state import Session
from polyharness.session.verdicts import holds_for, latest_verdicts
from polyharness.workspace.changes import working_trees
from polyharness.workspace.submodule_edits import with_submodule_edits


@dataclass(frozen=True)
class LinkStatus:
    upstream: str
    state: Literal["linked", "unlinked", "failed", "dropped"]
    cause: str | None = None

    def describe(self) -> str:
        return {
            "linked": f"linked to {self.upstream}",
            "unlinked": f"uses the release of {self.upstream}",
            "failed": f"not linked to {self.upstream} ({self.cause})",
            "dropped": f"no longer linked to {self.upstream} ({self.cause})",
        }[self.state]


@dataclass(frozen=True)
class VerdictStatus:
    verdict: str
    reason: str
    owners: list[str]
    breaks_base: bool | None
    current: bool | None
    """Whether the code is still as it was tested, or has merged. None with no workspace here."""

    def describe(self) -> str:
        verdict = verdict_label(self.verdict, self.breaks_base)
        owners = f", for {', '.join(self.owners)} to fix" if self.owners else ""
        return verdict + owners + (" (before the latest changes)" if self.current is False else "")


def verdict_label(verdict: str, breaks_base: bool | None) -> str:
    """A verdict that blames an upstream says already that the base is broken."""
    is_news = breaks_base and verdict not in ("upstream_break", "needs_adapting")
    return f"{verdict}, breaks_base" if is_news else verdict


def link_statuses(checkouts: Mapping[str, Path]) -> dict[str, list[LinkStatus]]:
    """By consumer, as of its last set-up or refresh."""
    statuses: dict[str, list[LinkStatus]] = {}
    for name, checkout in checkouts.items():
        state = read_state(checkout)
        for upstream in state.trees:
            cause = next((link.evidence for link in state.links if link.repo == upstream and not link.proven), None)
            status = LinkStatus(upstream, "unlinked" if state.unlinked else "failed" if cause else "linked", cause)
            if status.state == "linked" and not all(
                (checkout / mark).exists() for mark in state.marks.get(upstream, ())
            ):
                status = LinkStatus(
                    upstream, "dropped", "an install replaced the link with the released version. Run `poly link`"
                )
            statuses.setdefault(name, []).append(status)
    return statuses


def verdict_statuses(
    home: Home, session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str] | None = None
) -> dict[str, VerdictStatus]:
    """The latest verdict on each of the session's repos that has one."""
    verdicts = {name: event for name, event in latest_verdicts(session).items() if name in session.repos}
    trees = working_trees(checkouts) if verdicts and trees is None else trees
    trees = {name: with_submodule_edits(checkouts[name], tree) for name, tree in (trees or {}).items() if verdicts}
    stale = stale_verdicts(home, session, checkouts, trees)
    return {
        name: VerdictStatus(one.verdict, one.reason, one.owners, one.breaks_base, name not in stale if trees else None)
        for name, one in verdicts.items()
    }


def stale_verdicts(home: Home, session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str]) -> set[str]:
    """The repos to test again. A landing moves their neighbours on, but a merged repo has nothing left to test."""
    merged, pulls = {one.repo for one in deliveries(session) if one.merge_sha}, recorded_pulls(session)

    def has_nothing_newer(name: str) -> bool:
        with suppress(GitError):
            tree, base = trees.get(name), session.repos[name].base_sha
            return tree in (None, pulls[name].tree) or tree == Git(checkouts[name]).tree_of(base)
        return False

    outdated = (
        name
        for name, verdict in latest_verdicts(session).items()
        if not holds_for(verdict, trees) or _caller_has_moved(home, verdict)
    )
    return {name for name in outdated if not (name in merged and has_nothing_newer(name))}


def _caller_has_moved(home: Home, verdict: Verified) -> bool:
    """One outside the session, which the index has since read at another commit."""
    members = by_name(load_members(home) or ()) if verdict.outside_callers else {}
    return any(name in members and members[name].sha != sha for name, sha in verdict.outside_callers.items())


def experiments_folder(local: LocalSession) -> Path:
    """Outside the workspace, where no agent searches it and no tool finds a parent's settings."""
    return local.home.cached(Cached.EXPERIMENTS).resolve() / local.id


def discard_experiments(local: LocalSession) -> None:
    remove_tree(experiments_folder(local))
