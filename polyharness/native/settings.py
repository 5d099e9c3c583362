"""Each agent's user-level settings file, and poly's one entry in it."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli
import tomlkit

from polyharness.base import jsonc
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.files import write_atomically

SERVER_NAME = "poly"
_TOOL_SECONDS = 1800
"""Installing a repo or verifying a change takes far longer than the minute that most agents allow."""
_SHELL_STATE = ("_", "OLDPWD", "PWD", "SHLVL")


def server_entry(agent: str, arguments: Sequence[str] = ()) -> dict[str, Any]:
    # -P keeps the agent's folder, which is someone's repo, off the import path.
    args = ["-P", "-m", "polyharness", "mcp", "--agent", agent, *arguments]
    entry: dict[str, Any] = {"command": sys.executable, "args": args}
    match agent:
        case "claude":
            return {"type": "stdio"} | entry
        case "codex":
            # Codex passes on only the variables that are named, and repo agents and forges need the person's keys.
            names = sorted(os.environ.keys() - _SHELL_STATE)
            return entry | {"env_vars": names, "startup_timeout_sec": 60, "tool_timeout_sec": _TOOL_SECONDS}
        case "gemini":
            return entry | {"timeout": _TOOL_SECONDS * 1000}
        case _:
            return {"type": "local", "command": [sys.executable, *args], "timeout": _TOOL_SECONDS * 1000}


def is_ours(entry: object) -> bool:
    return "'-m', 'polyharness', 'mcp'" in str(entry)


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    servers: str
    """The key of the table of MCP servers."""

    def read(self) -> dict[str, Any]:
        return self._parse(self._text())

    def is_connected(self) -> bool:
        return is_ours(self.read().get(self.servers, {}).get(SERVER_NAME))

    def set_server(self, entry: dict[str, Any] | None) -> bool:
        """Add, update or with None remove the entry. Returns whether the file changed."""
        text = self._text()
        before = self._parse(text)
        servers = before.get(self.servers, {})
        if SERVER_NAME in servers and not is_ours(servers[SERVER_NAME]):
            hint = "Rename or remove that entry yourself."
            raise PolyError(f"{self.path} has a server named {SERVER_NAME} that poly did not add.", hint=hint)
        entry = entry and servers.get(SERVER_NAME, {}) | entry  # The person may have added approvals to it.
        if servers.get(SERVER_NAME) == entry:
            return False
        text = self._edit_toml(text, entry) if self.path.suffix == ".toml" else self._edit_json(text, servers, entry)
        if not self._holds(text, before | {self.servers: servers | {SERVER_NAME: entry}}):
            raise PolyError(
                f"{self.path} cannot be edited safely.", hint="docs/reference/mcp.md shows the entry to edit by hand."
            )
        target = self.path.resolve()  # Settings are often a link into a repo of dotfiles.
        mode = target.stat().st_mode if target.exists() else 0o600
        write_atomically(target, text)
        target.chmod(mode)
        return True

    def _edit_json(self, text: str, servers: dict[str, Any], entry: dict[str, Any] | None) -> str:
        if SERVER_NAME in servers:
            text = jsonc.remove(text, [self.servers, SERVER_NAME] if len(servers) > 1 else [self.servers])
        return jsonc.add(text, [self.servers, SERVER_NAME], entry) if entry else text

    def _edit_toml(self, text: str, entry: dict[str, Any] | None) -> str:
        # tomlkit would move the comments around a table that it adds and removes.
        header = rf"\[{self.servers}\.{SERVER_NAME}[].].*\n"
        text = re.sub(rf"(?m)(\r?\n)?^{header}(?:[^[#\r\n].*\n?)*", _keeping_lines_apart, text)
        table = "\n" + tomlkit.dumps({self.servers: {SERVER_NAME: entry}}) if entry else ""
        return text + table.replace("\n", "\r\n" if "\r\n" in text else "\n")

    def _holds(self, text: str, expected: dict[str, Any]) -> bool:
        try:
            found = self._parse(text)
        except PolyError:
            return False
        return found | {self.servers: {SERVER_NAME: None} | found.get(self.servers, {})} == expected

    def _text(self) -> str:
        try:
            text = self.path.read_bytes().decode() if self.path.exists() else ""
        except UnicodeDecodeError as error:
            raise PolyError(f"{self.path} is not UTF-8 text.", hint="Save it again as UTF-8.") from error
        return text if text.strip() or self.path.suffix == ".toml" else "{\n}\n"

    def _parse(self, text: str) -> dict[str, Any]:
        hint = "Fix that file and try again."
        try:
            settings = tomli.loads(text.removeprefix("\ufeff")) if self.path.suffix == ".toml" else jsonc.loads(text)
        except (ValueError, RecursionError) as error:
            raise PolyError(f"{self.path} cannot be read: {error}.", hint=hint) from error
        if not isinstance(settings, dict) or not isinstance(settings.get(self.servers, {}), dict):
            raise PolyError(f"{self.path} does not contain a table of settings with {self.servers}.", hint=hint)
        return settings


def _keeping_lines_apart(table: re.Match[str]) -> str:
    """What replaces a table: the line break before it, unless that was a blank line or the file ends here."""
    before, after = table.string[: table.start()], table.string[table.end() :]
    return table[1] if before and after and not before.endswith("\n") else ""


def _folder(variable: str, default: str = "") -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _opencode() -> SettingsFile:
    paths = [_folder("XDG_CONFIG_HOME", ".config") / "opencode" / name for name in ("opencode.jsonc", "opencode.json")]
    return SettingsFile(next(filter(Path.exists, paths), paths[-1]), "mcp")


SETTINGS: dict[str, Callable[[], SettingsFile]] = {
    "claude": lambda: SettingsFile(_folder("CLAUDE_CONFIG_DIR") / ".claude.json", "mcpServers"),
    "codex": lambda: SettingsFile(_folder("CODEX_HOME", ".codex") / "config.toml", "mcp_servers"),
    "gemini": lambda: SettingsFile(_folder("GEMINI_CLI_HOME") / ".gemini" / "settings.json", "mcpServers"),
    "opencode": _opencode,
}


@dataclass(frozen=True)
class Registration:
    agent: str
    path: Path
    """The agent's settings file."""
    connected: bool
    changed: bool


def connect_agent(agent: str, *, undo: bool = False) -> Registration:
    """Only poly's own entry in the agent's user-level settings is touched."""
    if agent not in SETTINGS:
        others = f"It supports {', '.join(SETTINGS)}. Give any other agent `poly mcp` as an MCP server on stdio."
        hint = did_you_mean(agent, SETTINGS, otherwise=others)
        raise PolyError(f"poly does not know where {agent} keeps its settings.", hint=hint)
    settings = SETTINGS[agent]()
    changed = settings.set_server(None if undo else server_entry(agent))
    return Registration(agent, settings.path, not undo, changed)
