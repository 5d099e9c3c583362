"""The names that a program or a stored file can rely on. `make docs` adds new ones to the released list."""

import inspect
from pathlib import Path

import polyharness
import polyharness_graph
from polyharness.cli.outline import outline
from polyharness.config import Config
from polyharness.mcp.server import TOOLS
from polyharness.session.events import Event
from tests.json_documents import DOCUMENTS, ERROR, field_paths

RELEASED = Path(__file__).parents[1] / "fixtures/released-surface.txt"


def released():
    return set(RELEASED.read_text().splitlines())


def offered():
    config = Config.model_json_schema()
    names = {*_command(outline()), *_settings("config ", config, config["$defs"])}
    for command, documents in (*DOCUMENTS.items(), ("failure", [ERROR])):
        names.update(f"json {command} {path}" for path in field_paths(tuple(documents)))
    for tool in TOOLS:
        names.update(_callable(f"tool {tool.function.__name__}", tool.function, skip=1))
    for package in (polyharness, polyharness_graph):
        for name in package.__all__:
            names.update(_callable(f"python {package.__name__}.{name}", getattr(package, name)))
    for event in descendants(Event):
        if isinstance(kind := event.model_fields["kind"].default, str):
            names.add(f"event {kind}")
            names.update(
                f"event {kind}{path}" for path in set(field_paths(event)) - {*field_paths(Event), f".kind={kind}"}
            )
    return names


def _command(command):
    if command.hidden:
        return
    yield (name := " ".join(("poly", *command.words)))
    for option in command.options:
        yield from (f"{name} {flag}" for flag in option.flags)
        yield from (f"{name} {option.flags[0]}={choice}" for choice in option.choices)
    for subcommand in command.subcommands:
        yield from _command(subcommand)


def _settings(prefix, table, definitions):
    for key, setting in table.get("properties", {}).items():
        yield prefix + key
        for shape in (setting, setting.get("additionalProperties"), setting.get("items")):
            if isinstance(shape, dict) and "$ref" in shape:
                yield from _settings(f"{prefix}{key}.", definitions[shape["$ref"].rpartition("/")[2]], definitions)


def _callable(name, value, skip=0):
    yield name
    if inspect.isfunction(value):
        yield from (f"{name}({parameter})" for parameter in list(inspect.signature(value).parameters)[skip:])


def descendants(kind):
    for child in kind.__subclasses__():
        if child.__module__.startswith("polyharness."):
            yield child
            yield from descendants(child)


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{name}\n" for name in sorted(released() | offered())))
