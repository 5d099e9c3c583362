"""Pushing a branch without losing anyone's commits."""

import re
from collections.abc import Collection, Sequence

from polyharness.base.errors import PolyError
from polyharness.base.text import plural, shorten
from polyharness.delivery.work import Work
from polyharness.forges import ForgeError, HostedRepo, PullRequest
from polyharness.git import Git, GitError, origin_url
from polyharness.session.events.delivery import PullRequestSet
from polyharness.workspace.history import last_purged

_NO_LOGIN = re.compile(r"could not read (Username|Password)|Authentication failed")
_OUTAGE = re.compile(
    r"^(fatal|error|ssh): .*((error:|HTTP) (429|50[234])|Could not resolve host|(Failed|Couldn't) (to )?connect"
    r"|Connection (refused|reset|timed out))",
    re.MULTILINE,
)
_NO_RIGHT = re.compile(
    r"Permission to \S+ denied|not allowed to (push code to this|upload code)|permission denied for writing"
    r"|returned error: 403",
    re.IGNORECASE,
)


class PushDeniedError(PolyError):
    """The person may not push to this repo at all, so a fork would help."""


def push_url(work: Work, fork: HostedRepo | None) -> str:
    if fork:
        return fork.clone_url if work.address.url.startswith("http") else fork.ssh_url or fork.clone_url
    # By name, git honours the remote's push URL and moves the tracking branch.
    return work.git.remote() if work.checkout and origin_url(work.checkout) == work.address.url else work.address.url


def may_replace(git: Git, theirs: str, head: str, pushed_here: Collection[str], bases: Sequence[str]) -> bool:
    """Whether `head` is this checkout's own rewrite of `theirs`, as after an amend or a rebase.

    What came from `bases`, the earlier states of the base branch, was never the branch's own.
    """
    held = {*pushed_here, *(git.attempt("rev-list", "--walk-reflogs", "HEAD", "--") or "").split()}
    if theirs not in held:
        return False
    me = (git.attempt("var", "GIT_AUTHOR_IDENT") or "").partition("<")[2].partition(">")[0]
    rewritten = set(_authorship(git, f"{theirs}..{head}"))
    only_own = ["--no-merges"] if last_purged(git, theirs, target=head, former=bases) else []
    dropped = _authorship(git, *only_own, "--ignore-missing", theirs, "--not", head, *bases)
    return all(commit in rewritten or commit[0] == me for commit in dropped)


def diverged(work: Work, url: str, branch: str, theirs: str) -> PolyError:
    authors = work.git.run("log", "--no-show-signature", "--format=%an", f"HEAD..{theirs}", "--").splitlines()
    return PolyError(
        f"{branch} has {plural(len(authors), 'commit')} by {', '.join(dict.fromkeys(authors))} "
        f"that the checkout of {work.name} lacks.",
        hint=f"Run `git pull --rebase {url} {branch}` in {work.checkout}, and then `poly pr` again.",
    )


def push(work: Work, url: str, branch: str, head: str, *, replacing: str | None) -> None:
    """With `replacing`, the branch is forced, but only if it is still at that commit."""
    lease = [f"--force-with-lease=refs/heads/{branch}:{replacing}"] if replacing else []
    arguments = ("push", "--quiet", "--no-follow-tags", *lease, "--", url, f"{head}:refs/heads/{branch}")
    complaint = _complaint(work.git, arguments)
    if complaint and _NO_LOGIN.search(complaint):
        complaint = _complaint(work.git_with_token, arguments)
    if complaint is None:
        return
    message = f"Cannot push {work.name}: {shorten(complaint[-600:], 600)}"
    if _NO_RIGHT.search(complaint):
        raise PushDeniedError(message, hint="Ask for push access, or check which account git uses.")
    if _OUTAGE.search(complaint):
        raise ForgeError(message, hint="Run the command again when the remote is reachable.", passing=True)
    first = "Give git a credential helper or an ssh key" if _NO_LOGIN.search(complaint) else "Fix that"
    raise PolyError(message, hint=f"{first}, and run `poly pr` again.")


def _complaint(git: Git, arguments: Sequence[str]) -> str | None:
    """None on success. A hook can give its reasons on either stream."""
    with git.process(*arguments) as process:
        said = b"".join(process.communicate()).decode(errors="replace")
    if process.returncode == 0:
        return None
    lines = GitError(arguments, process.returncode, said).stderr.splitlines()
    return "\n".join(line for line in lines if not line.startswith("hint:")) or "git gave no reason"


def _authorship(git: Git, *commits: str) -> list[tuple[str, ...]]:
    """What a rebase keeps of each commit: its author's address, its date and its subject."""
    entries = git.fields("log", "-z", "--no-show-signature", "--format=%ae%n%at%n%s", *commits, "--")
    return [tuple(entry.split("\n")) for entry in entries]


def pull_request_event(work: Work, pull: PullRequest, head: str, commits: list[str]) -> PullRequestSet:
    return PullRequestSet(
        repo=work.name,
        number=pull.number,
        url=pull.url,
        title=pull.title,
        branch=pull.branches.head,
        base=pull.branches.base,
        fork=pull.branches.fork,
        head_sha=head,
        tree=work.git.tree_of(head),
        commits=commits,
    )
