"""Ports that no other service of poly's has, in any session or experiment on this machine."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from polyharness.base.errors import PolyError

HOST = "127.0.0.1"
# Below the ports that the system gives to outgoing connections, which could take one before the service does.
_FIRST, _COUNT = 20_000, 6_000


@dataclass(frozen=True)
class Port:
    number: int
    twin: socket.socket
    """poly listens on this other port for as long as it has `number`. That is the lock, and a relay can use it."""


@contextmanager
def reserved(seed: str | None = None) -> Iterator[Port]:
    """The same `seed` gives the same port, if that is free."""
    for offset in random.Random(seed).sample(range(_COUNT), 200):
        try:
            twin = socket.create_server((HOST, _FIRST + _COUNT + offset))
        except OSError:
            continue
        with twin:
            if _is_free(_FIRST + offset):
                yield Port(_FIRST + offset, twin)
                return
    hint = f"Stop some of the programs that listen on ports from {_FIRST} to {_FIRST + 2 * _COUNT - 1}."
    raise PolyError("No port is free for a service.", hint=hint)


def answering_host(port: int) -> str | None:
    """Told to listen on `localhost`, some servers take only the IPv6 address."""
    for host in (HOST, "::1"):
        try:
            socket.create_connection((host, port), timeout=1).close()
        except OSError:
            continue
        return host
    return None


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return answering_host(port) is None
