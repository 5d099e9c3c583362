"""A base branch that was rewritten has lost commits on purpose. Merging what still holds them undoes that."""

from polyharness.base.errors import PolyError
from polyharness.base.text import listed
from polyharness.delivery.work import Work
from polyharness.workspace.base_branch import branches_with
from polyharness.workspace.history import former_tips, last_purged, merged_tips, purged_in_disguise


def check_not_rewritten(work: Work, head: str, branch: str, base: str) -> None:
    """`base` is where `branch` is now."""
    former = earlier_bases(work, head, branch, base)
    if not (purged := last_purged(work.git, head, target=base, former=former)):
        _check_not_redone(work, head, branch, base, former)
        return
    rebase = f"`git rebase --onto {base[:10]} {purged[:10]}` in {work.checkout}"
    first = "`poly update`, which keeps only the session's own commits" if _can_update(work, branch) else rebase
    raise PolyError(
        f"{branch} of {work.name} was rewritten, and this branch would bring back {purged[:10]}, which the rewrite "
        "removed.",
        hint=f"Run {first}. Then run `poly verify` and `poly pr`.",
    )


def _check_not_redone(work: Work, head: str, branch: str, base: str, former: list[str]) -> None:
    for commit, files in purged_in_disguise(work.git, head, target=base, former=former).items():
        what = listed(files) if files else "a copy of a commit"
        by_hand = f"Remove it with `git rebase -i {base[:10]}` in {work.checkout}"
        raise PolyError(
            f"{branch} of {work.name} was rewritten, and {commit[:10]} would bring back {what}, which the rewrite "
            "removed.",
            hint=f"{'Run `poly update`' if _can_update(work, branch) and (not files) else by_hand}. To restore a "
            "removed commit on purpose, use `git cherry-pick -x`.",
        )


def earlier_bases(work: Work, head: str, branch: str, base: str) -> list[str]:
    """The commits that `branch` is known to have been at."""
    git = work.git
    known = former_tips(git, git.tracking(branch))
    if not work.is_in_place:  # There, a branch of that name can have commits of the person's own.
        known += merged_tips(git, head, branch, base)
    # Without a tracking branch, the base of a person's own clone is a commit of theirs.
    if not git.commit_of(git.tracking(work.repo.default_branch)):
        return known
    own = {branch, work.repo.branch, *(push.branch for push in work.pushes)}
    return [*known, *(one for one in work.bases if one not in known and branches_with(git, one) <= own)]


def _can_update(work: Work, branch: str) -> bool:
    return branch == work.repo.lands_on and not work.is_in_place
