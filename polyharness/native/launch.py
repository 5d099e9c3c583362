"""The command that starts each agent's own UI as a session's lead. It changes none of the agent's settings."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from polyharness.base import jsonc
from polyharness.base.errors import PolyError
from polyharness.native.server_entry import SERVER_NAME, server_entry
from polyharness.native.settings import SETTINGS


@dataclass(frozen=True)
class Lead:
    session: str
    brief: Path
    outside: Sequence[Path]
    """Checkouts that joined in place, and so lie outside the workspace."""
    model: str | None


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NativeUI:
    """Its program has the agent's name."""

    install: str
    command: Callable[[Lead], Command]


def _claude(lead: Lead) -> Command:
    servers = {"mcpServers": {SERVER_NAME: server_entry("claude", ["--session", lead.session])}}
    # With "=", a flag that takes several values cannot swallow the person's own arguments.
    return Command(
        [
            f"--mcp-config={json.dumps(servers)}",
            f"--allowedTools=mcp__{SERVER_NAME}",
            f"--append-system-prompt-file={lead.brief}",
            *(f"--add-dir={folder}" for folder in lead.outside),
            *([f"--model={lead.model}"] if lead.model else []),
        ]
    )


def _codex(lead: Lead) -> Command:
    # Unless the server is required, the first turn starts without it.
    server = server_entry("codex", ["--session", lead.session])
    server |= {"required": True, "default_tools_approval_mode": "approve"}
    settings = {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
    own = SETTINGS["codex"]().read().get("developer_instructions", "")  # An override replaces the person's own.
    settings["developer_instructions"] = f"{own}\n\n{lead.brief.read_text('utf-8')}".strip()
    settings |= {"model": lead.model} if lead.model else {}
    return Command([f"--config={key}={tomlkit.item(value).as_string()}" for key, value in settings.items()])


def _opencode(lead: Lead) -> Command:
    variable = "OPENCODE_CONFIG_CONTENT"
    try:
        config = jsonc.loads(os.environ.get(variable) or "{}")
        config.setdefault("mcp", {})[SERVER_NAME] = server_entry("opencode", ["--session", lead.session])
        config.setdefault("instructions", []).append(str(lead.brief))
    except (AttributeError, TypeError, ValueError) as error:
        raise PolyError(f"{variable} is not OpenCode's config.", hint="Mend or unset that variable.") from error
    config |= {"model": lead.model} if lead.model else {}
    return Command([], {variable: json.dumps(config)})


NATIVE_UIS = {
    "claude": NativeUI("npm install --global @anthropic-ai/claude-code", _claude),
    "codex": NativeUI("npm install --global @openai/codex", _codex),
    "opencode": NativeUI("npm install --global opencode-ai", _opencode),
}
