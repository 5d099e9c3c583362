"""Finding the tests that reach into a neighbouring checkout, as an end-to-end test does with `../orders-api`."""

import re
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
_STEP_UP = re.compile(r"""\.\./?["']|parents?\b|dirname\b""")
_QUOTED = re.compile(r"""(?=["']([\w.-]{1,100})["'/])""")
_ABOVE = re.compile(r"(?=\.\.[/\\]+([\w.-]+))")
_NEARBY = 80


def folders_beside(checkout: Path, trees: list[str]) -> list[str]:
    """The names of the folders outside the checkout to which a path in one of `trees` may lead."""
    git = Git(checkout).about(*trees)
    signs = [word for sign in ("../", "..\\", '.."', "..'", "parent", "dirname") for word in ("-e", sign)]
    search = ("grep", "-h", "-I", "--fixed-strings", *signs, *trees, "--", *(f":!{one}" for one in _NOT_TESTS))
    lines = git.attempt(*search) or ""
    named = set(_ABOVE.findall(lines))
    for step in _STEP_UP.finditer(lines):
        rest = lines[step.end() : step.end() + 2 * _NEARBY + 30].partition("\n")[0]
        named.update(found[1] for found in _QUOTED.finditer(rest) if found.start() <= _NEARBY)
    paths = (PurePosixPath(row.partition("\t")[2]) for tree in trees if named for row in sized_entries(git, tree))
    # `../lib` is nearly always the repo's own, where it has one.
    return sorted(named - {part for path in paths for part in (*path.parts, path.stem)})
