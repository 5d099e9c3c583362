"""Services that run together, each on a port of its own and with fresh data."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base import progress
from polyharness.base.files import remove_tree
from polyharness.base.reaper import STATE_PREFIX
from polyharness.config.services import ServiceSettings
from polyharness.runner.logs import start_afresh
from polyharness.runner.running import Runner
from polyharness.services.ports import reserved
from polyharness.services.relay import Relay
from polyharness.services.service import Service


@dataclass(frozen=True)
class Placed:
    """A service, and where it is to run."""

    settings: ServiceSettings
    repo: str | None
    runner: Runner


def homes(
    services: dict[str, ServiceSettings], repos: Mapping[str, str], needed_by: Callable[[str], str]
) -> dict[str, str]:
    """The repo in whose checkout each starts: its own in `repos`, that of a service that needs it, or `needed_by`."""
    found: dict[str, str] = {}
    for name in reversed(services):
        users = (home for user, home in found.items() if name in services[user].needs)
        found[name] = repos.get(name) or next(users, None) or needed_by(name)
    return found


@dataclass
class Stack:
    services: dict[str, Service] = field(default_factory=dict)
    relays: dict[str, Relay] = field(default_factory=dict)
    calls: Counter[str] = field(default_factory=Counter)
    """By service, those made while `counting`."""

    def variables(self, needs: Iterable[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in needs:
            port = self.services[name].port
            found |= self.services[name].variables(port.twin.getsockname()[1] if name in self.relays else port.number)
        return found

    def folders(self, needs: Iterable[str]) -> list[Path]:
        return [self.services[name].state for name in needs]

    @contextmanager
    def counting(self) -> Iterator[None]:
        before = {name: relay.calls for name, relay in self.relays.items()}
        yield
        self.calls.update({name: relay.calls - before[name] for name, relay in self.relays.items()})

    def check_alive(self, when: str) -> None:
        for service in self.services.values():
            service.check_alive(when)


@contextmanager
def running(placed: Mapping[str, Placed], *, counted: bool, seed: str | None = None) -> Iterator[Stack]:
    """Started in the order given, and ended in reverse. If `counted`, those of a repo are reached through relays."""
    stack = Stack()
    with ExitStack() as held:
        for name, one in placed.items():
            start_afresh(one.runner.log)
            port = held.enter_context(reserved(seed and f"{seed} {name}"))
            state = Path(tempfile.mkdtemp(prefix=STATE_PREFIX)).resolve()
            held.callback(remove_tree, state)
            service = stack.services[name] = Service(name, one.settings, one.repo, one.runner, port, state)
            if counted and one.repo and one.settings.ready is not False:
                stack.relays[name] = Relay(port.twin, _address_of(service), one.settings.ready_path)
                held.enter_context(stack.relays[name].running())
        for name, service in stack.services.items():
            progress.step(f"Starting {name}")
            held.enter_context(service.running(stack.variables(needs := service.settings.needs), stack.folders(needs)))
        yield stack


def _address_of(service: Service) -> Callable[[], tuple[str, int]]:
    """Its host is known only once it has started."""
    return lambda: (service.host, service.port.number)
