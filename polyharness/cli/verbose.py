"""The log that `-v` prints."""

import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from polyharness._version import __version__
from polyharness.base import activity
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import shorten, without_credentials
from polyharness.cli.output import say
from polyharness.config import Config, load_config
from polyharness.redaction import Redactor
from polyharness.redaction.known_values import machine_values

_WIDTH = 600


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    home, lock = Home.from_environment(), threading.Lock()
    redactor = _redactor(home)
    redactor.redact(os.urandom(16).hex())  # Loads the scanner now, so that no action's time includes that.
    started = time.monotonic()

    def write(line: str) -> None:
        at = time.monotonic() - started
        # Cut only afterwards: half a token would not be recognised.
        safe = shorten(redactor.redact(without_credentials(line)), _WIDTH)
        with lock:
            say((f"[{at:7.3f}] {safe}", "dim"), stderr=True)

    with activity.logged_to(write):
        activity.log(f"poly {__version__}, Python {platform.python_version()}, config {home.config_file}")
        yield


def _redactor(home: Home) -> Redactor:
    try:
        config = load_config(home)
    except PolyError:  # That is for the command to report.
        config = Config()
    return Redactor(machine_values(config), list(home.workspaces.glob("*/*")).copy)
