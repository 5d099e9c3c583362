"""Keeping up with what an agent says of itself, during turns and between them."""

from collections.abc import Sequence
from dataclasses import replace

from acp import schema

from polyharness.agents.menus import MODE, AgentCommand, Choice, Menus, Setting

_OWN_MODES = ""
"""The id of the setting that stands for the modes of an agent which does not list them among its options."""


class Presence:
    def __init__(self) -> None:
        self.menus = Menus()
        self.context: tuple[int, int] | None = None
        """Tokens in use, and tokens that fit."""
        self.compactions = 0
        self._compacted: set[str] = set()

    def hear(self, update: object) -> None:
        match update:
            case schema.AvailableCommandsUpdate(available_commands=commands):
                self.menus.commands = [AgentCommand(one.name, one.description) for one in commands]
            case schema.ConfigOptionUpdate(config_options=options):
                self.take_options(options)
            case schema.CurrentModeUpdate(current_mode_id=mode):
                self.take_mode(mode)
            case schema.UsageUpdate(used=used, size=size) if size > 0:
                self.context = used, size
            case schema.SessionUpdateCompactionUpdate(status="completed", compaction_id=id):
                self.compactions += id not in self._compacted
                self._compacted.add(id)

    def take_options(self, options: Sequence[object] | None, modes: schema.SessionModeState | None = None) -> None:
        settings = [_setting(one) for one in options or () if isinstance(one, schema.SessionConfigOptionSelect)]
        own = [one for one in self.menus.settings if one.id == _OWN_MODES]
        if modes:
            choices = [Choice(one.id, one.name, one.description or "") for one in modes.available_modes]
            own = [Setting(_OWN_MODES, "Mode", MODE, modes.current_mode_id, choices)]
        self.menus.settings = settings if any(one.category == MODE for one in settings) else [*settings, *own]

    def take_mode(self, mode: str) -> None:
        self.menus.settings = [
            replace(one, current=mode) if one.category == MODE else one for one in self.menus.settings
        ]


def _setting(option: schema.SessionConfigOptionSelect) -> Setting:
    groups = (one.options if isinstance(one, schema.SessionConfigSelectGroup) else [one] for one in option.options)
    choices = [Choice(one.value, one.name, one.description or "") for group in groups for one in group]
    return Setting(option.id, option.name, option.category or "", option.current_value, choices)
