"""The exact text that decides which version of a package a project gets. It is read for a bump, and never stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

from polyharness_graph.formats.text import Located, line_of
from polyharness_graph.model import Consumes, Fact

ClaimKind = Literal["asks", "limits", "forbids", "generated"]
Variant = Literal["condition", "alias"]


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    line: int | None
    start: int | None
    """In the file's decoded text. If `text` does not stand there, it is written with escapes or in pieces."""
    text: str

    @classmethod
    def of(cls, path: str, text: str | None) -> Self | None:
        if not text:
            return None
        return cls(path, line_of(text), text.start if isinstance(text, Located) else None, str(text))


@dataclass(frozen=True, slots=True)
class Claim:
    row: Consumes
    place: Place | None
    """Of the range, or of the one variable in it. For a git dependency, of its revision. None if the repo has none."""
    kind: ClaimKind = "asks"
    """One that `limits` is an override, a constraint or the like, and holds for its row's manifest. One that `forbids`
    names a version that must not be used. One that is `generated` stands in a file that only its tool may write."""
    only_for: str | None = None
    """The range of versions to which a limit applies, if not to all."""
    obstacle: str | None = None
    """Why its text cannot be edited."""
    variant: Variant | None = None
    """What lets it stand beside another version of the package: it is only for some builds, or has another name."""

    @property
    def where(self) -> str:
        place, row = self.place, self.row
        path, line = (place.path, place.line) if place and place.line else (row.manifest, row.line)
        return f"{path}:{line}" if line else path

    def limit(self, range: str | None, place: Place | None, only_for: str | None = None) -> "Claim":
        """Another text that bears on the same dependency."""
        return Claim(replace(self.row, range=range, origin="registry", location=None), place, "limits", only_for)


def as_facts(found: Iterable[Claim | Fact]) -> Iterator[Fact]:
    """What the graph keeps of a reading: the dependencies themselves, without places or limits."""
    for one in found:
        if not isinstance(one, Claim):
            yield one
        elif one.kind in ("asks", "generated"):
            yield one.row
