"""The commands as plain data, for the help, the reference page and completion."""

import inspect
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home
from polyharness.cli.registry import COMMANDS, SUMMARY, load_command

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Parameter:
    flags: list[str]
    """Empty for an argument."""
    value: str | None
    """What the help calls its value. None if it takes none."""
    help: str
    words: int
    """How many its value has. For an argument, -1 is any number."""
    choices: list[str] = field(default_factory=list)
    heading: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (", ".join(self.flags), self.value)))


@dataclass(frozen=True)
class CommandOutline:
    words: list[str]
    """Those after `poly`."""
    help: str
    arguments: list[Parameter]
    options: list[Parameter]
    examples: list[str]
    subcommands: list["CommandOutline"]
    heading: str | None = None
    hidden: bool = False

    @property
    def summary(self) -> str:
        return " ".join(self.help.partition("\n\n")[0].split())

    @property
    def usage(self) -> str:
        return " ".join(("poly", *self.words, *map(str, self.arguments)))

    def subcommand(self, name: str) -> "CommandOutline | None":
        return next((one for one in self.subcommands if one.words[-1] == name), None)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        fields = fields | {kind: [Parameter(**one) for one in fields[kind]] for kind in ("arguments", "options")}
        fields["subcommands"] = list(map(cls.from_json, fields["subcommands"]))
        return cls(**fields)


COMMON_OPTIONS = [
    Parameter(["--verbose", "-v"], None, "Log git commands, requests, tools and agents, with their times.", 0),
    Parameter(["--help", "-h"], None, "Show this help.", 0),
]


def outline() -> CommandOutline:
    """It imports every command."""
    commands = [
        outline_of(name, heading) for heading, group in COMMANDS.items() for names in group.values() for name in names
    ]
    return CommandOutline(
        [], SUMMARY, [], [Parameter(["--version"], None, "Print the version.", 0)], _examples([]), commands
    )


def outline_of(name: str, heading: str | None = None) -> CommandOutline:
    return _command([name], load_command(name), heading)


def cached_outline(home: Home) -> CommandOutline:
    """For the Tab key, which cannot wait for every command to be imported."""
    file = home.cached(Cached.COMMANDS)
    stamp = [str(_HERE), max(path.stat().st_mtime_ns for path in (*_HERE.rglob("*.py"), *_HERE.glob("*.toml")))]
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (cached := json.loads(file.read_bytes()))["stamp"] == stamp:
            return CommandOutline.from_json(cached["outline"])
    fresh = outline()
    with suppress(OSError):
        write_atomically(file, json.dumps({"stamp": stamp, "outline": asdict(fresh)}))
    return fresh


def _command(words: list[str], command: Any, heading: str | None = None) -> CommandOutline:
    return CommandOutline(
        words,
        inspect.cleandoc(command.help or ""),
        arguments=[_argument(one) for one in command.params if one.param_type_name == "argument"],
        options=[_option(one) for one in command.params if one.param_type_name == "option" and not one.hidden],
        examples=_examples(words),
        subcommands=[_command([*words, name], one) for name, one in getattr(command, "commands", {}).items()],
        heading=heading,
        hidden=command.hidden,
    )


def _argument(argument: Any) -> Parameter:
    name = argument.metavar or argument.name.upper() + ("..." if argument.nargs == -1 else "")
    value = name if argument.required or name.startswith("[") else f"[{name}]"
    return Parameter([], value, argument.help or "", argument.nargs, _choices(argument))


def _option(option: Any) -> Parameter:
    choices = _choices(option)
    value = None if option.is_flag else "|".join(choices) or option.metavar or option.opts[0].lstrip("-").upper()
    flags, words = [*option.opts, *option.secondary_opts], 0 if option.is_flag else option.nargs
    heading = option.rich_help_panel if isinstance(option.rich_help_panel, str) else None
    return Parameter(flags, value, option.help or "", words, choices, heading)


def _choices(parameter: Any) -> list[str]:
    return [str(choice) for choice in parameter.type_descriptor.choices or ()]


def _examples(words: list[str]) -> list[str]:
    return all_examples().get(" ".join(words) or "poly", [])


@cache
def all_examples() -> dict[str, list[str]]:
    import tomli

    return tomli.loads((_HERE / "examples.toml").read_text("utf-8"))
