"""A command that runs beside others until it is stopped, such as a server."""

import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from polyharness.base import reaper
from polyharness.base.activity import timed
from polyharness.base.files import appending
from polyharness.runner.logs import CommandOutput
from polyharness.runner.running import Runner, await_in_thread, end

_COPYING_SECONDS = 0.1


@dataclass(frozen=True)
class Background:
    _process: subprocess.Popen[bytes]
    _copier: threading.Thread

    @property
    def pid(self) -> int:
        """Of a process that has all of the command's among its descendants."""
        return self._process.pid

    @property
    def status(self) -> int | None:
        """None while it runs, or a daemon that it left does."""
        return self._process.returncode

    def stop(self) -> None:
        """It is asked first, and given some seconds. Afterwards its log is whole."""
        if self._process.stdin and not self._process.stdin.closed:
            self._process.stdin.close()
            self._process.wait()
            end(self._process)
        self._copier.join()


@contextmanager
def in_background(runner: Runner, command: str) -> Iterator[Background]:
    runner.note(f"$ {command}")
    words = ["/bin/sh", "-c", command]
    with (
        tempfile.TemporaryFile("a+b") as raw,
        appending(runner.log) as log,
        timed("in", runner.folder, "start", *words),
    ):
        process = runner.start(words, raw, raw, reaped_as=reaper.SERVICE)
        await_in_thread(process)
        recording = CommandOutput(raw, log, runner.redactor.stream())
        copier = threading.Thread(target=_copy, args=(process, recording), daemon=True)
        copier.start()
        try:
            yield (background := Background(process, copier))
        finally:
            background.stop()


def _copy(process: subprocess.Popen[bytes], recording: CommandOutput) -> None:
    while process.returncode is None:
        if not recording.copy():
            time.sleep(_COPYING_SECONDS)
    recording.finish()
