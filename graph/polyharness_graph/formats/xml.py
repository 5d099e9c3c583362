"""XML, without entities of its own and without fetching anything."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.entities import html5
from typing import TYPE_CHECKING
from xml.sax import ContentHandler, InputSource, SAXParseException

from polyharness_graph.formats.text import MAX_DEPTH, TOO_DEEP, Located, UnreadableError, part_of

if TYPE_CHECKING:  # It loads urllib and ssl, for which a repo with no XML should not wait.
    from xml.sax.xmlreader import AttributesImpl

    from defusedxml.expatreader import DefusedExpatParser

_ATTRIBUTE = re.compile(r"""\s([\w:.-]++)\s*+=\s*+(["'])(.*?)\2""", re.DOTALL)
_NAMED_CHARACTER = re.compile(r"&(?!(?:lt|gt|amp|quot|apos);)(\w+;)")
_OPENING_TAG = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<([^!/](?:[^>"']++|"[^"]*+"|'[^']*+'|(?!))*+)>""", re.S
)


@dataclass(slots=True)
class Element:
    tag: str
    line: int
    start: int | None = None
    """Of its content."""
    text: str = ""
    children: list["Element"] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)

    def all(self, *tags: str) -> list["Element"]:
        found = [self]
        for tag in tags:
            found = [child for element in found for child in element.children if child.tag == tag]
        return found

    def value(self, *tags: str) -> str | None:
        return next((element.text.strip() for element in self.all(*tags)), None) or None

    def located(self, *tags: str) -> str | None:
        """The same value, with its place."""
        return next((part_of(Located.at(one.text, one.line, one.start), 0) for one in self.all(*tags)), None) or None


def load_xml(text: str) -> Element:
    from defusedxml import DefusedXmlException
    from defusedxml.expatreader import DefusedExpatParser

    tags = (found for found in _OPENING_TAG.finditer(text) if found[1])
    # Maven accepts HTML's names for characters, and people's names in real POMs use them.
    text = _NAMED_CHARACTER.sub(lambda found: f"&#{ord(html5[found[1]][0])};" if found[1] in html5 else found[0], text)
    stripped = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(stripped))
    parser = DefusedExpatParser()
    builder = _Builder(parser, skipped, tags)
    parser.setContentHandler(builder)
    source = InputSource()
    source.setCharacterStream(io.StringIO(stripped))
    try:
        parser.parse(source)
    except SAXParseException as error:
        raise UnreadableError(f"not valid XML: {error.getMessage()}", builder.line()) from None
    except DefusedXmlException:
        raise UnreadableError("declares XML entities, which are not read", builder.line()) from None
    return builder.open[0].children[0]


class _Builder(ContentHandler):
    def __init__(self, parser: "DefusedExpatParser", skipped_lines: int, tags: Iterator[re.Match[str]]) -> None:
        super().__init__()
        self.open = [Element("", 0)]
        self._parser = parser
        self._tags = tags
        self._skipped_lines = skipped_lines
        self._text: list[str] = []

    def line(self) -> int:
        return (self._parser.getLineNumber() or 1) + self._skipped_lines

    def startElement(self, name: str, attrs: "AttributesImpl") -> None:
        if len(self.open) > MAX_DEPTH:
            raise UnreadableError(TOO_DEEP, self.line())
        tag = next(self._tags, None)
        element = Element(name, self.line(), tag.end() if tag else None)
        for found in _ATTRIBUTE.finditer(tag.string, *tag.span()) if tag and attrs else ():
            line = element.line + found.string.count("\n", found.pos, found.start(3))
            element.attributes[found[1]] = Located.at(attrs.get(found[1], found[3]), line, found.start(3))
        self.open[-1].children.append(element)
        self.open.append(element)
        self._text.clear()

    def endElement(self, name: str) -> None:
        self.open.pop().text = "".join(self._text)
        self._text.clear()

    def characters(self, content: str) -> None:
        self._text.append(content)
