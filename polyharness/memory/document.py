"""One piece of past work as search sees it, whatever it came from."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from polyharness.memory.words import path_words
from polyharness.session.events.base import Record, Text

PASSAGE_CHARACTERS = 1200
MOST_PASSAGES = 1000
_MOST_VECTORS = 24


class Section(Record):
    label: Text
    text: Text


class Vectors(Record):
    model: str
    data: str
    """Base64 of one row of signed bytes for each of `Document.meanings()`."""


class Document(Record):
    id: Annotated[str, Field(min_length=1)]
    kind: str
    """session, conversation, pull_request, commit, markdown, record or lesson."""
    title: Text
    text: Text = ""
    sections: list[Section] = Field(default_factory=list)
    repos: list[Text] = Field(default_factory=list)
    paths: list[Text] = Field(default_factory=list)
    people: list[Text] = Field(default_factory=list)
    agents: list[Text] = Field(default_factory=list)
    state: str | None = None
    time: Annotated[float, Field(ge=0, lt=2e11)] | None = None
    """Its last activity, in seconds since 1970."""
    location: Text | None = None
    """A URL or a path at which the original can be read."""
    marks: list[str] = Field(default_factory=list)
    """Exact things that lead to it, as `marks.py` spells them."""
    revision: str | None = None
    """Changes when the original does, so that a repeated import can pass over it."""
    vectors: Vectors | None = None

    @property
    def key(self) -> str:
        """Ids from a file of records are the user's own, and may repeat between repos."""
        return " ".join((self.id, *self.repos)) if self.kind == "record" else self.id

    def passages(self) -> list["Passage"]:
        """The first stands for the whole document, together with its title and paths."""
        opening = [Passage("", piece) for piece in cut(self.text)] or [Passage("", "")]
        rest = (Passage(section.label, piece) for section in self.sections for piece in cut(section.text))
        return [*opening, *rest][:MOST_PASSAGES]

    def meanings(self) -> list[str]:
        """What is embedded: the title alone, since a query is most like a title, and then each passage."""
        first, *others = self.passages()
        whole = "\n".join((self.title, first.text, path_words(self.paths)))
        return [self.title, whole, *(passage.text for passage in others)][:_MOST_VECTORS]

    def cleaned(self, redact: Callable[[str], str] | None = None) -> Self:
        """As it would be read back from a file: redacted, and with nothing that UTF-8 cannot hold."""
        return self.model_validate_json(self.model_dump_json(context=redact))

    def with_vectors(self, vectors: Vectors | None) -> Self:
        return self.model_copy(update={"vectors": vectors})


@dataclass(frozen=True)
class Passage:
    label: str
    text: str


def derived_id(*origin: str) -> str:
    """The same on every machine and in every import."""
    return hashlib.sha256("\0".join(origin).encode(errors="replace")).hexdigest()[:16]


def cut(text: str) -> Iterator[str]:
    """Pieces that the model can read whole, ending at a paragraph, a line or a word where possible."""
    start, text = 0, text.strip()
    while len(text) - start > PASSAGE_CHARACTERS:
        earliest, latest = start + PASSAGE_CHARACTERS // 2, start + PASSAGE_CHARACTERS
        end = next((found for gap in ("\n\n", "\n", " ") if (found := text.rfind(gap, earliest, latest)) > 0), latest)
        yield text[start:end].strip()
        start = end
    if text:
        yield text[start:].strip()
