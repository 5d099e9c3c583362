"""The services of all repos, by every name and port that they have, and the service that an address stands for."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from polyharness_graph.apis.findings import EVERYONE, NOBODY, OWN_PROJECT, Api
from polyharness_graph.apis.names import (
    ADDRESS_WORDS,
    LIST_WORDS,
    is_address,
    is_telling,
    name_key,
    public_domain,
    words_of,
)
from polyharness_graph.apis.offers import Service
from polyharness_graph.apis.urls import as_url, split_url

_FRAMEWORK_WORDS = {"next", "nuxt", "public", "react", "vue", "app", "vite", "expo", "ng", "env", "internal"}
_INFRASTRUCTURE = re.compile(
    r"(?<![a-z])(?:db|database|datasource|sql|mysql|mariadb|postgres(?:ql)?|pg|mongo(?:db)?|redis|valkey|cache|memcached"
    r"|kafka|zookeeper|rabbit(?:mq)?|amqp|nats|broker(?!.?s(?:ervice|vc))|smtp|elastic(?:search)?|cassandra|minio|s3|consul|vault"
    r"|activemq|mosquitto|mqtt|keycloak|zipkin|jaeger|mailhog|maildev|seq)(?![a-z])"
)
# A backend holds the address of its pages in order to link to them, and to let them in.
_PAGES = re.compile(r"frontend|(?:^|\b)(?:web|ui|client|site|website|webapp|webui|spa|dashboard|portal|admin|home)$")
_COMMON_PORTS = {"80", "443", "3000", "4200", "5000", "5173", "8000", "8080", "8443", "8888", "9000", "9090"}
_OWN, _ALIAS, _OWN_KEY, _ALIAS_KEY, _SHORT, _STEM = range(6)
"""The ways in which a name can fit a service, the surest first."""
_BY_HOST, _BY_VARIABLE, _BY_PORT = 0.8, 0.7, 0.6


class Location(NamedTuple):
    service: Service | None = None
    confidence: float = 0
    """That of an edge which rests on the address alone. It is 0 if the address is only a hint."""
    host: str = ""
    """As it is deployed."""


class Directory:
    def __init__(self, collected: Mapping[str, Sequence[Api]]) -> None:
        rows = [(repo, api) for repo, apis in collected.items() for api in apis]
        self._weight = Counter((repo, api.project) for repo, api in rows if api.is_offer and api.protocol != "queue")
        running = {(repo, api.project) for repo, api in rows if not api.owner and api.role != "sets"}
        self._running = {
            (repo, api.project) for repo, api in rows if api.role in ("serves", "names", "forwards") and not api.owner
        }
        self._services = running | self._running
        self._names: dict[tuple[int, str], set[Service]] = defaultdict(set)
        self._found: dict[tuple[str, str], Service | None] = {}
        self._add_own_names()
        aliases = [(repo, api) for repo, api in rows if api.role == "names" and api.name]
        # A Kubernetes Service selects a label, which a Deployment has, whose image names the repo.
        for _ in range(3):
            owners = [(self.owner(repo, api), api.name) for repo, api in aliases]
            for owner, name in owners:
                self._add(name, owner, _ALIAS, _ALIAS_KEY)
            self._found.clear()
        self._with_ports = {one for (_, name), found in self._names.items() if name[:1] == ":" for one in found}
        self._settings: dict[tuple[Service | None, tuple[str, ...]], set[str]] = defaultdict(set)
        for repo, api in rows:
            if api.role == "sets" and ((owner := self.owner(repo, api)) or EVERYONE in api.owner.split()):
                self._settings[owner, words_of(api.name)].add(api.value)

    def owner(self, repo: str, api: Api) -> Service | None:
        """The service that a row speaks for."""
        for name in api.owner.split() or [OWN_PROJECT]:
            if name == OWN_PROJECT:
                return repo, api.project
            if name.startswith("./"):
                folder = name[2:].removesuffix("/src")
                found = (
                    (repo, folder) if (repo, folder) in self._services else self.named(posixpath.basename(folder), repo)
                )
            else:
                found = None if name in (EVERYONE, NOBODY) or "{" in name else self.named(name, repo)
            if found:
                return found
        return None

    def setting(self, service: Service | None, via: str) -> list[str]:
        """What deployments make of the outermost of these settings that they know."""
        for name in via.split():
            shared = self._settings.get((None, words_of(name))) if is_telling(name) else None
            if values := self._settings.get((service, words_of(name))) or shared:
                return sorted(values)
        return []

    def locate(self, service: Service, api: Api) -> Location:
        repo = service[0]
        deployed = (split_url(as_url(value)).host for value in self.setting(service, api.via) if value[:1] != "/")
        hosts = [host for host in (*(() if api.owner else deployed), api.host) if host]
        is_link = api.protocol == "service" and any(self._is_link(name) for name in api.via.split())
        if any(_INFRASTRUCTURE.search(" ".join(words_of(name))) for name in api.via.split()):
            return Location(host=api.host)
        for host in hosts:
            if not host.startswith(("{", "localhost")) and (found := self._at(host, repo)):
                return Location(found, 0 if is_link else _BY_HOST, host)
        if not hosts or (
            all(public_domain(host) or _INFRASTRUCTURE.search(host) for host in hosts[:1] if host[0] != "{")
            and hosts[0][0] != "{"
        ):
            return Location(host=next(iter(hosts), ""))
        port = api.host.rpartition(":")[2]
        listener = (
            self.named(f":{port}", repo) if api.host.startswith(("{", "localhost")) and port.isdecimal() else None
        )
        for name in reversed(api.via.split()):
            if (is_address(name) or port.isdecimal()) and (found := self._by_variable(name, service)):
                if listener not in (None, found, service) and found in self._with_ports:
                    return Location(listener, 0 if is_link else _BY_PORT, f"localhost:{port}")  # It passes the call on.
                return Location(found, 0 if is_link or public_domain(api.host) else _BY_VARIABLE, api.host)
        if listener:
            is_sure = port not in _COMMON_PORTS and not is_link and (api.role == "forwards" or api.protocol == "http")
            return Location(listener, _BY_PORT if is_sure else 0, api.host)
        return Location(host=api.host)

    def has_api(self, service: Service) -> bool:
        return bool(self._weight[service])

    def is_running(self, service: Service) -> bool:
        """A library can share a service's name, but nobody calls it."""
        return service in self._running or self.has_api(service)

    def named(self, name: str, near: str) -> Service | None:
        """The one service of that name, in the repo `near` if there are several."""
        if (name, near) not in self._found:
            exact, key = _exact(name), name_key(name)
            spellings = (
                (_OWN, exact),
                (_ALIAS, exact),
                (_OWN_KEY, key),
                (_ALIAS_KEY, key),
                (_SHORT, key),
                (_STEM, _stem(key)),
            )
            fitting = next((self._names[one] for one in spellings if one[1] and one in self._names), set())
            if not key and name[:1] != ":" and "gateway" not in name.lower():  # Such as `api` or `backend`.
                fitting = {one for one in fitting if one[0] == near or one[1] == "."}
            fitting = {one for one in fitting if one[0] == near} or fitting
            fitting = set(filter(self.is_running, fitting)) or fitting
            is_one_repo = len({repo for repo, _ in fitting}) == 1 and (name[:1] != ":" or len(fitting) == 1)
            self._found[name, near] = max(sorted(fitting), key=self._weight.__getitem__) if is_one_repo else None
        return self._found[name, near]

    def _at(self, host: str, repo: str) -> Service | None:
        name = host.partition(":")[0]
        domain = public_domain(name)
        found = self.named(name, repo) if "." in name and not domain else None
        found = found or (
            None if _INFRASTRUCTURE.search(name.lower().partition(".")[0]) else self.named(name.partition(".")[0], repo)
        )
        return found if found and (not domain or domain == found[0].partition("/")[0].lower()) else None

    def _by_variable(self, name: str, reader: Service) -> Service | None:
        """`ORDERS_URL` and `clients.orders.base-url` name a service. `GITHUB_ORDERS_URL` does not."""
        for part in reversed(name.split(".")):
            words = [word for word in words_of(part) if word not in ADDRESS_WORDS | _FRAMEWORK_WORDS | {"client"}]
            words = words[max((at + 1 for at, word in enumerate(words[:-1]) if word in LIST_WORDS), default=0) :]
            if name_key(" ".join(words)) or "gateway" in words:
                own = _common_start(words, words_of(reader[0].rpartition("/")[2]))
                return self.named("-".join(words), reader[0]) or (
                    self.named("-".join(words[own:]), reader[0]) if own else None
                )
        return None

    def _is_link(self, variable: str) -> bool:
        words = words_of(variable)
        return words[-1:] != ("addr",) and bool(
            _PAGES.search("".join(word for word in words if word not in ADDRESS_WORDS))
        )

    def _add_own_names(self) -> None:
        """A folder's or a repo's name, also less what most of them start with, as in `acme-shop-orders`."""
        names = {one: (one[0].rpartition("/")[2], posixpath.basename(one[1])) for one in self._services}
        distinct = {words_of(name) for pair in names.values() for name in pair} - {()}
        starts = Counter(words[:length] for words in distinct for length in range(1, len(words)))
        least = max(3, len({pair[0] for pair in names.values()}) // 3)
        for service, pair in names.items():
            for name in pair:
                self._add(name, service, _OWN, _OWN_KEY)
                self._names[_STEM, _stem(name_key(name))].add(service)
                words, owner = words_of(name), words_of(service[0].rpartition("/")[0])
                shared = [
                    length
                    for length in range(1, len(words))
                    if starts[words[:length]] >= least or words[:length] == owner
                ]
                for length in shared:
                    self._names[_SHORT, name_key(" ".join(words[length:]))].add(service)

    def _add(self, name: str, service: Service | None, exactly: int, by_key: int) -> None:
        if service:
            self._names[exactly, _exact(name)].add(service)
            self._names[by_key, "" if name[:1] == ":" else name_key(name)].add(service)


def _exact(name: str) -> str:
    return name if name.startswith(":") else "".join(words_of(name))


def _stem(key: str) -> str:
    """`bid` for `bidding`, and `notif` for `notify` and `notification`."""
    return re.sub(r"(?<=...)(?:(?<=(.))\1?ing|(?<=if)(?:y|ication|ier))$", "", key)


def _common_start(one: Iterable[str], other: Iterable[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), 0)
