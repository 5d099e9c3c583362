"""Stopping `poly` dead at a step. A step is an event's kind and its repo, as in "merged ui".

The stop comes after an intent is logged and before an outcome is, so it falls on both sides of every effect.
As a program, this is `poly` with a SIGKILL at one step: python killed.py STEP ARGUMENT...
"""

import os
import signal
import sys

from polyharness.cli.main import run
from polyharness.session.local import LocalSession

RECORD = LocalSession.record


def recording_until(is_fatal, die):
    """Something to put in the place of `LocalSession.record`."""

    def record(self, *events, **options):
        kind = events[0].kind
        if not is_fatal(f"{kind} {getattr(events[0], 'repo', '').rpartition('/')[2]}".strip()):
            return RECORD(self, *events, **options)
        if kind.endswith("_started"):
            RECORD(self, *events, **options)
        return die()

    return record


if __name__ == "__main__":
    LocalSession.record = recording_until(sys.argv[1].__eq__, lambda: os.kill(os.getpid(), signal.SIGKILL))
    sys.exit(run(sys.argv[2:]))
