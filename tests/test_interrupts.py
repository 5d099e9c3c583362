"""Ctrl-C and SIGTERM."""

import subprocess
import sys

INTERRUPTED_IN_A_FINALIZER = """
import signal, time
from polyharness.base.interrupts import stop_when_asked

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

stop_when_asked()
try:
    Garbage()
    time.sleep(20)
except KeyboardInterrupt:
    print("stopped")
"""


def test_an_interrupt_that_arrives_inside_a_finalizer_still_stops_the_work():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_IN_A_FINALIZER], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("stopped\n", "")
