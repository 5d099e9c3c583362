"""Secrets are taken out of text before it is logged, indexed or published. This is best effort."""

from polyharness.redaction.redactor import Redactor, Secret
from polyharness.redaction.scanner import ScannerError
from polyharness.redaction.spans import REDACTED
from polyharness.redaction.stream import RedactingStream

__all__ = ["REDACTED", "RedactingStream", "Redactor", "ScannerError", "Secret"]
