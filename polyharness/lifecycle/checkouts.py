"""What `new` and `add` share: from the repos that a person named to checkouts and their events."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.repos.known import find_repo
from polyharness.session.events.work import RepoAdded
from polyharness.session.naming import folder_name
from polyharness.session.state import Session, free_name
from polyharness.workspace.pinning import WantedRepo, pin, split_revision


def wanted_repo(home: Home, text: str, *, read_only: bool = False) -> WantedRepo:
    """From `REPO` or `REPO@REV`."""
    name, revision = split_revision(text)
    return WantedRepo(find_repo(home, name), (revision,) if revision else (), read_only)


def check_out(
    home: Home,
    wanted: Sequence[WantedRepo],
    into: Path,
    *,
    branch: str,
    optional: Collection[WantedRepo] = (),
    beside: Session | None = None,
    taken: Iterable[str] = (),
) -> list[RepoAdded]:
    """Check each repo out in a folder of `into`. One that fails is left out if it is `optional`, else an error."""
    existing = list(beside.repos.values()) if beside else []
    names: dict[WantedRepo, str] = {}
    folders: dict[WantedRepo, str] = {}
    for one in wanted:
        names[one] = free_name(one.repo.name, (*(repo.name for repo in existing), *names.values()))
        folders[one] = free_name(folder_name(names[one]), (*taken, *(r.folder for r in existing), *folders.values()))
    pins = for_each(wanted, lambda one: pin(home, one, into / folders[one], branch=branch), doing="Checking out")
    failures = {one: result for one, result in pins.items() if isinstance(result, PolyError)}
    _raise_for([error for one, error in failures.items() if one not in optional or len(failures) == len(wanted)])
    for one, error in failures.items():
        remove_tree(into / folders[one])
        progress.notice(f"{one.repo.name} was left out. {error.message}")
    return [
        RepoAdded(
            repo=names[one],
            url=one.repo.address.url,
            folder=folders[one],
            branch=result.branch,
            default_branch=result.default_branch,
            base_sha=result.sha,
            read_only=one.read_only,
            base_branch=result.base_branch,
        )
        for one, result in pins.items()
        if not isinstance(result, PolyError)
    ]


def _raise_for(errors: Sequence[PolyError]) -> None:
    """All at once, so that the person need not find them one run at a time."""
    if errors:
        hints = dict.fromkeys(error.hint for error in errors if error.hint)
        raise PolyError("\n".join(error.message for error in errors), hint="\n".join(hints) or None)
