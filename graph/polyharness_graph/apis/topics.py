"""Which publishers each subscriber hears from, through exchanges, bindings and wildcards."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import AWAITS_REPLY, Api
from polyharness_graph.apis.holes import HOLE, NAMED_HOLE, plain
from polyharness_graph.apis.names import is_telling, words_of
from polyharness_graph.apis.offers import Service, is_own_document
from polyharness_graph.board import Board, Note
from polyharness_graph.model import Edge, EdgeKind

_WILDCARDS = {"*": r"[^./]+", "+": r"[^/]+", "#": ".*", ">": ".+"}
_NO_TOPIC = {"error", "message", "data", "connect", "close", "end", "test", "true", "false", "null", "ping", "default"}
_TYPE = re.compile(r"[A-Z][a-z]\w+")
_BY_NAME, _BY_PATTERN, _BY_VARIABLE = 0.9, 0.8, 0.6


class End(NamedTuple):
    """A publisher or a subscriber, with its topic as it is deployed."""

    service: Service
    repo: str
    """Where it is written."""
    api: Api
    topic: str


def end_notes(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    for end in Topics(board).ends(repo, apis):
        if end.api.value == AWAITS_REPLY:
            yield ("asked", end.service, end.topic), True
        if end.api.is_offer:
            yield ("topics",), end.topic
            keys = (("published", end.topic), ("exchange", end.api.host), ("topic variable", _variable(end.api)))
            yield from ((key, end) for key in keys if key[1])
        elif end.api.role == "binds":
            yield ("bound", end.api.value), end.api
        elif end.api.role == "calls" and end.topic and end.api.value != AWAITS_REPLY:
            yield ("subscribed", end.topic), end


class Topics:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._directory = Directory(board)

    def ends(self, repo: str, apis: Sequence[Api]) -> list[End]:
        return [end for api in apis if api.protocol == "queue" for end in self._ends(repo, api)]

    def matches(self, ends: Iterable[End]) -> Iterator[tuple[End, End, float]]:
        """Each subscriber with a publisher, or each request with its handler, and a confidence."""
        for end in ends:
            # Whoever binds a queue that has no name to go by is the one who reads it.
            is_private = end.api.role == "binds" and not end.api.value and not end.api.file.endswith((".tf", "ml"))
            if end.api.role == "calls" and end.api.value == AWAITS_REPLY:
                handlers = self._board.read("subscribed", end.topic)
                yield from ((end, one, _BY_NAME) for one in handlers if one.service != end.service)
            elif end.api.role == "calls" or is_private:
                heard = dict(self._heard_by(end))
                # A type that a service both makes and handles does not leave it, and publishers declare bindings too.
                is_own = any(one.service == end.service for one in heard)
                if not (is_own and (is_private or _TYPE.fullmatch(end.topic))):
                    yield from ((end, one, sure) for one, sure in heard.items() if one.service != end.service)

    def _heard_by(self, subscriber: End) -> Iterator[tuple[End, float]]:
        topic, exchange = subscriber.topic, subscriber.api.host
        if variable := _variable(subscriber.api):
            others = self._publishers("topic variable", variable)
            yield from ((one, _BY_VARIABLE) for one in others if "{" in one.topic + topic or not (one.topic and topic))
        bindings = self._board.read("bound", topic) if topic and not exchange else []
        for binding in bindings:
            yield from self._routed(binding.host, binding.name)
        if exchange:
            yield from self._routed(exchange, "" if topic == exchange else topic)
        elif topic:
            direct = [(one, sure) for one, sure in self._routed("", topic) if not (bindings and one.api.host)]
            yield from [*direct, *((one, _BY_PATTERN) for one in self._publishers("exchange", topic))]

    def _routed(self, exchange: str, key: str) -> Iterator[tuple[End, float]]:
        """What reaches a binding. Without a key, that is all that the exchange gets."""
        if exchange and key in ("", "#"):
            everything = (*self._publishers("exchange", exchange), *self._publishers("published", exchange))
            yield from ((one, _BY_NAME) for one in everything)
            return
        is_pattern = re.search(r"[*#>+]", key) and is_telling(key)
        pattern = "".join(_WILDCARDS.get(sign, re.escape(sign)) for sign in key)
        pattern = pattern.replace(r"[^./]+", ".+") if ":" in key else pattern
        known = dict.fromkeys(self._board.read("topics")) if is_pattern else ()
        for topic in [name for name in known if re.fullmatch(pattern, name)] if is_pattern else [key]:
            for one in self._publishers("published", topic):
                if not (exchange and one.api.host) or one.api.host == exchange or "{" in exchange + one.api.host:
                    yield one, _BY_VARIABLE if "{" in topic else _BY_PATTERN if is_pattern else _BY_NAME

    def _publishers(self, *key: Hashable) -> list[End]:
        """A service that waits for a reply on a topic is not its publisher."""
        return [end for end in self._board.read(*key) if not self._board.read("asked", end.service, end.topic)]

    def _ends(self, repo: str, api: Api) -> Iterator[End]:
        if not (service := self._directory.services.owner(repo, api)):
            return
        if api.title and not is_own_document(repo, api):
            service = self._directory.services.named(api.title, repo) or service
        deployed = {topic_name(value) for value in self._directory.setting(service, api.via)} - {""}
        for topic in sorted(deployed) or [api.name]:
            yield End(service, repo, api, topic)


def edge_between(subscriber: End, publisher: End | None, confidence: float) -> Edge:
    (consumer, consumer_project), api = subscriber.service, subscriber.api
    producer, producer_project = publisher.service if publisher else ("", None)
    names = [name for name in (publisher.topic if publisher else "", subscriber.topic, api.host) if name]
    name = min(names, key=lambda name: "{" in name, default=f"{{{api.via.rpartition(' ')[2]}}}")
    place = api.file_as_seen_from(consumer, subscriber.repo), api.line
    kind: EdgeKind = "api" if api.role == "calls" and api.value == AWAITS_REPLY else "queue"
    return Edge(
        consumer, producer, kind, name, *place, confidence, "queue", "runtime", consumer_project, producer_project
    )


def topic_name(template: str) -> str:
    """A topic's own name, also from its ARN or URL. One that is set elsewhere is `{NAME}`, if that name is telling."""
    text = plain(template).strip().removeprefix("#{").strip("'")
    text = re.sub(r"^arn:.*:|^(?:https?|amqps?)://.*/|^/(?:queues?|topics?|exchanges?)/|^projects/.*/", "", text)
    if hole := NAMED_HOLE.fullmatch(text):
        name = hole["name"][1:]
        last = name if hole["name"][0] == "$" else ".".join(name.split(".")[-2:])
        is_constant = hole["name"][0] == "$" or last.rpartition(".")[2][:1].isupper() or last[:1].isupper()
        return f"{{{last}}}" if is_constant and is_telling(last) else ""
    known = HOLE.sub("", text)
    if not re.fullmatch(r"[\w.:/*#>+-]*[A-Za-z]{2}[\w.:/*#>+-]*", known) or known.lower() in _NO_TOPIC:
        return ""
    return text if known == text else HOLE.sub("*", text) if is_telling(known) else ""


def _variable(api: Api) -> tuple[str, ...]:
    """Two ends that take their topic from variables of one telling name mean the same, even if it is not known."""
    name = api.via.rpartition(" ")[2]
    return (
        words_of(name)[-6:]
        if (is_telling(name) and not name[:1].islower()) or ("." in name and is_telling(name))
        else ()
    )
