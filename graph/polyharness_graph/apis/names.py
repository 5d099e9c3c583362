"""Whether a host or a variable names a service: `orders.internal` and `ORDERS_URL` both name `order-service`."""

import re
import string
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ROLE_SUFFIX = re.compile(r"(?<=..)(?:service|svc|server|api)$")
_GENERIC = frozenset(
    re.findall(
        r"\w+",
        """addr address api app apis backend base cfg cluster com conf config current default endpoint env
        environ example gateway
        get getenv host hostname http https import internal local localhost meta next opts options origin path port
        prefix process prod production public react root scheme self server service services settings src staging svc
        this uri url vite""",
    )
)
_PUBLIC_HOST = re.compile(
    r"(?:^|[.}])([a-z0-9-]+)\.(?:com?\.[a-z]{2}|com|org|net|edu|gov|dev|app|cloud|[a-z]{2})(?::.*)?$"
)


@lru_cache(maxsize=4096)
def service_keys(repo: str, project: str) -> frozenset[str]:
    """The names that a project goes by: its folder's and its repo's, with and without the owner's."""
    owner, _, name = repo.rpartition("/")
    spellings = [_words(name), _words(project.rpartition("/")[2])]
    spellings += [[word for word in words if word not in _words(owner)] for words in spellings]
    return frozenset(map(_key, spellings)) - {""}


def names_service(target: str, repo: str, project: str) -> bool:
    return not target_keys(target).isdisjoint(service_keys(repo, project))


@lru_cache(maxsize=4096)
def target_keys(target: str) -> frozenset[str]:
    """The services that a call's host could name: each whole label of a host, or any run of a variable's words."""
    if domain := public_domain(target):
        target = target[: target.lower().rindex(domain)]
    if "{" not in target:
        labels = [_words(label) for label in target.partition(":")[0].split(".")]
        # `orders-2` is a service of that name, or else a replica of `orders`.
        unnumbered = [[word for word in words if not word.isdecimal()] for words in labels]
        return frozenset(map(_key, labels + unnumbered)) - {""}
    words = [word for word in _words(target)[:12] if word != "client"]
    runs = (words[start:end] for start in range(len(words)) for end in range(start + 1, len(words) + 1))
    return frozenset(_key(run) for run in runs if len(run) > 1 or len(run[0]) > 2 or len(words) == 1) - {""}


@lru_cache(maxsize=4096)
def public_domain(target: str) -> str | None:
    """`github` for `api.github.com`. None for a variable, an IP address or a name inside a cluster."""
    host = _PUBLIC_HOST.search(target.lower())
    return host[1] if host and host[1] != "example" else None


def _words(text: str) -> list[str]:
    return [word for word in map(str.lower, _WORD.findall(text)) if word not in _GENERIC]


def _key(words: list[str]) -> str:
    return _ROLE_SUFFIX.sub("", "".join(words).lstrip(string.digits)).removesuffix("s")
