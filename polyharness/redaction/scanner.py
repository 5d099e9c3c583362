"""Kingfisher's rules, run in process. Its validators would send a secret over the network, and are never used."""

import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from polyharness.base.errors import PolyError
from polyharness.redaction.spans import Span
from polyharness.redaction.values import is_stand_in

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# Several of its rules miss a key that touches punctuation, so it also scans a copy with that blanked out.
_PUNCTUATION = re.compile(rb"\\[nrt]|[,)&\]}>;]|\.(?!\w)")
_CHECKSUM_SO_FAR = re.compile(r"(?:h1:|sha(?:1|256|384|512)[-:=])[A-Za-z0-9+/]*\Z")
_SAMPLE = re.compile(r"EXAMPLE|[xX]{8}")
_loading = threading.Lock()


class ScannerError(PolyError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(
            f"The secret scanner failed ({cause}), so nothing can leave this machine.",
            hint="Reinstall poly, which brings kingfisher-secret-scanner with it, and try again.",
        )


def scanner_spans(text: str) -> list[Span]:
    data = text.encode(errors="replace").replace(b"\0", b" ")  # With NULs it might be taken for UTF-16.
    blanked = _PUNCTUATION.sub(lambda found: b" " * len(found[0]), data)
    try:
        with _loading:
            scanner = _scanner()
        findings = [finding for variant in {data, blanked} for finding in scanner.scan(variant)]
    except Exception as error:
        raise ScannerError(error) from error
    # Some findings are mere parts of a credential, such as a host name, which it hides. AWS secrets are hidden too.
    places = {
        (finding.location["start_offset"], finding.location["end_offset"], finding.rule_id.rpartition(".")[2])
        for finding in findings
        if finding.visible or "secret" in finding.rule_id.rpartition(".")[2]
    }
    return [span for span in _in_characters(data, places) if not _is_harmless(text, span)]


def _is_harmless(text: str, span: Span) -> bool:
    if _CHECKSUM_SO_FAR.search(text[max(0, span.start - 100) : span.start]):
        return True
    # Its rules for URLs and commands take any password, and its other rules any sample from a vendor's manual.
    value = text[span.start : span.end]
    if span.rule.startswith(("generic-", "curl-")) or "://" in value:
        password = value[:200].rsplit("@", 1)[0].rpartition(":")[2]
        return is_stand_in(password) or text.endswith(f"/{password}:", 0, span.start)
    return bool(_SAMPLE.search(value)) and "PRIVATE KEY" not in value


def _in_characters(data: bytes, places: set[tuple[int, int, str]]) -> Iterator[Span]:
    position = characters = 0
    for start, end, rule in sorted(places):
        characters += len(data[position:start].decode(errors="ignore"))
        position = start
        yield Span(characters, characters + len(data[start:end].decode(errors="ignore")), rule)


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(confidence="low"))
