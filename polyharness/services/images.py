"""How to start what a compose file takes from an image: with this machine's own program, or else in a container."""

import re
import shutil
from shlex import quote
from typing import NamedTuple

from polyharness.services.compose import ComposeService

_USUAL_PORTS = {
    "postgres": 5432,
    "postgis": 5432,
    "mysql": 3306,
    "mariadb": 3306,
    "mongo": 27017,
    "redis": 6379,
    "valkey": 6379,
    "memcached": 11211,
    "rabbitmq": 5672,
    "nats": 4222,
    "elasticsearch": 9200,
    "minio": 9000,
}


class Start(NamedTuple):
    command: str
    ready: str | None


def start_of(service: ComposeService, port: int | None) -> Start | None:
    """`port` is the one at which others call it, if they say."""
    program = re.split("[:@]", (service.image or "").rpartition("/")[2])[0]
    if program == "postgres" and (shutil.which("initdb") or shutil.which("pg_config")):
        return _postgres(service.environment)
    if program in ("redis", "valkey") and shutil.which(f"{program}-server") and not service.command:
        return Start(f'{program}-server --bind 127.0.0.1 --port "$PORT" --dir "$POLY_STATE"', None)
    port = port or _USUAL_PORTS.get(program) or service.port
    return _container(service, port) if port and service.image else None


def _postgres(environment: dict[str, str]) -> Start:
    user = environment.get("POSTGRES_USER", "postgres")
    database = environment.get("POSTGRES_DB", user).replace('"', '""')
    path = "" if shutil.which("initdb") else 'PATH="$(pg_config --bindir):$PATH"; '
    create = (
        f'echo {quote(f"CREATE DATABASE {chr(34)}{database}{chr(34)}")} | postgres --single -D "$POLY_STATE" postgres'
    )
    steps = [
        f'initdb --no-sync -A trust -E UTF8 -U {quote(user)} -D "$POLY_STATE"',
        *([] if database == "postgres" else [create]),
        'postgres -F -D "$POLY_STATE" -k "$POLY_STATE" -h 127.0.0.1 -p "$PORT"',
    ]
    return Start(path + " && ".join(steps), f'{path}pg_isready -h 127.0.0.1 -p "$PORT" -U {quote(user)} -d postgres')


def _container(service: ComposeService, port: int) -> Start:
    """The engine accepts connections before the program does, so only its own health check shows that it is ready."""
    variables = "".join(f" -e {quote(f'{name}={value}')}" for name, value in service.environment.items())
    options = f'--rm --init --name "poly-$PORT" -p "127.0.0.1:$PORT:{port}"{variables}'
    check = service.health_check and f'docker exec "poly-$PORT" sh -c {quote(service.health_check)}'
    return Start(f"docker run {options} {quote(service.image or '')} {service.command or ''}".rstrip(), check)
