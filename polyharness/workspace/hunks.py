"""Fingerprints of changed lines. A squash or a rebase gives a change a new SHA, but leaves its hunks as they were."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from polyharness.base.patch import patch_lines
from polyharness.git import Git
from polyharness.workspace.limits import LARGEST_FILE

# Both sides of a comparison must cut the same hunks, whatever each person's git config says.
_PATCH = (
    *("--patch", "--unified=0", "--inter-hunk-context=0", "--diff-algorithm=myers", "--indent-heuristic"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix", "--ignore-submodules"),
    "--full-index",
)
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
    path, lines, digest, size = b"", range(0), hashlib.sha256(), 0
    samples: list[str] = []
    blob = ""
    for line in patch_lines(chain(patch, [b"diff --git "])):  # One more file, to end the last hunk.
        if line.kind in ("+", "-"):
            content = b"".join(line.raw.split())
            digest.update(content)
            size += len(content) - 1
            if line.kind == "+" and len(content) > _FEWEST_CHARACTERS:
                samples = sorted({*samples, hashlib.sha256(b"%s\0\0%s" % (path, content)).hexdigest()[:12]})[:_SAMPLES]
        elif line.kind in ("file", "hunk"):
            if size >= _FEWEST_CHARACTERS:
                telling = tuple(samples) if len(samples) >= FEWEST_SAMPLES else ()
                yield Hunk(os.fsdecode(path), lines, digest.hexdigest()[:12], telling, blob)
            path, lines = line.path, range(line.new, line.new + line.length)
            digest, size, samples = hashlib.sha256(path + b"\0"), 0, []
        elif line.raw.startswith(b"index "):
            blob = line.raw.split()[1].rpartition(b".")[2].decode()
