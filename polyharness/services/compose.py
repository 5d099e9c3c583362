"""What a compose file says of the services that run together."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyharness.ecosystems.manifests import read_text, read_yaml, strings, table

_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_WITH_A_DEFAULT = re.compile(r"\$\{\w+:?-([^{}]*)\}")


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
    health_check: str | None


def compose_services(checkout: Path) -> Iterator[ComposeService]:
    file = next((checkout / name for name in _NAMES if (checkout / name).is_file()), None)
    services = table(read_yaml(file), "services") if file else {}
    for name in services if file else ():
        yield _service(str(name), table(services, name), file or checkout)


def _service(name: str, fields: dict[str, Any], file: Path) -> ComposeService:
    build = {"context": fields["build"]} if isinstance(fields.get("build"), str) else table(fields, "build")
    context = (file.parent / str(build.get("context", "."))).resolve() if build else None
    dockerfile = context / str(build.get("dockerfile", "Dockerfile")) if context else None
    if dockerfile and context and dockerfile.is_file() and dockerfile.parent.is_relative_to(context):
        context = dockerfile.parent if _has_own_sources(dockerfile.parent) else context
    health = table(fields, "healthcheck").get("test")
    return ComposeService(
        name=name,
        file=file,
        image=_filled_in(fields.get("image")),
        context=context,
        command=_as_a_line(fields.get("command")) or (_last_command(dockerfile) if dockerfile else None),
        port=_port(fields),
        environment=_environment(fields.get("environment")),
        depends_on=[*map(str, table(fields, "depends_on")), *strings(fields.get("depends_on"))],
        health_check=_health_check(health),
    )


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


def _environment(given: object) -> dict[str, str]:
    pairs = given.items() if isinstance(given, dict) else (one.split("=", 1) for one in strings(given) if "=" in one)
    values = {str(name): _filled_in(value) for name, value in pairs}
    return {name: value for name, value in values.items() if value is not None and re.fullmatch(r"[A-Za-z_]\w*", name)}


def _filled_in(value: object) -> str | None:
    text = _WITH_A_DEFAULT.sub(r"\1", json.dumps(value) if isinstance(value, bool) else str(value))
    return None if value is None or "$" in text else text
