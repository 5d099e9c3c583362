"""Installing a tested adapter into poly's own folder with the person's own npm, and the Node that it runs on."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from polyharness.agents.catalogue import Agent
from polyharness.base import progress
from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.base.files import locked, replacing_folder
from polyharness.base.text import shorten, without_credentials

_INSTALL_SECONDS = 900


def offer(agent: Agent) -> str:
    """What the person is asked to agree to."""
    return f"Install {agent.package} {agent.tested} for {agent.title}, with npm, into {agent.folder}?"


def own_version(agent: Agent) -> str | None:
    """Of the copy that poly installed."""
    with suppress(OSError, ValueError, LookupError):
        return str(json.loads((agent.folder / f"node_modules/{agent.package}/package.json").read_bytes())["version"])
    return None


def install_adapter(agent: Agent) -> None:
    """The new copy takes the old one's place only once it is whole."""
    if shortfall := node_shortfall(agent):
        raise shortfall
    with locked(agent.folder.with_name(f".{agent.name}.lock")), replacing_folder(agent.folder) as draft:
        progress.step(f"Installing {agent.package} {agent.tested}")
        draft.mkdir()
        _npm_install(agent, draft)


def _npm_install(agent: Agent, folder: Path) -> None:
    if not (npm := shutil.which("npm", path=agent.search_path)):
        raise PolyError(f"{agent.package} has to be installed with npm, but npm is not on PATH.", hint="Install npm.")
    flags = ["--ignore-scripts", "--include=optional", "--no-audit", "--no-fund", "--no-package-lock", "--global=false"]
    command = [npm, "install", *flags, "--prefix", str(folder), f"{agent.package}@{agent.tested}"]
    hint = f"`npm view {agent.package}@{agent.tested}` shows whether your registry has it."
    try:
        with timed(*command) as action:
            done = subprocess.run(
                command,
                cwd=folder,
                env=agent.environment(os.environ),
                input="",
                capture_output=True,
                errors="replace",
                timeout=_INSTALL_SECONDS,
            )
            action.exited(done.returncode)
    except subprocess.TimeoutExpired:
        raise PolyError(f"npm did not install {agent.package} in {_INSTALL_SECONDS} seconds.", hint=hint) from None
    if done.returncode or not (folder / "node_modules/.bin" / agent.command[0]).exists():
        words = " ".join(line.removeprefix("npm error ") for line in done.stderr.splitlines() if "npm warn" not in line)
        said = shorten(without_credentials(words), 400) or f"it has no program {agent.command[0]}"
        raise PolyError(f"npm could not install {agent.package} {agent.tested}: {said}", hint=hint)


def node_version(agent: Agent) -> str | None:
    """Of the `node` that the agent would find."""
    with suppress(OSError, subprocess.SubprocessError):
        if node := shutil.which("node", path=agent.search_path):
            done = subprocess.run([node, "--version"], input="", capture_output=True, text=True, timeout=30, check=True)
            return done.stdout.strip().removeprefix("v") or None
    return None


def node_shortfall(agent: Agent) -> PolyError | None:
    """Why the Node here is not enough for the agent, if it is not."""
    if not (agent.node and _is_script(agent)):
        return None
    found = node_version(agent)
    if found and _numbers(found) >= _numbers(agent.node):
        return None
    here = f"the installed version is {found}" if found else "Node is not on PATH"
    hint = f"Install a newer one and put it first on PATH, or on `env.PATH` under [agents.{agent.name}] in config.toml."
    return PolyError(f"{agent.command[0]} needs Node {agent.node} or newer, and {here}.", hint=hint)


def _is_script(agent: Agent) -> bool:
    """Some agents also come as a binary that needs no Node. One that is not installed yet would come from npm."""
    with suppress(OSError):
        if program := agent.program:
            with program.open("rb") as file:
                return file.read(2) == b"#!"
    return True


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
