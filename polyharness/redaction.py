"""Secrets are taken out of text before it is logged, indexed or published."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from polyharness.home import Home

REDACTED = "[redacted]"

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_KEY$", re.IGNORECASE)
_SHORTEST_SECRET = 8


class Redactor:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = sorted({value for value in values if len(value) >= _SHORTEST_SECRET}, key=len, reverse=True)

    @classmethod
    def for_machine(cls, home: Home, checkouts: Iterable[Path] = ()) -> Self:
        """Knows the secrets that this process can see."""
        return cls(value for name, value in os.environ.items() if _SECRET_NAME.search(name))

    def redact(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, REDACTED)
        return text
