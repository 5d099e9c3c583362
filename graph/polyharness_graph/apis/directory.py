"""The service that an address stands for, by its host, its variable or its port, as the caller is deployed."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyharness_graph.apis import names
from polyharness_graph.apis.findings import EVERYONE, Api
from polyharness_graph.apis.names import public_domain, words_of
from polyharness_graph.apis.offers import Service
from polyharness_graph.apis.services import Services
from polyharness_graph.apis.urls import as_url, split_url
from polyharness_graph.board import Board, Note

_FRAMEWORK_WORDS = {"next", "nuxt", "public", "react", "vue", "app", "vite", "expo", "ng", "env"}
_NO_PART_OF_A_NAME = {*names.ADDRESS_WORDS, *_FRAMEWORK_WORDS, "client", "internal"}
_INFRASTRUCTURE = re.compile(
    r"\b(?:db|database|datasource|sql|mysql|mariadb|postgres(?:ql)?|pg|mongo(?:db)?|redis|valkey|cache|memcached"
    r"|kafka|zookeeper|rabbit(?:mq)?|amqp|nats|activemq|mosquitto|mqtt|broker(?! s(?:ervice|vc))|smtp|mailhog|maildev"
    r"|elastic(?:search)?|cassandra|minio|s 3|consul|vault|keycloak|zipkin|jaeger|seq)\b"
)
_PAGES = re.compile(r"frontend|^(?:web|ui|client|site|website|webapp|webui|spa|dashboard|portal|admin|home)$")
_COMMON_PORTS = {"80", "443", "3000", "4200", "5000", "5173", "8000", "8080", "8443", "8888", "9000", "9090"}
_BY_HOST, _BY_VARIABLE, _BY_PORT = 0.8, 0.7, 0.6


class Location(NamedTuple):
    service: Service | None = None
    confidence: float = 0
    """That of an edge which rests on the address alone. It is 0 if the address is only a hint."""
    host: str = ""
    """As it is deployed."""
    prefix: str = ""
    """The path that a deployment gives with the host."""


class Directory:
    def __init__(self, board: Board) -> None:
        self.services = Services(board)
        self._board = board
        self._located: dict[tuple[object, ...], Location] = {}

    def setting(self, service: Service | None, via: str) -> list[str]:
        """What deployments make of the outermost of these settings that they know."""
        for name in via.split():
            for owner in (service, None) if names.is_telling(name) else (service,):
                if values := self._board.read("setting", owner, words_of(name)):
                    return sorted(set(values))
        return []

    def locate(self, caller: Service, api: Api) -> Location:
        key = (caller, api.role, api.protocol, api.host, api.via, api.owner)
        if key not in self._located:
            found = self._locate(caller, api)
            is_link = api.protocol == "service" and any(map(_is_for_links, api.via.split()))
            self._located[key] = found._replace(confidence=0) if is_link else found
        return self._located[key]

    def _locate(self, caller: Service, api: Api) -> Location:
        if not api.host or _is_infrastructure(api.via):
            return Location(host=api.host)
        values = [] if api.owner else self.setting(caller, api.via)
        deployed = dict(split_url(as_url(value))[:2] for value in values if not value.startswith("/"))
        hosts = [host for host in (*deployed, api.host) if host]
        for host in (host for host in hosts if not _is_local(host)):
            if found := self._by_host(host, caller[0]):
                return Location(found, _BY_HOST, host, deployed.get(host, ""))
        if not _is_local(hosts[0]) and (public_domain(hosts[0]) or _is_infrastructure(hosts[0])):
            return Location(host=hosts[0])
        return self._by_variable_or_port(caller, api)

    def _by_host(self, host: str, repo: str) -> Service | None:
        """The whole host, as in `catalog.api`, or else its first label."""
        name = host.partition(":")[0]
        label, domain = name.partition(".")[0], public_domain(name)
        if _is_infrastructure(label):
            return None
        found = (None if domain else self.services.named(name, repo)) or self.services.named(label, repo)
        return found if found and domain in (None, found[0].partition("/")[0].lower()) else None

    def _by_variable_or_port(self, caller: Service, api: Api) -> Location:
        port = api.host.rpartition(":")[2]
        listener = self.services.named(f":{port}", caller[0]) if _is_local(api.host) else None
        variables = (name for name in reversed(api.via.split()) if names.is_address(name) or port.isdecimal())
        named = next(filter(None, (self._by_variable(name, caller[0]) for name in variables)), None)
        if named and listener not in (None, named, caller) and self.services.has_port(named):
            return Location(listener, _BY_PORT, f"localhost:{port}")  # Another service passes the call on.
        if named:
            return Location(named, 0 if public_domain(api.host) else _BY_VARIABLE, api.host)
        is_sure = listener and port not in _COMMON_PORTS and api.protocol == "http"
        return Location(listener, _BY_PORT if is_sure else 0, api.host)

    def _by_variable(self, variable: str, repo: str) -> Service | None:
        """`ORDERS_URL` and `clients.orders.base-url` name a service. `GITHUB_ORDERS_URL` does not."""
        for part in reversed(variable.split(".")):
            words = [word for word in words_of(part) if word not in _NO_PART_OF_A_NAME]
            words = words[max((at + 1 for at, word in enumerate(words[:-1]) if word in names.LIST_WORDS), default=0) :]
            if names.name_key(" ".join(words)) or "gateway" in words:
                # A service often starts its variables with its own name.
                pairs = zip(words, words_of(repo.rpartition("/")[2]), strict=False)
                own = next((at for at, (word, own_word) in enumerate(pairs) if word != own_word), 0)
                spellings = ("-".join(words), "-".join(words[own:]))
                return next(filter(None, (self.services.named(name, repo) for name in spellings)), None)
        return None


def setting_notes(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    services = Services(board)
    for api in (api for api in apis if api.role == "sets"):
        if (owner := services.owner(repo, api)) or EVERYONE in api.owner.split():
            yield ("setting", owner, words_of(api.name)), api.value


def _is_local(host: str) -> bool:
    return host.startswith(("{", "localhost"))


def _is_infrastructure(name: str) -> bool:
    return _INFRASTRUCTURE.search(" ".join(words_of(name))) is not None


def _is_for_links(variable: str) -> bool:
    """A backend holds the URL of its pages in order to link to them, and to let them in."""
    words = words_of(variable)
    name = "".join(word for word in words if word not in names.ADDRESS_WORDS)
    return words[-1:] != ("addr",) and _PAGES.search(name) is not None
