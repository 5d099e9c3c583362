"""Pinned copies of the real agents, installed on a test machine as its user would have them.

They get a dummy key and a scripted model, with telemetry and updates off. Whatever poly must arrange for every user
(permission modes, folder trust, waiting for the MCP server) is left at the agent's own default.
"""

import json
import os
import shlex
import subprocess

import pytest
import tomlkit

from tests.support.model import ScriptedModel
from tests.support.org import write
from tests.support.tools import npm_tool, system_program, unavailable

AGENTS = ("claude", "codex", "gemini", "opencode")
DUMMY_KEY = "dummy-key"


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


def install_agent(machine, name, model):
    """Put the agent, and its ACP adapter if it has one, on the machine's PATH, talking to `model`."""
    describe = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}[name]
    programs, env, files = describe(model.url)
    for command, words in programs.items():
        script = machine.bin / command
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, (*model.launcher, *words)))} "$@"\n')
        script.chmod(0o755)
    write(machine.root, files)
    machine.env.update(env)
    if os.environ.get("HOME") == machine.env["HOME"]:  # Code called in process runs on this machine too.
        os.environ.update(env)


def _claude(url):
    modules = npm_tool("@agentclientprotocol/claude-agent-acp@0.101.0")
    programs = {
        "claude": [_binary(modules, "@anthropic-ai/claude-agent-sdk-*/claude")],
        "claude-agent-acp": _node(modules, "claude-agent-acp"),
    }
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [DUMMY_KEY]}}
    return programs, env, {".claude.json": json.dumps(state)}


def _codex(url):
    modules = npm_tool("@agentclientprotocol/codex-acp@2.13.0", "@openai/codex@0.172.0")
    provider = {"name": "scripted", "base_url": f"{url}/v1", "wire_api": "responses", "env_key": "SCRIPTED_KEY"}
    config = {
        "model": "scripted",
        "model_provider": "scripted",
        "check_for_update_on_startup": False,
        "allow_login_shell": False,
        "web_search": "disabled",
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "features": {"plugins": False, "apps": False},
        "model_providers": {"scripted": provider | {"request_max_retries": 0, "stream_max_retries": 0}},
    }
    programs = {"codex": _node(modules, "codex"), "codex-acp": _node(modules, "codex-acp")}
    return programs, {"SCRIPTED_KEY": DUMMY_KEY}, {".codex/config.toml": tomlkit.dumps(config)}


def _gemini(url):
    env = {
        "GEMINI_API_KEY": DUMMY_KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_MODEL": "gemini-2.5-pro",
        "GEMINI_TELEMETRY_ENABLED": "false",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    programs = {"gemini": _node(npm_tool("@google/gemini-cli@0.72.0"), "gemini")}
    return programs, env, {".gemini/settings.json": json.dumps(settings)}


def _opencode(url):
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    env = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | {"npm_config_offline": "true"}
    model = {"tool_call": True, "limit": {"context": 200_000, "output": 8000}, "cost": {"input": 3, "output": 15}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY},
        "models": {"large": model, "small": model},
    }
    config = {
        "model": "scripted/large",
        "small_model": "scripted/small",
        "autoupdate": False,
        "share": "disabled",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
    }
    programs = {"opencode": [_binary(npm_tool("opencode-ai@1.19.5"), "opencode-*/bin/opencode")]}
    return programs, env, {".config/opencode/opencode.json": json.dumps(config, indent=2)}


def _node(modules, command):
    return [system_program("node"), (modules / ".bin" / command).resolve()]


def _binary(modules, pattern):
    """The platform's own build. A package's launcher is put in place by an install script, and none ran."""
    builds = sorted(modules.glob(pattern), key=lambda path: len(str(path)))
    return builds[0] if builds else unavailable(f"there is no {pattern} for this platform")


def headless_arguments(name, prompt, *, follow_up=False):
    """For one turn with no terminal, with edits and commands allowed."""
    allowing, continuing = {
        "claude": (["--allowedTools=Write,Bash,mcp__poly", "--permission-mode=default", "--print"], ["--continue"]),
        "codex": (["exec", "--sandbox=workspace-write", "--skip-git-repo-check"], ["resume", "--last"]),
        "gemini": (["--yolo", "--skip-trust"], ["--resume=latest"]),
        "opencode": (["run"], ["--continue"]),
    }[name]
    return [*allowing, *(continuing if follow_up else []), f"--prompt={prompt}" if name == "gemini" else prompt]


def run_headless(machine, name, prompt, folder, *, follow_up=False):
    """The agent by itself, as a script would run it."""
    command = [name, *headless_arguments(name, prompt, follow_up=follow_up)]
    done = subprocess.run(command, cwd=folder, env=machine.env, input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout
