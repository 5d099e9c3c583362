"""Telling which repos got the same change."""

import hashlib
import re
from pathlib import Path

from polyharness.base.patch import patch_lines
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.git import Git
from polyharness.session.events.rollout import Diff

_LINES = ("--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix", "--binary")
_LOCKFILES = "|".join(re.escape(name) for ecosystem in ECOSYSTEMS.values() for name in ecosystem.lockfiles)
_LOCKFILE = re.compile(rf"(\.lockb?|[-.]lock\.(json|yaml)|(^|/)({_LOCKFILES}))$")
_FILES_NAMED = 20


def diff_between(checkout: Path, base: str, tree: str) -> Diff | None:
    """Where a line stands and what surrounds it are left out, and so is what a tool wrote into a lockfile."""
    patch = Git(checkout).run("-c", "core.quotePath=false", "diff-tree", "-r", "-p", *_LINES, base, tree, "--")
    digest, files, is_locked = hashlib.sha256(), [], False
    for line in patch_lines(patch.encode(errors="surrogateescape").split(b"\n")):
        if line.kind == "file":
            twice = line.raw.removeprefix(b"diff --git ")
            path = twice[: len(twice) // 2].strip(b'"')
            files.append(path.decode(errors="surrogateescape"))
            is_locked = bool(_LOCKFILE.search(files[-1]))
            digest.update(path + b"\n")
        elif line.raw and not (is_locked or line.kind == "hunk" or line.raw.startswith(b"index ")):
            digest.update(line.raw + b"\n")
    return Diff(digest=digest.hexdigest()[:16], files=files[:_FILES_NAMED]) if files else None
