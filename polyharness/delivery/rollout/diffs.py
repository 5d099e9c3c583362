"""Telling which repos got the same change."""

import hashlib
import re
from pathlib import Path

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
    digest, files = hashlib.sha256(), []
    for part in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        twice, *lines = part.split("\n")
        files.append(path := twice[: len(twice) // 2].strip('"'))
        kept = [] if _LOCKFILE.search(path) else [line for line in lines if not line.startswith(("@@", "index "))]
        digest.update("\n".join([path, *filter(None, kept), ""]).encode(errors="surrogateescape"))
    return Diff(digest=digest.hexdigest()[:16], files=files[:_FILES_NAMED]) if files else None
