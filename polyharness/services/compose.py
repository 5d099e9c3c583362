"""What a compose file says of the services that run together."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyharness.ecosystems.manifests import read_text, read_yaml, strings, table
from polyharness.git import Git
from polyharness.redaction.known_values import env_entries

_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_DONE = "service_completed_successfully"
_VARIABLE = re.compile(r"(?<!\$)\$\{?(?P<name>\w+)(?::?-(?P<default>[^{}]*)|:?\?[^{}]*)?\}?")


@dataclass(frozen=True)
class ComposeService:
    name: str
    file: Path
    image: str | None
    context: Path | None
    """The folder that it is built from."""
    command: str | None
    port: int | None
    """Inside its container."""
    environment: dict[str, str]
    """Less what only the person's own variables can fill in."""
    depends_on: list[str]
    awaits: list[str]
    """Those of them that must have run to their end, such as one that migrates the database."""
    health_check: str | None
    volumes: list[str]
    """Where its container mounts named volumes."""


def compose_services(checkout: Path) -> list[ComposeService]:
    if not (file := next((checkout / name for name in _NAMES if (checkout / name).is_file()), None)):
        return []
    services = table(read_yaml(file), "services")
    fields = {str(name): table(services, name) for name in services}
    # A throwaway database can have any password, as long as its users are given the same.
    of_images = " ".join(str(one.get("environment")) for one in fields.values() if "build" not in one)
    values = {found["name"]: "local" for found in _VARIABLE.finditer(of_images) if found["default"] is None}
    return [_service(name, one, file, values | _committed_values(checkout)) for name, one in fields.items()]


def _committed_values(checkout: Path) -> dict[str, str]:
    """A .env file that is not in git holds the person's secrets, which must not go into config."""
    text = Git(checkout).attempt("cat-file", "blob", "HEAD:.env") or ""
    return {name: value for name, value in env_entries(text) if value}


def _service(name: str, fields: dict[str, Any], file: Path, values: Mapping[str, str]) -> ComposeService:
    build = {"context": fields["build"]} if isinstance(fields.get("build"), str) else table(fields, "build")
    context = (file.parent / str(build.get("context", "."))).resolve() if build else None
    dockerfile = context / str(build.get("dockerfile", "Dockerfile")) if context else None
    if dockerfile and context and dockerfile.is_file() and dockerfile.parent.is_relative_to(context):
        context = dockerfile.parent if _has_own_sources(dockerfile.parent) else context
    health, conditions = table(fields, "healthcheck").get("test"), table(fields, "depends_on")
    return ComposeService(
        name=name,
        file=file,
        image=_filled_in(fields.get("image"), values),
        context=context,
        command=_as_a_line(fields.get("command")) or (_last_command(dockerfile) if dockerfile else None),
        port=_port(fields),
        environment=_environment(fields.get("environment"), values),
        depends_on=[*map(str, conditions), *strings(fields.get("depends_on"))],
        awaits=[str(name) for name in conditions if table(conditions, name).get("condition") == _DONE],
        health_check=_health_check(health),
        volumes=_named_volumes(fields.get("volumes")),
    )


def _named_volumes(given: object) -> list[str]:
    mounts = (
        f"{one.get('source')}:{one.get('target')}" if isinstance(one, dict) else str(one)
        for one in (given if isinstance(given, list) else ())
    )
    return [found[1] for one in mounts if (found := re.match(r"\w[\w.-]*:(/[^:]*[^:/])", one))]


def _has_own_sources(folder: Path) -> bool:
    """A monorepo builds each service from its root, with a Dockerfile in that service's folder."""
    return folder.name != "docker" and any(not one.name.lower().startswith(("docker", ".")) for one in folder.iterdir())


def _health_check(test: object) -> str | None:
    match test:
        case ["CMD-SHELL", *words]:
            return " ".join(map(str, words)).replace("$$", "$")
        case ["CMD", *words]:
            return _as_a_line(words)
    return test if isinstance(test, str) else None


def _as_a_line(command: object) -> str | None:
    line = shlex.join(map(str, command)) if isinstance(command, list) else command
    return " ".join(line.replace("$$", "$").split()) or None if isinstance(line, str) else None


def _last_command(dockerfile: Path) -> str | None:
    commands = re.findall(r"(?im)^CMD\s+(.*)", re.sub(r"\\\r?\n", " ", read_text(dockerfile)))
    with suppress(ValueError):
        return _as_a_line(json.loads(commands[-1])) if commands else None
    return _as_a_line(commands[-1])


def _port(fields: dict[str, Any]) -> int | None:
    listed = (one for key in ("ports", "expose") if isinstance(fields.get(key), list) for one in fields[key])
    targets = (str(one.get("target") if isinstance(one, dict) else one) for one in listed)
    return next((int(found[1]) for one in targets if (found := re.search(r"(\d+)\}?(/tcp)?$", one))), None)


def _environment(given: object, values: Mapping[str, str]) -> dict[str, str]:
    pairs = given.items() if isinstance(given, dict) else (one.split("=", 1) for one in strings(given) if "=" in one)
    filled = {str(name): _filled_in(value, values) for name, value in pairs}
    return {name: value for name, value in filled.items() if value and re.fullmatch(r"[A-Za-z_]\w*", name)}


def _filled_in(value: object, values: Mapping[str, str]) -> str | None:
    def fill(found: re.Match[str]) -> str:
        return values.get(found["name"], found[0] if found["default"] is None else found["default"])

    text = _VARIABLE.sub(fill, json.dumps(value) if isinstance(value, bool) else str(value))
    return None if value is None or "$" in text else text
