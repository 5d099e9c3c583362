"""poly's own folder inside a checkout's git directory, and what it notes there about its own doings."""

from collections.abc import Iterable
from pathlib import Path

from polyharness.git import Git
from polyharness.workspace.objects import as_lines
from polyharness.workspace.operation import git_folder


def private_folder(checkout: Path) -> Path:
    return git_folder(checkout) / "poly"


def note_down(checkout: Path, name: str, lines: Iterable[str]) -> None:
    """Add to a list. A line that a crash loses only makes poly keep more than it needs to."""
    if content := as_lines(lines):
        (folder := private_folder(checkout)).mkdir(exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(content)


def noted(checkout: Path, name: str) -> list[str]:
    file = private_folder(checkout) / name
    return file.read_bytes().decode(errors="surrogateescape").split("\n")[:-1] if file.exists() else []


def note_remote_tags(checkout: Path, source: Git | None = None) -> None:
    """git does not record which tags came from a remote. These are those of `source`, or of a fresh clone."""
    tags = {f"{ref} {id}" for ref, id in (source or Git(checkout)).refs("refs/tags").items()}
    note_down(checkout, "remote-tags", sorted(tags - {*noted(checkout, "remote-tags")}))
