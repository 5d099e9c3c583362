"""Every command, and the module that holds it. A module is imported only when its command is needed."""

from importlib import import_module
from typing import Any

from polyharness.base.errors import UsageError, did_you_mean

SUMMARY = "Make one change across many repos, with any coding agent."

# Heading in the help -> module in this package -> its commands. Each also needs an entry in examples.toml.
COMMANDS = {
    "Start": {"demo": ["demo"]},
    "Graph": {
        "graph.index": ["index"],
        "graph.questions": ["affected", "why"],
        "graph.repos": ["repos"],
        "graph.export": ["graph"],
    },
    "Sessions": {
        "sessions.new": ["new"],
        "sessions.listing": ["list"],
        "opening": ["open"],
        "sessions.status": ["show", "status"],
        "sessions.reading": ["log", "diff", "brief"],
        "sessions.review": ["review"],
        "sessions.rewind": ["rewind"],
        "sessions.writing": ["note", "plan"],
        "sessions.workspace": ["add", "remove", "update", "exec", "path", "close"],
    },
    "Agents": {
        "agents.prompting": ["run", "attach", "answer", "permissions", "switch", "stop", "cost"],
        "agents.connect": ["mcp", "connect", "native"],
    },
    "Handoff": {
        "handoff.sharing": ["share"],
        "handoff.resume": ["resume"],
        "handoff.attachments": ["file"],
        "handoff.stores": ["forget"],
    },
    "The team's store": {"handoff.stores": ["init", "store"], "handoff.sharing": ["sync"], "handoff.team": ["team"]},
    "Delivery": {
        "delivery.setup": ["setup", "link", "unlink"],
        "delivery.up": ["up"],
        "delivery.verify": ["verify"],
        "delivery.fix": ["fix"],
        "delivery.pull_requests": ["pr", "ci"],
        "delivery.land": ["land", "revert"],
        "delivery.rollout": ["rollout"],
    },
    "Memory": {
        "memory.search": ["search"],
        "memory.blame": ["blame"],
        "memory.importing": ["import"],
        "memory.lessons": ["lesson"],
        "memory.stats": ["stats"],
    },
    "This machine": {
        "doctor": ["doctor"],
        "config": ["config"],
        "clean": ["clean"],
        "completion.command": ["completion"],
    },
}
EVERYDAY = ("index", "affected", "new", "open", "verify", "share", "pr", "land")
"""The help starts with these, in the order in which a change needs them."""
MODULES = {name: module for group in COMMANDS.values() for module, names in group.items() for name in names}


def load_command(name: str) -> Any:
    import typer

    if name not in MODULES:
        hint = did_you_mean(name, MODULES, otherwise="`poly --help` lists the commands.")
        raise UsageError(f"There is no command {name}.", hint=hint)
    return typer.main.get_group(import_module(f"polyharness.cli.{MODULES[name]}").commands).commands[name]
