"""CODEOWNERS, as GitHub and GitLab read it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polyharness_graph.files import Files

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS", ".gitea/CODEOWNERS")
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(?:\s+(.*))?")

Rule = tuple[str, str, list[str]]
"""A section, a pattern and its owners."""


def read_owners(files: "Files") -> list[Rule]:
    path = next(filter(None, map(files.find, _PLACES)), None)
    return (path and files.parse(path, parse_owners, quiet=True)) or []


def parse_owners(text: str) -> list[Rule]:
    rules: list[Rule] = []
    section = ""
    defaults: list[str] = []
    for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.split("\n")):
        if heading := _SECTION.fullmatch(line):
            section, defaults = heading[1].lower(), (heading[2] or "").split()
        elif line:
            pattern, *owners = re.split(r"(?<!\\)\s+", line)
            # Gitea's patterns are regular expressions, in which `.*` is what `*` is elsewhere.
            rules.append((section, "*" if pattern == ".*" else pattern.replace("\\", ""), owners or defaults))
    return rules


def owners_of(rules: Sequence[Rule], path: str) -> list[str]:
    """In each section, the last rule that matches."""
    by_section = {section: owners for section, pattern, owners in rules if _matches(pattern, path.split("/"))}
    return list(dict.fromkeys(owner for owners in by_section.values() for owner in owners))


def _matches(pattern: str, path: list[str]) -> bool:
    parts = pattern.strip("/").split("/")
    if len(parts) == 1 and not pattern.startswith("/"):
        parts.insert(0, "**")
    depths = {0}
    for part in parts:
        if part == "**":
            depths = set(range(min(depths, default=len(path) + 1), len(path) + 1))
        else:
            depths = {depth + 1 for depth in depths if depth < len(path) and fnmatchcase(path[depth], part)}
    # A folder owns all that is below it, but `docs/*` stops at the folder's own files.
    return len(path) in depths if pattern.endswith("/*") else bool(depths)
