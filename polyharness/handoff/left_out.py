"""What a workspace holds that no snapshot carries. It is named, to the author and to whoever resumes."""

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import plural
from polyharness.git import Git
from polyharness.session.events.handoff import LeftOut, WorkLeftOut
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.conversions import writes_crlf
from polyharness.workspace.earlier import earlier_files
from polyharness.workspace.keeping.git_extras import git_extras, is_bisecting
from polyharness.workspace.keeping.inventory import ignored_paths, unpushed_commits
from polyharness.workspace.keeping.made import looks_made
from polyharness.workspace.submodules import is_checked_out, submodule_pins

WORKSPACE = "."
"""Stands for the repo of a file that lies beside the checkouts."""

_MOST_NAMED = 20
_TOOL_FOLDERS = (".claude", ".codex", ".gemini", ".opencode", ".idea", ".vscode")


def record_left_out(local: LocalSession) -> None:
    if (workspace := local.workspace) is None:
        return
    session = local.state()
    loose = loose_files(workspace, session)
    found = _named(WORKSPACE, dict.fromkeys(loose, "it is in no repo; `poly file add` keeps such a file"))
    for name, checkout in local.checkouts(session).items():
        with suppress(PolyError):  # The checkpoint names a checkout that cannot be read.
            found += _named(name, _in_checkout(local, session.repos[name], checkout))
    news = WorkLeftOut(paths=found)
    if news.model_dump(context=local.redactor.redact)["paths"] != [
        one.model_dump() for one in left_out_by_writer(session).get(local.writer, [])
    ]:
        local.record(news)


def left_out_by_writer(session: Session) -> dict[str, list[LeftOut]]:
    return {event.writer: event.paths for event in session.every(WorkLeftOut)}


def loose_files(workspace: Path, session: Session) -> list[str]:
    """What lies beside the checkouts, less what editors and agents leave in any folder that they open."""
    known = {*_TOOL_FOLDERS, *(repo.folder for repo in session.repos.values())}
    hidden_caches = {path.name for path in workspace.glob(".*") if looks_made(path)}
    return sorted({path.name for path in workspace.iterdir()} - known - hidden_caches)


def _named(repo: str, reasons: dict[str, str]) -> list[LeftOut]:
    rows = list(reasons.items())
    if more := rows[_MOST_NAMED:]:
        rows[_MOST_NAMED:] = [("…", f"and {len(more):,} more")]
    return [LeftOut(repo=repo, path=path, reason=reason) for path, reason in rows]


def _in_checkout(local: LocalSession, repo: SessionRepo, checkout: Path) -> dict[str, str]:
    git = Git(checkout)
    # What else a person's own clone holds is mostly older than the session, and nobody else's business.
    reasons = _in_own_clone(checkout, repo) if local.is_in_place(repo) else _besides_files(checkout)
    if earlier := earlier_files(checkout):  # Only counted: their names are as private as they are.
        reasons["."] = f"{plural(len(earlier), 'untracked file')} from before the session"
    if writes_crlf(checkout):
        reasons[".git/config core.autocrlf"] = "git writes CRLF line endings there"
    untracked = git.fields("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    ignored = ignored_paths(checkout)
    if own := [path for path in ignored if not looks_made(checkout / path)]:
        reasons["(ignored)"] = f"{plural(len(own), 'file or folder', 'files or folders')} that git ignores"
    if repo.read_only:
        changed = git.fields("diff", "-z", "--name-only", "--no-renames", repo.base_sha, "--")
        if commits := ", ".join(unpushed_commits(git, [repo.base_sha])):
            reasons[".git/refs/heads"] = commits
        return reasons | dict.fromkeys([*changed, *untracked], "the repo is read-only")
    if local.is_in_place(repo):
        return reasons
    empty = [*_empty_folders(checkout, untracked, set(ignored)), *_emptied_folders(checkout)]
    return reasons | dict.fromkeys(empty, "the folder is empty")


def _besides_files(checkout: Path) -> dict[str, str]:
    reasons = git_extras(checkout)
    for name in submodule_pins(checkout) if (checkout / ".gitmodules").exists() else ():
        if is_checked_out(checkout, name):
            inner = _besides_files(checkout / name)
            git = Git(checkout / name)
            if git.branch() or git.run("rev-list", "--max-count=1", "--branches", "--not", "HEAD", "--remotes", "--"):
                inner[".git/refs/heads"] = "a submodule's branches"
            reasons |= {f"{name}/{path}": what for path, what in inner.items()}
    return reasons


def _in_own_clone(checkout: Path, repo: SessionRepo) -> dict[str, str]:
    git = Git(checkout)
    reasons = {".git/BISECT_LOG": "a bisect in progress"} if is_bisecting(checkout) else {}
    branches = git.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    if set(branches) - {git.branch(), repo.default_branch}:
        reasons[".git/refs/heads"] = "the other branches of a person's own clone"
    return reasons


def _empty_folders(checkout: Path, untracked: Iterable[str], ignored: Container[str]) -> Iterator[str]:
    """The outermost ones with no file anywhere in them."""
    for name in (path for path in untracked if path.endswith("/") and path not in ignored):
        folder = checkout / name
        if not any(files for _, _, files in os.walk(folder)):
            yield name
        elif not (folder / ".git").exists():
            inner = (f"{name}{path.name}/" for path in folder.iterdir() if path.is_dir() and not path.is_symlink())
            yield from _empty_folders(checkout, inner, ignored)


def _emptied_folders(checkout: Path) -> list[str]:
    """git does not call a folder untracked while the index has files there, though they are gone."""
    git = Git(checkout)
    flagged = (row[2:] for row in git.fields("ls-files", "-z", "-v") if row[0] != "H")
    changed = {*git.fields("diff-files", "-z", "--name-only", "--ignore-submodules"), *flagged}
    places = {place.as_posix() for path in changed for place in (Path(path), *Path(path).parents[:-1])}
    folders = (place for place in places if (checkout / place).is_dir() and not (checkout / place).is_symlink())
    return sorted(f"{place}/" for place in folders if not any(files for _, _, files in os.walk(checkout / place)))
