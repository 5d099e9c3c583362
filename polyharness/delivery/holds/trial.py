"""Another repo's patch, for as long as it is only being tried in a checkout."""

from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.git import Git, GitError
from polyharness.workspace.private import private_folder

# A fix rarely stands among the same lines in two repos. One line on each side places it, and the tests judge it.
_APPLY = ("apply", "--whitespace=nowarn", "-C1")


class Trial:
    """It is noted on disk first, so that the next run undoes what a killed one left."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._note = private_folder(checkout) / "trial.patch"

    @property
    def is_under_way(self) -> bool:
        return self._note.exists()

    def begin(self, patch: str) -> bool:
        if not try_patch(self._checkout, patch, "--check"):
            return False
        write_atomically(self._note, patch)
        return try_patch(self._checkout, patch)

    def end(self, *, keep: bool) -> None:
        if not keep and self.is_under_way:
            try_patch(self._checkout, self._note.read_bytes().decode(), "--reverse")
        self._note.unlink(missing_ok=True)


def try_patch(checkout: Path, text: str, *options: str) -> bool:
    try:
        Git(checkout).run(*_APPLY, *options, "-", stdin=text.encode())
    except GitError:
        return False
    return True
