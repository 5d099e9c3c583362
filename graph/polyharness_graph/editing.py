"""Replacing text at the places that readers gave, and no other byte."""

import codecs
import hashlib
import json
import re
from collections.abc import Mapping

from polyharness_graph.claims import Place
from polyharness_graph.formats.text import decode
from polyharness_graph.tree import Blob, Tree


class MisplacedError(Exception):
    """The text is not spelled out at its place."""

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.place = place


class EditedTree:
    """A tree as it would be after some edits. Nothing is written."""

    def __init__(self, base: Tree, edits: Mapping[Place, str]) -> None:
        self._base = base
        self.changed: dict[str, bytes] = dict(base.changed) if isinstance(base, EditedTree) else {}
        self.blobs = dict(base.blobs)
        for path in dict.fromkeys(place.path for place in edits):
            own = {place: text for place, text in edits.items() if place.path == path}
            content = self.changed[path] = _edited(base.read(path), own)
            self.blobs[path] = Blob(hashlib.sha256(content).hexdigest(), len(content))

    @property
    def submodules(self) -> Mapping[str, str]:
        return self._base.submodules

    def read(self, path: str) -> bytes:
        return self.changed[path] if path in self.changed else self._base.read(path)


def _edited(content: bytes, edits: Mapping[Place, str]) -> bytes:
    """Readers see a text with no byte order mark, plain line ends and no undecodable bytes, so its offsets are not the
    file's. But what is the third `1.2.0` there is the third in the file too."""
    seen, encoding = decode(content), _encoding(content)
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    whole = len(content) - len(content) % len("a".encode(encoding))
    text = content[:whole].decode(encoding, errors)
    spans = []
    for place, new in edits.items():
        as_seen, as_saved = _occurrences(place.text, seen), _occurrences(place.text, text)
        if place.start is None or place.start not in as_seen or len(as_seen) != len(as_saved):
            raise MisplacedError(place)
        spans.append((as_saved[as_seen.index(place.start)], len(place.text), new))
    for start, length, new in sorted(spans, reverse=True):
        text = text[:start] + new + text[start + length :]
    return text.encode(encoding, errors) + content[whole:]


def _occurrences(part: str, text: str) -> list[int]:
    return [found.start() for found in re.finditer(f"(?={re.escape(part)})", text)]


def _encoding(content: bytes) -> str:
    """One that takes a byte order mark for a character, and so writes it back as it was."""
    name = json.detect_encoding(content).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if content.startswith(codecs.BOM_UTF16_LE) else f"{name}-be"
    return name
