"""A person's own command, as in their shell: unconfined, with their variables, and with no log or time limit."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.runner.running import await_in_thread, end


@dataclass(frozen=True)
class OwnShell:
    folder: Path
    variables: Mapping[str, str]

    def run(self, words: Sequence[str], *, capture: bool) -> subprocess.CompletedProcess[str]:
        """With their terminal."""
        try:
            with timed("in", self.folder, "run", *words) as action:
                done = subprocess.run(words, cwd=self.folder, env=self._env, capture_output=capture, errors="replace")
                action.exited(done.returncode)
        except OSError as error:
            hint = "Check the name, or quote the whole command to run it in a shell."
            raise PolyError(f"Cannot run {words[0]}: {error.strerror}.", hint=hint) from error
        return done

    def run_unattended(self, words: Sequence[str], output: IO[bytes]) -> int:
        """With no terminal. It ends when the job is cancelled."""
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(words, cwd=self.folder, env=self._env, start_new_session=True, **streams)
        try:
            await_in_thread(process)
            while process.returncode is None:
                current_job().pause(0.02)
        finally:
            end(process)
        return process.returncode

    @property
    def _env(self) -> dict[str, str]:
        return {**os.environ, **self.variables, "PWD": str(self.folder)}
