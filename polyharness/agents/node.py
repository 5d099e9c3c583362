"""The Node that an adapter runs on."""

import re
import shutil
import subprocess
from contextlib import suppress

from polyharness.agents.catalogue import Agent
from polyharness.base.errors import PolyError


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
    here = f"the one here is {found}" if found else "there is none on PATH"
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
