"""Sending a proposal: a pull request, from a fork where needed, or a branch on plain git."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.forges import ForgeError, Forges, Remote
from polyharness.forges.model import Branches
from polyharness.forges.plain import branch_tips
from polyharness.forges.tokens import git_credentials
from polyharness.git import Git, GitError
from polyharness.libraries.proposal import LessonProposal
from polyharness.repos.address import Address
from polyharness.repos.mirrors import held_mirror

DECISION = "publish a lesson outside the team"
_FORK_DELAYS = (1, 2, 4, 8, 15)


@dataclass(frozen=True)
class SentLesson:
    pull_request: str | None
    """None on plain git."""
    fork: str | None


def publish(home: Home, proposal: LessonProposal) -> SentLesson:
    """Doing it again updates the same branch and pull request. The library's own branch is never pushed to."""
    require_person(DECISION)
    forges, address = Forges(load_config(home)), Address.parse(proposal.url)
    with held_mirror(home, address) as mirror:
        if not (forge := forges.at(address.host)):
            _push(mirror.git, address.url, proposal)
            return SentLesson(None, None)
        forge.login()  # Or a branch would be left there with no pull request.
        remote = forge.remote(address.path)
        git = mirror.git.with_env(**git_credentials(forges.config, address.host))
        fork = _push_or_fork(forges, remote, git, proposal)
    progress.step("Opening the pull request")
    branches = Branches(proposal.branch, proposal.base, fork)
    if (pull := remote.find_pull(branches)) and pull.state == "open":
        remote.edit_pull(pull, title=proposal.title, body=pull.body)
    else:
        pull = remote.open_pull(branches, proposal.title, "", draft=False)
    return SentLesson(pull.url, fork)


def _push_or_fork(forges: Forges, remote: Remote, git: Git, proposal: LessonProposal) -> str | None:
    """Returns the fork's path, if it took one."""
    can_push, may_fork = remote.describe().can_push, forges.config.pull_requests.fork
    try:
        if can_push is not False or not may_fork:
            _push(git, proposal.url, proposal)
            return None
    except PolyError:
        if can_push or not may_fork:
            raise
    progress.step("Forking the library")
    fork = remote.fork()
    url = fork.clone_url if proposal.url.startswith("http") else fork.ssh_url or fork.clone_url
    for delay in _FORK_DELAYS:
        try:
            if branch_tips(Git(env=git.env), url, fork.default_branch or proposal.base):
                break
        except ForgeError:
            progress.step(f"Waiting for {fork.path}")
        forges.clock.sleep(delay)
    _push(git, url, proposal)
    return fork.path


def _push(git: Git, url: str, proposal: LessonProposal) -> None:
    """On top of what the branch has, so that no commit there is lost."""
    progress.step(f"Pushing to {url}")
    tree, tip = _tree(git, proposal), branch_tips(git, url, proposal.branch).get(proposal.branch)
    if tip and git.tree_of(tip) == tree:
        return
    is_current = tip and git.is_ancestor(proposal.commit, tip)
    parents = [parent for parent in (tip, None if is_current else proposal.commit) if parent]
    try:
        commit = git.with_env(**_identity(proposal.author)).commit_tree(tree, parents, proposal.title)
    except GitError as error:
        hint = "Check `git config --global user.name` and `user.email`, and publish it again."
        raise PolyError(f"Cannot commit the lesson: {error.cause}", hint=hint) from error
    try:
        git.run("push", "--quiet", "--no-follow-tags", "--", url, f"{commit}:refs/heads/{proposal.branch}")
    except GitError as error:
        hint = (
            "Ask for permission to push a branch, or publish to a copy of your own and tell the library's maintainers."
        )
        raise PolyError(f"Cannot push to {url}: {error.cause}", hint=hint) from error


def _identity(author: str) -> dict[str, str]:
    """Only the one that was shown. Git's config could name another committer, or give the mirror another author."""
    name, _, address = author.removesuffix(">").partition(" <")
    parts = {"NAME": name, "EMAIL": address} if address else {}
    return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}


def _tree(git: Git, proposal: LessonProposal) -> str:
    blob = git.run("hash-object", "-w", "--stdin", stdin=proposal.text.encode())
    with tempfile.TemporaryDirectory() as folder:
        git = git.with_env(GIT_INDEX_FILE=str(Path(folder, "index")))
        git.run("read-tree", proposal.commit)
        git.run("update-index", "--add", "--cacheinfo", "100644", blob, proposal.path)
        return git.run("write-tree")
