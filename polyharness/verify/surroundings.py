"""What a result depends on besides the repos' trees: settings, copied files, tools and variables."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from polyharness._version import __version__
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.runner.running import Runner

# These say which terminal poly was started from, and differ in each.
_OF_THE_TERMINAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|WINDOW(ID)?|STY|TE?MP(DIR)?|GPG_TTY|(COLOR)?TERM(_\w+)?"
    r"|(POLY|TMUX|SSH|XDG_SESSION|ITERM|KITTY|WEZTERM|ALACRITTY|GNOME_TERMINAL|KONSOLE|VSCODE|STARSHIP|ATUIN)(_\w+)?"
)
_FOR_INSTALLING = {"setup", "link", "link_proof", "env", "pass_env", "projects", "sandbox_read", "sandbox_write"}


@dataclass(frozen=True)
class Surroundings:
    """Each is a digest."""

    of_install: str
    of_run: str
    variables: str

    @classmethod
    def of(cls, runner: Runner, settings: RepoSettings, ecosystems: Collection[str]) -> Self:
        used = [ecosystem for ecosystem in ECOSYSTEMS.values() if ecosystem.name in ecosystems]
        sources = [Path(text).expanduser() for text in settings.copy_files]
        files = sorted(file for source in sources for file in (source, *source.rglob("*")) if file.is_file())
        tables = (settings, *settings.projects.values())
        commands = " ".join(str(one) for table in tables for one in (table.setup, table.build, table.types, table.test))
        variables = {name: value for name, value in runner.environment.items() if not _OF_THE_TERMINAL.fullmatch(name)}
        of_install = digest(
            __version__,
            runner.confined is not None,
            settings.model_dump(include=_FOR_INSTALLING),
            [(file, file.stat().st_mtime_ns) for file in files],
            [_version(runner, ecosystem.version_command) for ecosystem in used],
            [_stamp(runner, tool) for ecosystem in used for tool in ecosystem.tools],
            [ecosystem.runtimes() for ecosystem in used],
        )
        programs = [_stamp(runner, word) for word in re.findall(r"[\w./+-]+", commands)]
        steps = settings.model_dump(include={"build", "types", "test", "junit"})
        return cls(of_install, digest(steps, programs, variables), digest(variables))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:12]


def _version(runner: Runner, command: tuple[str, ...]) -> str | None:
    """Asked, since a version manager's shim stays the same file."""
    with suppress(PolyError):
        question = (command, runner.folder, runner.environment.get("PATH"))
        return current_job().answers.to(question, lambda: replace(runner, seconds=60).read(command).encode()).decode()
    return None


def _stamp(runner: Runner, program: str) -> tuple[int, int] | None:
    is_the_repos = "/" in program and not program.startswith("/")
    found = None if is_the_repos else shutil.which(program, path=runner.environment.get("PATH"))
    return (Path(found).stat().st_size, Path(found).stat().st_mtime_ns) if found else None
