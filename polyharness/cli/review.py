"""`poly review`."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import emit, say, table
from polyharness.home import Home
from polyharness.operations.review import ChangedFile, changed_files, mark_reviewed
from polyharness.session.lookup import find_session
from polyharness.text import plural

commands = typer.Typer()


@commands.command()
def review(
    mark: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Mark a file, or a folder's files, as checked by you.")
    ] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """List the files that a session changed, and who has checked each."""
    local = find_session(Home.from_environment(), session)
    files = mark_reviewed(local, mark) if mark else changed_files(local, local.state())
    emit({"files": files}, as_json, lambda _: _show(files))


def _show(files: list[ChangedFile]) -> None:
    if files:
        rows = ([file.repo, file.path, (file.reviewed_by or "").partition(" <")[0]] for file in files)
        table(["repo", "file", "checked by"], rows)
    waiting = sum(file.reviewed_by is None for file in files)
    say(f"Nobody has checked {waiting:,} of {plural(len(files), 'changed file')}." if files else "Nothing has changed.")
