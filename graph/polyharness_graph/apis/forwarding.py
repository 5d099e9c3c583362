"""Where gateways send a request, so that a call through one is matched with the route behind it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.names import public_domain
from polyharness_graph.apis.offers import Service
from polyharness_graph.apis.paths import Segments, distinctive
from polyharness_graph.apis.urls import PARAMETER, endpoint, split_endpoint
from polyharness_graph.board import Board, Note


class _Rule(NamedTuple):
    gateway: Service | None
    """None for an ingress, which is no service."""
    prefix: Segments
    target: Service
    new_prefix: str


def rule_notes(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    directory = Directory(board)
    for api in (api for api in apis if api.role == "forwards"):
        gateway = directory.services.owner(repo, api)
        if target := directory.locate(gateway or (repo, api.project), api).service:
            rule = _Rule(gateway, split_endpoint(api.name)[1], target, api.value)
            yield ("rules of", gateway), rule
            for word in [word for word in rule.prefix if distinctive((word,))][:1]:
                yield ("rules with", word), rule


class Gateways:
    def __init__(self, board: Board) -> None:
        self._board = board

    def __contains__(self, service: Service | None) -> bool:
        return service is not None and bool(self._board.read("rules of", service))

    def forwarded(self, caller: Service, call: Api, named: Service | None) -> Iterator[tuple[Service, str, bool]]:
        """Each service that may get the call, the call as it arrives, and whether it surely takes that gateway."""
        method, segments = split_endpoint(call.name)
        if public_domain(call.host) and not named:
            return
        sure = _longest(self._board.read("rules of", named or caller), segments)
        others = (rule for word in segments[:4] for rule in self._board.read("rules with", word))
        for rule in sure or ([] if named else _longest(list(others), segments)):
            rest = call.name.partition(" ")[2].split("/")[1 + len(rule.prefix) :]
            # A rule for every path says no more than that the caller has a backend.
            is_sure = (
                bool(sure) and bool(named or rule.prefix) and not (call.host and not named and "{" not in call.host)
            )
            yield rule.target, endpoint(method, "/".join([rule.new_prefix, *rest])), is_sure


def _longest(rules: Sequence[_Rule], segments: Segments) -> list[_Rule]:
    fitting = [
        rule
        for rule in rules
        if len(rule.prefix) <= len(segments)
        and all(a in (b, PARAMETER) for a, b in zip(rule.prefix, segments, strict=False))
    ]
    length = max((len(rule.prefix) for rule in fitting), default=0)
    return [rule for rule in fitting if len(rule.prefix) == length]
