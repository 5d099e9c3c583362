"""A person's own commands, in the folder where the agent that they are talking to works."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from polyharness.config import load_config
from polyharness.ecosystems import environment_for
from polyharness.handoff.trust import is_trusted
from polyharness.runner.own_commands import OwnShell
from polyharness.services.record import variables_for
from polyharness.session.local import LocalSession

_LONGEST_OUTPUT = 20_000


@dataclass(frozen=True)
class ShellOutput:
    command: str
    status: int
    text: str

    def for_agent(self) -> str:
        return f"I ran `{self.command}`, which exited with status {self.status}:\n\n````\n{self.text}\n````"


def folder_of(local: LocalSession, repo: str | None) -> Path:
    return local.checkout(local.state().repo(repo)) if repo else local.require_workspace()


def run_in_shell(local: LocalSession, repo: str | None, command: str) -> ShellOutput:
    """It has no terminal and no input, and ends if the job is cancelled."""
    with tempfile.TemporaryFile() as output:
        status = _own_shell(local, repo).run_unattended([_shell(), "-c", command], output)
        cut = output.seek(max(0, output.seek(0, os.SEEK_END) - _LONGEST_OUTPUT))
        text = "…" * bool(cut) + output.read().decode(errors="replace").rstrip()
    return ShellOutput(command, status, text)


def open_shell(local: LocalSession, repo: str | None) -> None:
    """On the terminal, until the person leaves it."""
    _own_shell(local, repo).run([_shell()], capture=False)


def _shell() -> str:
    return os.environ.get("SHELL") or "/bin/sh"


def _own_shell(local: LocalSession, repo: str | None) -> OwnShell:
    folder, variables = folder_of(local, repo), {"POLY_REPO": repo} if repo else {}
    if repo and is_trusted(local):  # Or `git status` could run a program that someone else left on the repo's PATH.
        settings = load_config(local.home).for_repo(local.state().repo(repo))
        variables |= environment_for(folder, settings) | variables_for(local, settings.needs)
    return OwnShell(folder, variables)
