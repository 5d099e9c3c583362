"""The scanner, the rules and the known values, as one."""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.redaction.files import is_key_file, readable_text
from polyharness.redaction.known_values import distinctive, env_file_values, machine_values
from polyharness.redaction.scanner import ScannerError, scanner_spans
from polyharness.redaction.spans import Span, blank_out, through_colours
from polyharness.redaction.stream import RedactingStream

# The scanner takes half a second to load. Prose without a word like these holds nothing that it could find.
_KEY_LIKE = re.compile(r"(?<![!-~])(?:[!-~]{20,}|(?=[!-~]{0,19}\d)[!-~]{12,})")
_SHA_OR_UUID = re.compile(r"\W*[0-9a-f-]+\W*")
_REREAD_SECONDS = 1


@dataclass(frozen=True)
class Secret:
    rule: str
    line: int
    value: str = field(repr=False)


class Redactor:
    def __init__(self, values: Iterable[str] = (), checkouts: Callable[[], Iterable[Path]] = tuple) -> None:
        self._values = set(values)
        self._checkouts = checkouts
        self._read_at = float("-inf")
        self._reading = threading.Lock()

    @classmethod
    def for_machine(cls, home: Home, checkouts: Iterable[Path] | Callable[[], Iterable[Path]] = ()) -> Self:
        """Also knows the secrets in this process's environment, in config, and in the checkouts' .env files."""
        return cls(machine_values(load_config(home)), checkouts if callable(checkouts) else list(checkouts).copy)

    @classmethod
    def of_values(cls, secrets: Iterable[str]) -> Self:
        """Also knows `secrets` wherever they stand, but for those that could as well be ordinary words."""
        return cls(distinctive(secrets))

    def learn(self, home: Home) -> None:
        """Also know the secrets that the environment and config hold now."""
        self._values = self._values | machine_values(load_config(home))

    def redact(self, text: str) -> str:
        return blank_out(text, self._spans(text))

    def redact_known(self, text: str) -> str:
        """The known values alone. It is quick, for text that was redacted before they were known."""
        return blank_out(text, through_colours(text, self._value_spans))

    def stream(self) -> RedactingStream:
        """For text that arrives in pieces, which can cut a secret in two."""
        return RedactingStream(self._spans, self._known_values)

    def secrets_in(self, text: str) -> list[Secret]:
        """For a file or a patch that is about to leave the machine. Raises ScannerError rather than guess."""
        secrets, line, position = [], 1, 0
        for span in self._spans(text, scanner_spans):
            line += text.count("\n", position, span.start)
            position = span.start
            secrets.append(Secret(span.rule, line, text[span.start : span.end]))
        return secrets

    def secrets_in_file(self, content: bytes) -> list[Secret]:
        return [*self.secrets_in(readable_text(content)), *self.secrets_packed_in(content)]

    def secrets_packed_in(self, content: bytes) -> list[Secret]:
        """In the files of an archive. An archive inside it is not opened."""
        from polyharness.redaction.archives import files_in

        secrets = []
        for name, packed in files_in(content):
            if is_key_file(name, packed):
                secrets.append(Secret("key file in the archive", 1, hashlib.sha256(packed).hexdigest()))
            found = self.secrets_in(readable_text(packed))
            secrets += [Secret(f"{secret.rule} in the archive", 1, secret.value) for secret in found]
        return secrets

    def check_scanner(self) -> None:
        """Raises ScannerError unless the scanner runs."""
        scanner_spans("")

    def _spans(self, text: str, scan: Callable[[str], list[Span]] | None = None) -> list[Span]:
        if not text:
            return []
        from polyharness.redaction.finders import FINDERS

        finders = (self._value_spans, *FINDERS, scan or _scanned_or_suspected)
        return through_colours(text, lambda plain: (span for find in finders for span in find(plain)))

    def _value_spans(self, text: str) -> Iterator[Span]:
        for value in self._known_values():
            start = text.find(value)
            while start >= 0:
                yield Span(start, start + len(value), "value of a secret variable")
                start = text.find(value, start + len(value))

    def _known_values(self) -> set[str]:
        # An agent can write a .env file at any time. A value stays known after its file is gone.
        with self._reading:
            if time.monotonic() - self._read_at > _REREAD_SECONDS:
                self._values = self._values | env_file_values(self._checkouts())
                self._read_at = time.monotonic()
        return self._values


def _scanned_or_suspected(text: str) -> list[Span]:
    """Without a working scanner the work goes on, and whatever could be a key is taken for one."""
    if not _KEY_LIKE.search(text):
        return []
    try:
        return scanner_spans(text)
    except ScannerError:
        words = _KEY_LIKE.finditer(text)
        return [Span(*word.span(), "unscanned") for word in words if not _SHA_OR_UUID.fullmatch(word[0])]
