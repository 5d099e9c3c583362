"""Calls that a change adds, and that nothing answers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.matching import Offers
from polyharness_graph.apis.offers import Offer
from polyharness_graph.apis.paths import Routes, distinctive
from polyharness_graph.contracts.members import lines_with
from polyharness_graph.contracts.model import Unserved
from polyharness_graph.contracts.operations import segments, signature
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.contracts.wiring import Revisions, Wiring, is_address
from polyharness_graph.model import DoubtfulEdge, Edge

_A_FILE = re.compile(r"/.*\.\w{2,5}$")
_NAMED = 0.85
"""The least confidence of an edge whose host names its service."""


def unserved_calls(wiring: Wiring, bases: Revisions, heads: Revisions, name: str) -> Iterator[Unserved]:
    base, head = bases[name], heads[name]
    before = [api for api in base.apis if api.role == "calls"]
    known = set(map(_identity, before))
    own = Offers(Offer(name, api) for api in head.offers)
    added = [api for api in head.apis if api.role == "calls" and api.protocol != "service"]
    added = [api for api in added if _identity(api) not in known]
    if not (added := [api for api in added if not own.reached_by(api)]):
        return
    were, are = (_by_line(wiring.edges(side, side), name) for side in (bases, heads))
    kept = {_identity(api) for api in head.apis if api.role == "calls"}
    for call in added:
        siblings = [api for api in before if _client(api) == _client(call)]
        replaced = [api for api in siblings if api.file == call.file and _identity(api) not in kept]
        if call.protocol in ("grpc", "queue"):  # These have no host to tell their clients apart.
            siblings = replaced
        answered = [(api, edge) for api in siblings for edge in _answers(api, were)]
        if edges := _answers(call, are):
            if edges[0].producer != name:
                yield from _under_another_prefix(name, call, edges[0], answered, bases.get(edges[0].producer))
            continue
        usual = {edge.producer for _, edge in answered if not isinstance(edge, DoubtfulEdge)}
        is_usual = len(usual) == 1 and 2 * len(answered) >= len(siblings) and not _A_FILE.search(call.name)
        named = _named_provider(wiring, heads, name, call)
        if (provider := named or (usual.pop() if is_usual else None)) and provider != name:
            if provider in heads and _is_served_by(heads[provider], call):
                continue
            if provider not in heads:
                doubt: str | None = "it is known only as it was indexed"
            elif len(answered) < len(siblings):
                doubt = "even before the change, some calls from here matched no route that poly found"
            elif not (named or replaced):
                doubt = "the call may be meant for a service that is not indexed"
            else:
                doubt = _doubt(call, heads[provider])
            yield Unserved(name, call.file, call.line, call.name, provider, doubt)


def _is_served_by(provider: Revision, call: Api) -> bool:
    """Once the provider is known, a route counts even if its path is too common to make an edge on its own."""
    if call.protocol != "http":
        return False
    routes = Routes(Offer(provider.repo, api) for api in provider.offers if api.protocol == "http")
    return any(fit.shared and not distinctive(fit.gateway + fit.base) for fit, _ in routes.reached_by(call.name))


def _identity(call: Api) -> tuple[str, ...]:
    return call.project, call.protocol, signature(call.name)


def _client(call: Api) -> tuple[str, ...]:
    return call.project, call.protocol, call.host


def _by_line(edges: Sequence[Edge], caller: str) -> dict[tuple[str | None, int | None], list[Edge]]:
    found = defaultdict(list)
    for edge in (edge for edge in edges if edge.consumer == caller):
        if not is_address(edge):
            found[edge.file, edge.line].append(edge)
    return found


def _answers(call: Api, edges: dict[tuple[str | None, int | None], list[Edge]]) -> list[Edge]:
    on_its_line = edges.get((call.file, call.line), [])
    return [edge for edge in on_its_line if call.protocol != "graphql" or edge.name == call.name]


def _under_another_prefix(
    repo: str, call: Api, edge: Edge, answered: Sequence[tuple[Api, Edge]], provider: Revision | None
) -> Iterator[Unserved]:
    """The matcher allows for a gateway, so `/v2/orders` reaches `/orders`. The other calls show if there is one."""

    def prefix(one: Api, route: str) -> list[str]:
        return segments(one.name)[: -len(segments(route)) or None]

    routes = [(api, its.name) for api, its in answered if its.producer == edge.producer]
    in_code = provider.code_behind if provider else {}
    usual = [prefix(api, name) for api, route in routes for name in (route, in_code.get(route, route))]
    if call.protocol == "http" and usual and prefix(call, edge.name) not in [[], *usual]:
        yield Unserved(repo, call.file, call.line, call.name, edge.producer, f"a gateway may lead it to {edge.name}")


def _named_provider(wiring: Wiring, heads: Revisions, caller: str, call: Api) -> str | None:
    """Found by asking where the call would lead if every service had its route."""
    if call.protocol != "http" or not call.host:
        return None
    services = {(name, api.project): api for name, one in heads.items() for api in one.offers if api.protocol == "http"}
    offered = [(name, api._replace(name=call.name)) for (name, _), api in services.items() if name != caller]
    edges = wiring.edges(heads, heads, offered) if offered else []
    here = (edge for edge in edges if (edge.consumer, edge.file, edge.line) == (caller, call.file, call.line))
    return next((edge.producer for edge in here if edge.confidence >= _NAMED and edge.name == call.name), None)


def _doubt(call: Api, provider: Revision) -> str | None:
    """It may be served in a way that the readers do not follow."""
    words = [part for part in segments(call.name) if part != "{}"] if call.protocol == "http" else []
    word = words[-1] if words else call.name.rpartition(".")[2]
    pattern = re.compile(rf"""["'`/]{re.escape(word)}["'`/]""" if words else rf"\b{re.escape(word)}\b")
    file, line = next(lines_with(provider, None, word, pattern), (None, None))
    return f"{file}:{line} there names {word}" if file else None
