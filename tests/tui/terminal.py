"""A program on a real pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self.output = process, descriptor, b""

    def send(self, keys):
        os.write(self._descriptor, keys.encode())

    def read(self, seconds):
        """Add to `output` whatever arrives first."""
        if select.select([self._descriptor], [], [], seconds)[0]:
            with suppress(OSError):
                self.output += os.read(self._descriptor, 1 << 16)

    def wait_for(self, text, seconds=90):
        deadline = time.monotonic() + seconds
        while text.encode() not in self.output:
            assert time.monotonic() < deadline, f"{text!r} never came: {self.output[-2000:]!r}"
            self.read(0.1)


@contextmanager
def on_terminal(command, machine, size=(120, 36), cwd=None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = machine.env | {"TERM": "xterm-256color"}
    process = subprocess.Popen(command, env=env, cwd=cwd or machine.root, start_new_session=True, **streams)
    os.close(theirs)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
