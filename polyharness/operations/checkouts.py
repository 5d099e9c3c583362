"""What `new` and `add` share: from the repos that a person named to checkouts and their events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.files import remove_tree
from polyharness.home import Home
from polyharness.parallel import for_each
from polyharness.progress import Progress
from polyharness.repos.known import find_repo
from polyharness.session.events.work import RepoAdded
from polyharness.session.naming import folder_name
from polyharness.session.state import free_folder
from polyharness.workspace.pinning import Wanted, pin, split_revision


@dataclass(frozen=True)
class Skipped:
    repo: str
    error: PolyError


def wanted_repo(home: Home, text: str, *, read_only: bool = False) -> Wanted:
    """From `REPO` or `REPO@REV`."""
    name, revision = split_revision(text)
    return Wanted(find_repo(home, name), (revision,) if revision else (), read_only)


def check_out(
    home: Home, wanted: Sequence[Wanted], into: Path, *, branch: str, taken: Iterable[str] = (), progress: Progress
) -> tuple[list[RepoAdded], list[Skipped]]:
    """Check each repo out in a folder of `into` whose name is not `taken`."""
    folders: dict[Wanted, str] = {}
    for one in wanted:
        folders[one] = free_folder(folder_name(one.repo.name), (*taken, *folders.values()))
    pins = for_each(
        wanted,
        lambda one: pin(home, one, into / folders[one], branch=branch, progress=progress),
        doing="Checking out",
        progress=progress,
    )
    added, skipped = [], []
    for one, result in pins.items():
        if isinstance(result, PolyError):
            remove_tree(into / folders[one])
            skipped.append(Skipped(one.repo.name, result))
            continue
        added.append(
            RepoAdded(
                repo=one.repo.name,
                url=one.repo.address.url,
                folder=folders[one],
                branch=result.branch,
                default_branch=result.default_branch,
                base_sha=result.sha,
                read_only=one.read_only,
            )
        )
    return added, skipped
