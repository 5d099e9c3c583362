"""The commits that a landing adds to a branch. A trailer marks them, so that any machine knows them without the log."""

from collections.abc import Sequence
from itertools import takewhile

from polyharness.base.errors import PolyError
from polyharness.delivery.work import Work
from polyharness.forges import PullRequest

_TRAILER = "Poly-Landing"
_MOST_COMMITS = 200


def landing_commit(work: Work, session: str, tree: str, parents: Sequence[str], subject: str) -> str:
    trailers = [f"{_TRAILER}: {_mark(session, tree)}"]
    if work.forges.config.pull_requests.sign_off:
        trailers.append(f"Signed-off-by: {work.git.run('var', 'GIT_COMMITTER_IDENT').rpartition('>')[0]}>")
    return work.git.commit_tree(tree, parents, "\n".join([subject, "", *trailers]))


def authored_head(work: Work, session: str, head: str) -> str:
    """`head`, less the landing's own commits at its top."""
    require_commits(work, head)
    format = f"--format=%T%n%P%n%(trailers:key={_TRAILER},valueonly)"
    git = work.git.about(head)
    log = git.fields("log", "-z", "--first-parent", "--no-show-signature", f"-{_MOST_COMMITS}", format, head, "--")
    own = list(takewhile(lambda lines: _mark(session, lines[0]) in lines[2:], (entry.split("\n") for entry in log)))
    return own[-1][1].split()[0] if own else head


def is_landing_commit(message: str) -> bool:
    return f"\n{_TRAILER}: " in message


def _mark(session: str, tree: str) -> str:
    """An amended commit keeps its message, but not its tree."""
    return f"{session} {tree[:12]}"


def span_of(work: Work, pull: PullRequest) -> tuple[str, str]:
    """Two commits whose difference is what the pull request changes, however it was or will be merged."""
    git, head, merge = work.git, pull.head_sha, pull.merge_sha
    require_commits(work, *filter(None, [head, merge]))
    if merge is None or merge == head:
        return work.repo.base_sha, head
    git = git.about(head, merge)
    parents = git.run("rev-parse", f"{merge}^@").split()
    if len(parents) > 1 or (parents and git.is_ancestor(merge, head)):
        return parents[0], merge
    return git.run("merge-base", head, merge), head


def require_commits(work: Work, *commits: str) -> None:
    for commit in commits:
        work.fetch(commit)
        if not work.git.commit_of(commit):
            hint = f"Check that `git fetch` works in {work.checkout}."
            raise PolyError(f"Cannot fetch the commit {commit[:10]} of {work.name}.", hint=hint)
