"""An agent's own terminal UI as a session's lead."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from polyharness.agents.catalogue import find_agent
from polyharness.base import jsonc
from polyharness.base.activity import timed
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.home import Home
from polyharness.brief.compose import give_brief
from polyharness.config import load_config
from polyharness.handoff.trust import require_trust
from polyharness.native.capture import WantedConversation
from polyharness.native.follower import Follower
from polyharness.native.settings import SERVER_NAME, SETTINGS, server_entry
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import workspace_in_use


@dataclass(frozen=True)
class Lead:
    session: str
    brief: Path
    outside: Sequence[Path]
    """Checkouts that joined in place, and so lie outside the workspace."""
    model: str | None


@dataclass(frozen=True)
class LaunchCommand:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NativeUI:
    """Its program has the agent's name."""

    install: str
    command: Callable[[Lead], LaunchCommand]


def _claude(lead: Lead) -> LaunchCommand:
    servers = {"mcpServers": {SERVER_NAME: server_entry("claude", ["--session", lead.session])}}
    # With "=", a flag that takes several values cannot swallow the person's own arguments.
    return LaunchCommand(
        [
            f"--mcp-config={json.dumps(servers)}",
            f"--allowedTools=mcp__{SERVER_NAME}",
            f"--append-system-prompt-file={lead.brief}",
            *(f"--add-dir={folder}" for folder in lead.outside),
            *([f"--model={lead.model}"] if lead.model else []),
        ]
    )


def _codex(lead: Lead) -> LaunchCommand:
    # Unless the server is required, the first turn starts without it.
    server = server_entry("codex", ["--session", lead.session])
    server |= {"required": True, "default_tools_approval_mode": "approve"}
    settings = {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
    own = SETTINGS["codex"]().read().get("developer_instructions", "")  # An override replaces the person's own.
    settings["developer_instructions"] = f"{own}\n\n{lead.brief.read_text('utf-8')}".strip()
    settings |= {"model": lead.model} if lead.model else {}
    return LaunchCommand([f"--config={key}={tomlkit.item(value).as_string()}" for key, value in settings.items()])


def _opencode(lead: Lead) -> LaunchCommand:
    variable = "OPENCODE_CONFIG_CONTENT"
    try:
        config = jsonc.loads(os.environ.get(variable) or "{}")
        config.setdefault("mcp", {})[SERVER_NAME] = server_entry("opencode", ["--session", lead.session])
        config.setdefault("instructions", []).append(str(lead.brief))
    except (AttributeError, TypeError, ValueError) as error:
        raise PolyError(f"{variable} is not OpenCode's config.", hint="Fix or unset that variable.") from error
    config |= {"model": lead.model} if lead.model else {}
    return LaunchCommand([], {variable: json.dumps(config)})


NATIVE_UIS = {
    "claude": NativeUI("npm install --global @anthropic-ai/claude-code", _claude),
    "codex": NativeUI("npm install --global @openai/codex", _codex),
    "opencode": NativeUI("npm install --global opencode-ai", _opencode),
}


@dataclass(frozen=True)
class NativeRun:
    session: str
    agent: str
    exit_code: int
    turns: int
    """How many were recorded."""
    problems: list[str]


def native_choices(home: Home, agent: str | None = None) -> list[str]:
    """The agent that was named or is the default, or else all whose UI is installed."""
    default = load_config(home).default_agent
    agent = agent or (default if default in NATIVE_UIS else None)
    if agent:
        _program(agent)
        return [agent]
    if installed := [name for name in NATIVE_UIS if shutil.which(name)]:
        return installed
    commands = "".join(f"\n  {ui.install}" for ui in NATIVE_UIS.values())
    raise PolyError(
        "No agent with its own terminal UI is installed.", hint=f"Install one with one of these commands:{commands}"
    )


def run_native(
    local: LocalSession, agent: str, arguments: Sequence[str] = (), *, stdout: int | None = None
) -> NativeRun:
    """Hand the terminal to the agent until it exits. `arguments` are the agent's own."""
    program, workspace, before = _program(agent), local.require_workspace(), local.state()
    require_trust(local)
    settings = find_agent(local.home, agent)
    outside = [path for path in local.checkouts(before).values() if not path.is_relative_to(workspace.resolve())]
    with workspace_in_use(local), tempfile.TemporaryDirectory() as folder:
        brief = Path(folder, "brief.md")
        brief.write_text(give_brief(local), "utf-8")
        command = NATIVE_UIS[agent].command(Lead(local.id, brief, outside, settings.model))
        env = {**os.environ, **settings.env, **command.env, "PWD": str(workspace)}
        follower = Follower(local, WantedConversation(agent, since=time.time()))
        try:
            code = _hand_over([program, *command.arguments, *arguments], workspace, env, stdout)
        finally:
            problems = follower.finish()
    turns = [turn for id, turn in local.state().turns.items() if id not in before.turns and not turn.started.supervised]
    return NativeRun(local.id, agent, code, len(turns), problems)


def _program(agent: str) -> str:
    if agent not in NATIVE_UIS:
        others = f"{', '.join(NATIVE_UIS)} can. For other agents, use `poly attach` or `poly connect`."
        raise PolyError(f"{agent} cannot lead from its own UI.", hint=did_you_mean(agent, NATIVE_UIS, otherwise=others))
    if not (program := shutil.which(agent)):
        raise PolyError(f"There is no program {agent}.", hint=f"Install it with `{NATIVE_UIS[agent].install}`.")
    return os.fspath(Path(program).absolute())


def _hand_over(command: Sequence[str], folder: Path, env: dict[str, str], stdout: int | None) -> int:
    # Ctrl-C is for the agent. Unlike an ignored signal, a handler is not inherited.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with (
            timed("agent", command[0]) as action,
            subprocess.Popen(command, cwd=folder, env=env, stdout=stdout) as process,
        ):
            try:
                return action.exited(process.wait())
            finally:
                process.terminate()
    finally:
        signal.signal(signal.SIGINT, handler)
