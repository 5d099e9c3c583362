"""What a workspace holds that no snapshot carries. It is named, to the author and to whoever resumes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.session.events.handoff import LeftOut, WorkLeftOut
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.text import plural

WORKSPACE = "."
"""Stands for the repo of a file that lies beside the checkouts."""

_MOST_NAMED = 20


def record_left_out(local: LocalSession) -> None:
    if (workspace := local.workspace) is None:
        return
    session = local.state()
    found = list(_beside_checkouts(workspace, session))[:_MOST_NAMED]
    for name, checkout in local.checkouts(session).items():
        with suppress(PolyError):  # The checkpoint names a checkout that cannot be read.
            found += list(_in_checkout(local, session.repos[name], checkout))[:_MOST_NAMED]
    news = WorkLeftOut(paths=found)
    if news.model_dump(context=local.redactor.redact)["paths"] != [
        one.model_dump() for one in left_out_by_writer(session).get(local.writer, [])
    ]:
        local.record(news)


def left_out_by_writer(session: Session) -> dict[str, list[LeftOut]]:
    return {event.writer: event.paths for event in session.every(WorkLeftOut)}


def _beside_checkouts(workspace: Path, session: Session) -> Iterator[LeftOut]:
    folders = {repo.folder for repo in session.repos.values()}
    for name in sorted(path.name for path in workspace.iterdir()):
        if name not in folders and not name.startswith("."):
            yield LeftOut(repo=WORKSPACE, path=name, reason="it is in no repo; `poly file add` keeps such a file")


def _in_checkout(local: LocalSession, repo: SessionRepo, checkout: Path) -> Iterator[LeftOut]:
    git = Git(checkout)
    untracked = git.fields("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    if repo.read_only:
        changed = git.fields("diff", "-z", "--name-only", "--no-renames", repo.base_sha, "--")
        reasons = dict.fromkeys([*changed, *untracked], "the repo is read-only")
    else:
        reasons = {path: "the folder is empty" for path in untracked if _is_empty_folder(checkout / path)}
    # The stashes of a person's own clone are mostly older than the session.
    if not local.is_in_place(repo) and (stashes := git.run("stash", "list").splitlines()):
        reasons = {".git/refs/stash": plural(len(stashes), "stash", "stashes")} | reasons
    return (LeftOut(repo=repo.name, path=path, reason=reason) for path, reason in reasons.items())


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(files for _, _, files in os.walk(path))
