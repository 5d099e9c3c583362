"""Keeping a rollout's checkouts within a size."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from polyharness.base.files import remove_tree
from polyharness.ecosystems.registry import environment_patterns
from polyharness.git import Git
from polyharness.linking.setup_state import SetupState, read_state, write_state
from polyharness.workspace.keeping.made import is_made


class Allowance:
    """Threads share it. After one refusal it is full, or small repos would overtake a large one for ever."""

    def __init__(self, limit: int, used: int) -> None:
        self.limit, self.used = limit, used
        self.refused: int | None = None
        self._lock = threading.Lock()

    def take(self, size: int) -> bool:
        with self._lock:
            if self.refused is None and self.used + size > self.limit:
                self.refused = size
            if self.refused is None:
                self.used += size
            return self.refused is None


def size_of(folder: Path | str) -> int:
    """Bytes on disk. Links are not followed."""
    size = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            size += entry.stat(follow_symlinks=False).st_blocks * 512
            size += size_of(entry.path) if entry.is_dir(follow_symlinks=False) else 0
    return size


def uninstall(checkout: Path) -> None:
    """Delete the dependencies that set-up installed. They are most of a checkout, and `poly setup` brings them back."""
    if not read_state(checkout).installed:
        return
    write_state(checkout, SetupState())
    git, listing = Git(checkout), ("ls-files", "-z", "--others", "--ignored", "--directory")
    environments = git.fields(*listing, *(f"--exclude={pattern}" for pattern in environment_patterns()))
    for name in set(environments) & set(git.fields(*listing, "--exclude-standard")):
        if f"{Path(name).name}/" in environment_patterns() and is_made(checkout / name, checkout):
            remove_tree(checkout / name)
