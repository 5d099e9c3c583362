"""The services of all repos, by every name and port that they have."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from polyharness_graph.apis.findings import EVERYONE, NOBODY, OWN_PROJECT, Api
from polyharness_graph.apis.names import name_key, words_of
from polyharness_graph.apis.offers import Service

_ALIAS_STEPS = 3
"""A Kubernetes Service selects a label, which a Deployment has, whose image names the repo."""


class _Spelling(Enum):
    """The ways in which a name can fit a service, the surest first."""

    OWN = auto()
    ALIAS = auto()
    OWN_KEY = auto()
    ALIAS_KEY = auto()
    SHORTENED = auto()
    STEM = auto()


class Services:
    def __init__(self, collected: Mapping[str, Sequence[Api]]) -> None:
        own = [((repo, api.project), api) for repo, apis in collected.items() for api in apis if not api.owner]
        self._all = {service for service, _ in own}
        self._offers = Counter(service for service, api in own if api.is_offer and api.protocol != "queue")
        self._running = {service for service, api in own if api.role in ("serves", "names", "forwards")}
        self._with_ports: set[Service] = set()
        self._names: dict[tuple[_Spelling, str], set[Service]] = defaultdict(set)
        self._found: dict[tuple[str, str], Service | None] = {}
        self._add_own_names()
        aliases = [(repo, api) for repo, apis in collected.items() for api in apis if api.role == "names" and api.name]
        for _ in range(_ALIAS_STEPS):
            for service, name in [(self.owner(repo, api), api.name) for repo, api in aliases]:
                if service:
                    self._add_alias(service, name)
            self._found.clear()

    def has_api(self, service: Service) -> bool:
        return service in self._offers

    def has_port(self, service: Service) -> bool:
        return service in self._with_ports

    def is_running(self, service: Service) -> bool:
        """A library can share a service's name, but nobody calls it."""
        return service in self._running or self.has_api(service)

    def owner(self, repo: str, api: Api) -> Service | None:
        """The service that a row speaks for."""
        for name in api.owner.split() or [OWN_PROJECT]:
            if name == OWN_PROJECT:
                return repo, api.project
            if name.startswith("./") and (built := (repo, name[2:].removesuffix("/src"))) in self._all:
                return built
            is_name = name not in (EVERYONE, NOBODY) and "{" not in name
            if is_name and (found := self.named(posixpath.basename(name.removesuffix("/src")), repo)):
                return found
        return None

    def named(self, name: str, near: str) -> Service | None:
        """The one service of that name or `:port`, in the repo `near` if there are several."""
        if (name, near) not in self._found:
            fitting = self._fitting(name, near)
            fitting = {one for one in fitting if one[0] == near} or fitting
            fitting = set(filter(self.is_running, fitting)) or fitting
            # A repo's name stands for its main service.
            is_clear = len(fitting if name.startswith(":") else {repo for repo, _ in fitting}) == 1
            self._found[name, near] = max(sorted(fitting), key=self._offers.__getitem__) if is_clear else None
        return self._found[name, near]

    def _fitting(self, name: str, near: str) -> set[Service]:
        if name.startswith(":"):
            return self._names.get((_Spelling.ALIAS, name), set())
        exact, key = _exact(name), name_key(name)
        spelled = zip(_Spelling, (exact, exact, key, key, key, _stem(key)), strict=True)
        found = next((self._names[one] for one in spelled if one[1] and one in self._names), set())
        is_telling = key or "gateway" in exact  # Any repo may have a folder `api` or `backend`.
        return found if is_telling else {(repo, project) for repo, project in found if repo == near or project == "."}

    def _add_own_names(self) -> None:
        """A folder's or a repo's name, also less what many of them start with, as in `acme-shop-orders`."""
        names = [(one, name) for one in self._all for name in (one[0].rpartition("/")[2], posixpath.basename(one[1]))]
        distinct = {words_of(name) for _, name in names}
        starts = Counter(words[:length] for words in distinct for length in range(1, len(words)))
        many = max(3, len({repo for repo, _ in self._all}) // 3)
        for service, name in names:
            self._names[_Spelling.OWN, _exact(name)].add(service)
            self._names[_Spelling.OWN_KEY, name_key(name)].add(service)
            self._names[_Spelling.STEM, _stem(name_key(name))].add(service)
            words, owner = words_of(name), words_of(service[0].rpartition("/")[0])
            for length in range(1, len(words)):
                if starts[words[:length]] >= many or words[:length] == owner:
                    self._names[_Spelling.SHORTENED, name_key(" ".join(words[length:]))].add(service)

    def _add_alias(self, service: Service, name: str) -> None:
        if name.startswith(":"):
            self._names[_Spelling.ALIAS, name].add(service)
            self._with_ports.add(service)
        else:
            self._names[_Spelling.ALIAS, _exact(name)].add(service)
            self._names[_Spelling.ALIAS_KEY, name_key(name)].add(service)


def _exact(name: str) -> str:
    return "".join(words_of(name))


def _stem(key: str) -> str:
    """`bid` for `bidding`, and `notif` for `notify` and `notification`."""
    return re.sub(r"(?<=...)(?:(?<=(.))\1?ing|(?<=if)(?:y|ication|ier))$", "", key)
