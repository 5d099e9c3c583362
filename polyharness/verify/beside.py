"""Finding the tests that reach into a neighbouring checkout, as an end-to-end test does with `../orders-api`."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from polyharness.git import Git, sized_entries

# These name other checkouts for people, for CI or for containers, and no test run here reads them.
_NOT_TESTS = (
    "*.md",
    "*.rst",
    "*.txt",
    "*.lock",
    "*lock.json",
    "*.yml",
    "*.yaml",
    "*.code-workspace",
    ".git*",
    "docs/*",
)
_GOES_UP = r"""(\.\.["']|parents?\b|dirname\b|\.\./["']).{0,80}["']NAME["'/]|\.\.[/\\]+NAME(?![\w.-])"""


def named_beside(checkout: Path, trees: list[str], folders: Mapping[str, str]) -> list[str]:
    """Those of the other repos to whose folder a path in one of `trees` leads."""
    git = Git(checkout).about(*trees)
    names = [word for folder in folders.values() for word in ("-e", folder)]
    search = ("grep", "-h", "-I", "--fixed-strings", *names, *trees, "--", *(f":!{one}" for one in _NOT_TESTS))
    lines = (git.attempt(*search) or "") if folders else ""
    named = [repo for repo, folder in folders.items() if re.search(_GOES_UP.replace("NAME", re.escape(folder)), lines)]
    paths = (PurePosixPath(row.partition("\t")[2]) for tree in trees if named for row in sized_entries(git, tree))
    # `../lib` is nearly always the repo's own, where it has one.
    own = {part for path in paths for part in (*path.parts, path.stem)}
    return [repo for repo in named if folders[repo] not in own]
