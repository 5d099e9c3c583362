"""What any Python manifest declares, and the one way that a requirement is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement

from polyharness_graph.ecosystems.python.rules import normalise
from polyharness_graph.formats.text import line_of, part_of
from polyharness_graph.model import Origin, Scope

_NAME_AND_RANGE = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?([^;]*)")
_PLAIN_RANGE = re.compile(r"((>=|<=|==|!=|<|>)\d+(\.\d+)*(,(?!$)|$))*")
_REVISION = re.compile(r"://[^/]*/[^@#]*@([^#\s]+)")
_LONGEST = 4000


@dataclass(frozen=True)
class Need:
    name: str
    range: str | None
    scope: Scope
    line: int | None
    origin: Origin = "registry"
    location: str | None = None
    dialect: str | None = None
    direct: bool = True
    written: str | None = None
    """The range as it stands in the file."""
    revision: str | None = None
    """The same for the revision of a git dependency."""
    has_hashes: bool = False
    has_marker: bool = False

    def from_url(self, url: str) -> "Need":
        if url.startswith(("git+", "git:")):
            # The revision follows the last `@` of the path. An earlier one ends a login.
            address = re.sub(r"(://[^/]*/[^@]*)@.*", r"\1", url.removeprefix("git+").partition("#")[0])
            found = _REVISION.search(url)
            revision = part_of(url, *found.span(1)) if found else None
            return replace(self, origin="git", location=address, revision=revision)
        if url.startswith("file:") or "://" not in url:
            folder = re.sub(r"^file:(//)?(/?\$\{PROJECT_ROOT\}/)?|^\{root:uri\}/", "", url).partition("#")[0]
            return replace(self, origin="path", location=folder)
        return replace(self, origin="url", location=url)


@dataclass
class Declared:
    name: str | None = None
    version: str | None = None
    needs: list[Need] = field(default_factory=list)
    includes: list[tuple[str, Scope | None]] = field(default_factory=list)
    """Requirements files that it draws on, with their scope if it sets one."""
    constraints: list[str] = field(default_factory=list)
    faults: list[tuple[int | None, str]] = field(default_factory=list)
    limits: list[Need] = field(default_factory=list)
    """Its own constraints and overrides."""
    is_compiled: bool = False
    dynamic_line: int | None = None
    """Where it says that the build works out its dependencies, if it does not tell from what."""

    def require(self, requirements: Iterable[object], scope: Scope) -> None:
        for text in requirements:
            if isinstance(text, str) and (need := parse_requirement(text, scope)):
                self.needs.append(need)
            else:
                self.faults.append((line_of(text), f"not a valid requirement: {str(text)[:80]}"))


def parse_requirement(text: str, scope: Scope) -> Need | None:
    """The range stays as it was written. Markers are not evaluated: some machine meets them."""
    found = _NAME_AND_RANGE.match(text)
    if not found or len(text) > _LONGEST:
        return None
    need = Need(normalise(found[1]), re.sub(r"[\s()]", "", found[2]), scope, line_of(text), has_marker=";" in text)
    if found[2].lstrip().startswith("@"):
        start = text.index("@") + 1
        url = part_of(text, start, start + len(re.split(r"\s+;|;\s", text[start:])[0]))
        return replace(need, range=url).from_url(url)
    if "{" in found[2]:  # A template, which the build fills in.
        return replace(need, range=None)
    if not _PLAIN_RANGE.fullmatch(need.range or ""):
        try:
            Requirement(text.strip())
        except InvalidRequirement:
            return None
    start = found.end(2) - len(found[2].lstrip("( \t"))
    return replace(need, written=part_of(text, start, found.start(2) + len(found[2].rstrip(") \t\n"))))
