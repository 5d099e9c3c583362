"""Whether a release holds a merge. A version that appeared later may still have been cut from an older commit."""

from pathlib import PurePosixPath

from polyharness.base.errors import PolyError
from polyharness.base.git_files import OBJECT_ID
from polyharness.delivery.work import Work
from polyharness.ecosystems.projects import is_manifest
from polyharness.ecosystems.releases import Published
from polyharness.git import Git, GitError

_MOST_FILES = 50


def holds_change(work: Work, span: tuple[str, str], folder: str, published: Published) -> bool | None:
    """By the changed files that it ships as they are, or else by the commit that it names. None if neither tells."""
    listing = ("diff", "--name-only", "-z", "--no-renames", *span, "--", f":(literal){folder}")
    changed = [path for path in work.git.fields(*listing) if not is_manifest(path)]
    shipped = [(path, content) for path in changed if (content := _as_shipped(path, folder, published)) is not None]
    signs = {_sign(work.git, span, path, content) for path, content in shipped[:_MOST_FILES]} - {None}
    if signs or not OBJECT_ID.fullmatch(published.commit or ""):
        return all(signs) if signs else None
    try:
        work.fetch(commit := str(published.commit))
        return work.git.is_ancestor(span[1], commit)
    except PolyError:
        return None


def _as_shipped(path: str, folder: str, published: Published) -> bytes | None:
    """A package may leave off the folder that its sources are in."""
    parts = PurePosixPath(path).relative_to(folder).parts
    names = ["/".join(parts), *(["/".join(parts[1:])] if parts[0] in ("src", "lib") and len(parts) > 2 else ())]
    return next((published.files[name] for name in names if name in published.files), None)


def _sign(git: Git, span: tuple[str, str], path: str, shipped: bytes) -> bool | None:
    before, after = (_content(git, commit, path) for commit in span)
    return True if shipped == after else False if shipped == before else None


def _content(git: Git, commit: str, path: str) -> bytes | None:
    try:
        return git.read("cat-file", "blob", f"{commit}:{path}")
    except GitError:
        return None
