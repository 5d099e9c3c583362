"""Fingerprints of changed lines. A squash or a rebase gives a change a new SHA, but leaves its hunks as they were."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from polyharness.git import Git
from polyharness.workspace.limits import LARGEST_FILE

# Both sides of a comparison must cut the same hunks, whatever each person's git config says.
_PATCH = (
    *("--patch", "--unified=0", "--inter-hunk-context=0", "--diff-algorithm=myers", "--indent-heuristic"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix", "--ignore-submodules"),
    "--full-index",
)
_HEADER = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_FEWEST_CHARACTERS = 16  # Many unrelated changes add a lone brace or import.
_MOST_HUNKS = 2000
_SAMPLES = 4
FEWEST_SAMPLES = 2


@dataclass(frozen=True)
class Hunk:
    path: str
    lines: range
    """In the file after the change."""
    fingerprint: str
    samples: tuple[str, ...]
    """The lowest hashes of its added lines. Most of them outlast an edit to a few lines, as in MinHash."""
    blob: str = ""
    """The file after the change."""


def hunks_between(git: Git, base: str, tree: str, paths: Iterable[str] = ()) -> list[Hunk]:
    return _read(git, "diff", *_PATCH, base, tree, "--", *paths)


def hunks_of(git: Git, commits: Iterable[str]) -> list[Hunk]:
    """What each commit changed from its first parent."""
    if not (commits := list(commits)):
        return []
    shown = ("--format=", "--no-show-signature", "--diff-merges=first-parent", "--root")
    return _read(git, "show", *shown, *_PATCH, *commits, "--")


def _read(git: Git, *arguments: str) -> list[Hunk]:
    with git.process(
        "-c", "core.quotePath=false", "-c", f"core.bigFileThreshold={LARGEST_FILE}", *arguments
    ) as process:
        return list(islice(_parse(process.stdout or ()), _MOST_HUNKS))


def _parse(patch: Iterable[bytes]) -> Iterator[Hunk]:
    path, lines, digest, size = b"", None, hashlib.sha256(), 0
    samples: list[str] = []
    blob = ""
    for line in _with_end(patch):
        if lines is not None and line.startswith((b"+", b"-")):
            content = b"".join(line.split())
            digest.update(content)
            size += len(content) - 1
            if line.startswith(b"+") and len(content) > _FEWEST_CHARACTERS:
                samples = sorted({*samples, hashlib.sha256(b"%s\0\0%s" % (path, content)).hexdigest()[:12]})[:_SAMPLES]
        elif line.startswith((b"@@", b"diff ")):
            if lines is not None and size >= _FEWEST_CHARACTERS:
                telling = tuple(samples) if len(samples) >= FEWEST_SAMPLES else ()
                yield Hunk(os.fsdecode(path), lines, digest.hexdigest()[:12], telling, blob)
            header = _HEADER.match(line)
            lines = range(int(header[1]), int(header[1]) + int(header[2] or 1)) if header else None
            digest, size, samples = hashlib.sha256(path + b"\0"), 0, []
        elif line.startswith(b"index "):
            blob = line.split()[1].rpartition(b".")[2].decode()
        elif line.startswith((b"--- ", b"+++ ")) and line[4:] != b"/dev/null\n":
            path = line[4:].rstrip(b"\t\n")


def _with_end(patch: Iterable[bytes]) -> Iterator[bytes]:
    yield from patch
    yield b"diff "
