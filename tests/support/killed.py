"""Stopping `poly` dead at a step. A step is an event's kind and its repo, as in "merged ui".

The stop comes after an intent is logged and before an outcome is, so it falls on both sides of every effect.
As a program, this is `poly` with a SIGKILL at one step: python killed.py STEP ARGUMENT...
With @FILE for STEP, it is the first step that the file does not list, which is then added to it.
"""

import os
import signal
import sys
from pathlib import Path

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


def is_new(step, file):
    met = file.read_text().splitlines()
    file.write_text("\n".join(dict.fromkeys([*met, step])))
    return step not in met


if __name__ == "__main__":
    wanted = sys.argv[1]
    is_fatal = (lambda step: is_new(step, Path(wanted[1:]))) if wanted.startswith("@") else wanted.__eq__
    LocalSession.record = recording_until(is_fatal, lambda: os.kill(os.getpid(), signal.SIGKILL))
    sys.exit(run(sys.argv[2:]))
