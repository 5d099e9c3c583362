"""What a running agent offers and says of itself: its commands, its settings, and how full its context is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

CLEARING = ("clear", "new", "reset")
"""poly does these itself, since an adapter may refuse them, and another would not say that it had forgotten."""
COMPACTING = ("compact", "compress", "summarize")

MODEL, MODE, EFFORT = "model", "mode", "thought_level"
"""ACP's categories of settings."""
COLLABORATION = "collaboration_mode"
"""Codex keeps its plan mode apart from the modes that say what it may do."""

_COMMAND = re.compile(r"/([\w$][\w:.-]*)(?:\s|$)")


@dataclass(frozen=True)
class AgentCommand:
    name: str
    description: str = ""


@dataclass(frozen=True)
class Choice:
    value: str
    name: str
    description: str = ""


@dataclass(frozen=True)
class Setting:
    id: str
    name: str
    category: str
    current: str
    choices: Sequence[Choice]

    @property
    def label(self) -> str:
        """Of its present value. A model that is called the default is named in its description."""
        chosen = next((one for one in self.choices if one.value == self.current), Choice("", self.current))
        is_vague = self.category == MODEL and chosen.value == "default" and chosen.description
        return chosen.description.partition(" · ")[0] if is_vague else chosen.name


@dataclass
class Menus:
    commands: Sequence[AgentCommand] | None = None
    """None until the agent has named them."""
    settings: Sequence[Setting] = field(default_factory=list)

    def setting(self, category: str) -> Setting | None:
        return next((one for one in self.settings if one.category == category), None)


def command_in(prompt: str) -> str | None:
    """The name of the slash command that it is, if it is one."""
    found = _COMMAND.match(prompt)
    return found[1] if found and not (len(found[1]) < 100 and Path("/", found[1]).is_dir()) else None
