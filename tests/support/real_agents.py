"""Pinned copies of the real agents, installed on a test machine as its user would have them.

They get a dummy key and a scripted model, with telemetry and updates off. Whatever poly must arrange for every user
(permission modes, folder trust, waiting for the MCP server) is left at the agent's own default.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import tomlkit

from polyharness.agents.catalogue import known_agents
from polyharness.base.home import Home
from polyharness.config import Config
from tests.support.model import ScriptedModel
from tests.support.org import write
from tests.support.tools import node_tools, npm_tool, unavailable

AGENTS = ("claude", "codex", "gemini", "opencode")
"""Those whose transcripts and settings poly knows too."""
CATALOGUE = known_agents(Home.at(Path()), Config())
DUMMY_KEY = "dummy-key"


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


def install_agent(machine, name, model, *, older=None):
    """Put the agent, and its ACP adapter if it has one, on the machine's PATH, talking to `model`.

    It is the version that the catalogue calls tested, or else an `older` one.
    """
    agent = CATALOGUE[name]
    modules = npm_tool(f"{agent.package}@{older or agent.tested}", held=bool(older))
    programs, env, files = _SETUPS[name](modules, model.url)
    machine.install(node_tools() / "node")
    for command, words in programs.items():
        script = machine.bin / command
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, (*model.launcher, *words)))} "$@"\n')
        script.chmod(0o755)
    write(machine.root, files)
    machine.env.update(env)
    if os.environ.get("HOME") == machine.env["HOME"]:  # Code called in process runs on this machine too.
        os.environ.update(env)


def _claude(modules, url):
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


def _codex(modules, url):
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


def _gemini(modules, url):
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
    programs = {"gemini": _node(modules, "gemini")}
    return programs, env, {".gemini/settings.json": json.dumps(settings)}


def _opencode(modules, url):
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    env = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | {"npm_config_offline": "true"}
    model = {"tool_call": True, "limit": {"context": 200_000, "output": 8000}, "cost": {"input": 3, "output": 15}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/opencode/v1", "apiKey": DUMMY_KEY},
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
    programs = {"opencode": [_binary(modules, "opencode-*/bin/opencode")]}
    return programs, env, {".config/opencode/opencode.json": json.dumps(config, indent=2)}


def _copilot(modules, url):
    env = {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/copilot/v1",
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
    }
    return {"copilot": _node(modules, "copilot")}, env, {}


def _goose(modules, url):
    env = {
        "GOOSE_PROVIDER": "openai",
        "GOOSE_MODEL": "scripted",
        "OPENAI_HOST": url,
        "OPENAI_BASE_PATH": "goose/v1/chat/completions",
        "OPENAI_API_KEY": DUMMY_KEY,
        "GOOSE_DISABLE_KEYRING": "1",
        "GOOSE_TELEMETRY_OFF": "1",
    }
    return {"goose": _node(modules, "goose")}, env, {}


def _qwen(modules, url):
    env = {"OPENAI_BASE_URL": f"{url}/qwen/v1", "OPENAI_API_KEY": DUMMY_KEY, "OPENAI_MODEL": "scripted"}
    settings = {
        "general": {"enableAutoUpdate": False},
        "memory": {"enableManagedAutoMemory": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "openai"}},
    }
    return {"qwen": _node(modules, "qwen")}, env, {".qwen/settings.json": json.dumps(settings)}


def _kimi(modules, url):
    env = {
        "KIMI_MODEL_BASE_URL": f"{url}/kimi/v1",
        "KIMI_MODEL_API_KEY": DUMMY_KEY,
        "KIMI_MODEL_NAME": "scripted",
        "KIMI_MODEL_PROVIDER_TYPE": "openai",
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
    }
    return {"kimi": _node(modules, "kimi")}, env, {}


_SETUPS = {
    "claude": _claude,
    "codex": _codex,
    "copilot": _copilot,
    "gemini": _gemini,
    "goose": _goose,
    "kimi": _kimi,
    "opencode": _opencode,
    "qwen": _qwen,
}


def _node(modules, command):
    return [node_tools() / "node", (modules / ".bin" / command).resolve()]


def _binary(modules, pattern):
    """The platform's own build. A package's launcher is put in place by an install script, and none ran."""
    builds = sorted(modules.glob(pattern), key=lambda path: len(str(path)))
    return builds[0] if builds else unavailable(f"there is no {pattern} for this platform")


def headless_arguments(name, prompt, *, follow_up=False):
    """For one turn with no terminal, with edits and commands allowed."""
    allowing, continuing = {
        "claude": (["--allowedTools=Write,Bash,mcp__poly", "--permission-mode=default", "--print"], ["--continue"]),
        "codex": (
            ["exec", "--sandbox=workspace-write", "--skip-git-repo-check", "-c", "approval_policy=never"],
            ["resume", "--last"],
        ),
        "gemini": (["--yolo", "--skip-trust"], ["--resume=latest"]),
        "opencode": (["run"], ["--continue"]),
    }[name]
    return [*allowing, *(continuing if follow_up else []), f"--prompt={prompt}" if name == "gemini" else prompt]


def run_headless(machine, name, prompt, folder, *, follow_up=False):
    """The agent by itself, as a script would run it."""
    command = [name, *headless_arguments(name, prompt, follow_up=follow_up)]
    env = machine.env | {"CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000"}  # In its UI, servers start as the person types.
    done = subprocess.run(command, cwd=folder, env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout
