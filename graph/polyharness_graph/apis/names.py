"""Whether a host or a variable names a service: `orders.internal` and `ORDERS_URL` both name `order-service`."""

import re
import string
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ROLE_SUFFIX = re.compile(r"(?<=..)(?:microservice|service|svc|server|api)$")
_GENERIC = frozenset(
    re.findall(
        r"\w+",
        """addr address api app apis backend base cfg cluster com conf config current default endpoint env environ
        example gateway get getenv host hostname http https import internal local localhost meta microservice ms next
        opts options origin path port prefix process prod production public react root scheme self server service
        services settings src srv staging svc this upstream uri url vite""",
    )
)
_PUBLIC_HOST = re.compile(
    r"(?:^|[.}])([a-z0-9-]+)\.(?:com?\.[a-z]{2}|com|org|net|edu|gov|dev|app|cloud|[a-z]{2})(?::.*)?$"
)
_OF_ANY_MESSAGE = frozenset(
    re.findall(
        r"\w+",
        """amqp arn aws base bus channel cloud command consumer custom data destination domain dto envelope error
        event events exchange id in input integration kafka key message messages mq msg name nats notification object
        out output payload producer queue queues rabbit rabbitmq redis request response result routing sns spring sqs
        stream string subject subjects t task topic topics type value""",
    )
)
ADDRESS_WORDS = {
    "url",
    "uri",
    "host",
    "hostname",
    "hostandport",
    "hostport",
    "addr",
    "address",
    "endpoint",
    "base",
    "http",
    "grpc",
    "target",
}
LIST_WORDS = {"services", "urls", "clients", "endpoints", "hosts", "apis"}
_SECRET = re.compile(
    r"(?i)passw|pwd|secret|token(?!.?ur)|credential|(?:api|access|private|auth|sign\w*)[_.-]?key|connection"
)


@lru_cache(maxsize=16384)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD.findall(text)))


def is_telling(name: str) -> bool:
    """Whether a name says what it is about, as `ORDERS_QUEUE` does and `QUEUE_NAME` does not."""
    return any(len(word) > 1 and word not in _OF_ANY_MESSAGE for word in _own_words(name))


def is_address(name: str) -> bool:
    """As `ORDERS_URL` and `endpoints.orders` are."""
    return not (ADDRESS_WORDS.isdisjoint(words_of(name)[-2:]) and LIST_WORDS.isdisjoint(words_of(name)))


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def name_key(name: str) -> str:
    """What the spellings of one service's name have in common."""
    return key_of(_own_words(name))


@lru_cache(maxsize=4096)
def service_keys(repo: str, project: str) -> frozenset[str]:
    """The names that a project goes by: its folder's and its repo's, with and without the owner's."""
    owner, _, name = repo.rpartition("/")
    spellings = [_own_words(name), _own_words(project.rpartition("/")[2])]
    spellings += [[word for word in words if word not in _own_words(owner)] for words in spellings]
    return frozenset(map(key_of, spellings)) - {""}


def names_service(target: str, repo: str, project: str) -> bool:
    return not target_keys(target).isdisjoint(service_keys(repo, project))


@lru_cache(maxsize=4096)
def target_keys(target: str) -> frozenset[str]:
    """The services that a call's host could name: each whole label of a host, or any run of a variable's words."""
    if domain := public_domain(target):
        target = target[: target.lower().rindex(domain)]
    if not target.startswith("{"):
        labels = [_own_words(label) for label in target.partition(":")[0].split(".")]
        # `orders-2` is a service of that name, or else a replica of `orders`.
        unnumbered = [[word for word in words if not word.isdecimal()] for words in labels]
        return frozenset(map(key_of, labels + unnumbered)) - {""}
    words = [word for word in _own_words(re.sub(r":\d+$", "", target))[:12] if word != "client"]
    runs = (words[start:end] for start in range(len(words)) for end in range(start + 1, len(words) + 1))
    return frozenset(key_of(run) for run in runs if len(run) > 1 or len(run[0]) > 2 or len(words) == 1) - {""}


@lru_cache(maxsize=4096)
def public_domain(target: str) -> str | None:
    """`github` for `api.github.com`. None for a variable, an IP address or a name inside a cluster."""
    host = _PUBLIC_HOST.search(target.lower())
    return host[1] if host and host[1] != "example" else None


def _own_words(text: str) -> list[str]:
    return [word for word in words_of(text) if word not in _GENERIC]


def key_of(words: list[str]) -> str:
    return _ROLE_SUFFIX.sub("", "".join(words).lstrip(string.digits)).removesuffix("s")
