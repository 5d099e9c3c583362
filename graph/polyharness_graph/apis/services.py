"""The services of all repos, by every name and port that they have."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from polyharness_graph.apis.findings import EVERYONE, NOBODY, OWN_PROJECT, Api
from polyharness_graph.apis.names import name_key, words_of
from polyharness_graph.apis.offers import Service
from polyharness_graph.board import Board, Note, Overall, Steps

Running = dict[Service, bool]
"""Services, each with whether it is running."""

_SPELLINGS = ("own name", "alias", "own key", "alias key", "shortened key", "stem")
"""The ways in which a name can fit a service, the surest first."""


class _Profile(NamedTuple):
    offers: int = 0
    is_running: bool = False


class Services:
    def __init__(self, board: Board) -> None:
        self._board = board

    def has_api(self, service: Service) -> bool:
        return _profile(self._board, service).offers > 0

    def has_port(self, service: Service) -> bool:
        return bool(self._board.read("port", *service))

    def is_running(self, service: Service) -> bool:
        """A library can share a service's name, but nobody calls it."""
        return _profile(self._board, service).is_running

    def owner(self, repo: str, api: Api) -> Service | None:
        """The service that a row speaks for."""
        for name in api.owner.split() or [OWN_PROJECT]:
            if name == OWN_PROJECT:
                return repo, api.project
            if name.startswith("./") and self._board.read("service", *(built := (repo, name[2:].removesuffix("/src")))):
                return built
            is_name = name not in (EVERYONE, NOBODY) and "{" not in name
            if is_name and (found := self.named(posixpath.basename(name.removesuffix("/src")), repo)):
                return found
        return None

    def named(self, name: str, near: str) -> Service | None:
        """The one service of that name or `:port`, in the repo `near` if there are several."""
        by_repo, from_elsewhere = self._board.derived(_bearers, name)
        return _main(self._board, name, by_repo[near]) if near in by_repo else from_elsewhere


def _bearers(board: Board, name: str) -> tuple[dict[str, Running], Service | None]:
    """By repo, and the one that is meant in any other repo. Thousands can share a port or the name of a folder."""
    exact, key = _exact(name), name_key(name)
    spelled = zip(_SPELLINGS, (exact, exact, key, key, key, _stem(key)), strict=True)
    keys = [("alias", name)] if name.startswith(":") else [one for one in spelled if one[1]]
    found: Running = dict(next(filter(None, (board.read(*one) for one in keys)), ()))
    by_repo: dict[str, Running] = {}
    for service, is_running in found.items():
        by_repo.setdefault(service[0], {})[service] = is_running
    is_telling = name.startswith(":") or key or "gateway" in exact  # Any repo may have a folder `api` or `backend`.
    return by_repo, _main(board, name, {one: found[one] for one in found if is_telling or one[1] == "."})


def _main(board: Board, name: str, bearers: Running) -> Service | None:
    """A repo's name stands for its main service."""
    fitting = [service for service, is_running in bearers.items() if is_running] or list(bearers)
    is_clear = len(fitting if name.startswith(":") else {repo for repo, _ in fitting}) == 1
    return max(sorted(fitting), key=lambda service: _profile(board, service).offers) if is_clear else None


def _profile(board: Board, service: Service) -> _Profile:
    return next(iter(board.read("service", *service)), _Profile())


def _own_names(repo: str, apis: Sequence[Api], _: Board) -> Iterator[Note]:
    """A folder's and a repo's."""
    for service, profile in _profiles(repo, apis).items():
        yield ("service", *service), profile
        for name in _names_of(service):
            yield ("names",), (repo, words_of(name))
            for key in (("own name", _exact(name)), ("own key", name_key(name)), ("stem", _stem(name_key(name)))):
                yield key, (service, profile.is_running)


def _common_starts(board: Board) -> Iterator[Note]:
    names = board.read("names")
    distinct = {words for _, words in names}
    starts = Counter(words[:length] for words in distinct for length in range(1, len(words)))
    many = max(3, len({repo for repo, _ in names}) // 3)
    return ((("common start", start), True) for start, count in starts.items() if count >= many)


def _shortened_names(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    """Less their owner, or what many of them start with, as in `acme-shop-orders`."""
    owner = words_of(repo.rpartition("/")[0])
    for service, profile in _profiles(repo, apis).items():
        for words in map(words_of, _names_of(service)):
            for length in range(1, len(words)):
                if words[:length] == owner or board.read("common start", words[:length]):
                    yield ("shortened key", name_key(" ".join(words[length:]))), (service, profile.is_running)


def _aliases(repo: str, apis: Iterable[Api], board: Board) -> Iterator[Note]:
    services = Services(board)
    for api in apis:
        if api.role == "names" and api.name and (service := services.owner(repo, api)):
            bearer = service, services.is_running(service)
            if api.name.startswith(":"):
                yield from ((("alias", api.name), bearer), (("port", *service), True))
            else:
                yield from ((("alias", _exact(api.name)), bearer), (("alias key", name_key(api.name)), bearer))


def _aliases_of_aliases(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    return _aliases(repo, (api for api in apis if api.owner), board)


# A Kubernetes Service selects a label, which a Deployment has, whose image names the repo. That takes three steps.
STEPS: Steps = (_own_names, Overall(_common_starts), _shortened_names, _aliases, *[_aliases_of_aliases] * 2)


def _profiles(repo: str, apis: Sequence[Api]) -> dict[Service, _Profile]:
    own = [api for api in apis if not api.owner]
    offers = Counter(api.project for api in own if api.is_offer and api.protocol != "queue")
    running = {api.project for api in own if api.role in ("serves", "names", "forwards")}.union(offers)
    return {(repo, one): _Profile(offers[one], one in running) for one in sorted({api.project for api in own})}


def _names_of(service: Service) -> list[str]:
    repo, project = service
    return [name for name in (repo.rpartition("/")[2], posixpath.basename(project)) if name != "."]


def _exact(name: str) -> str:
    return "".join(words_of(name))


def _stem(key: str) -> str:
    """`bid` for `bidding`, and `notif` for `notify` and `notification`."""
    return re.sub(r"(?<=...)(?:(?<=(.))\1?ing|(?<=if)(?:y|ication|ier))$", "", key)
