"""Joining what repos consume to the repos that produce it."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes, Edge, Produces, Repo

Offer = tuple[str, str, bool]
"""A key to look up, the package's exact name, and whether it is private."""

_GIT_ADDRESS = re.compile(r"(?:[\w+]+://)?(?:[^/@]*@)?(?P<host>[^/:]*)(?::\d+(?=/))?[:/]/*(?P<path>.*?)(?:\.git)?/*")


@dataclass(frozen=True)
class EdgePattern:
    """Globs, in any letter case. For a repo, its last part is enough."""

    consumer: str = "*"
    producer: str = "*"
    name: str = "*"

    def matches(self, consumer: str, producer: str, name: str) -> bool:
        is_named = fnmatchcase(name.casefold(), self.name.casefold())
        return is_named and is_repo_named(consumer, self.consumer) and is_repo_named(producer, self.producer)


def is_repo_named(repo: str, pattern: str) -> bool:
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for name in (repo, repo.rpartition("/")[2]))


def repos_named(repos: Iterable[str], pattern: str) -> list[str]:
    """The same for many, most of which lack even the pattern's plain start."""
    plain = re.split(r"[*?\[]", pattern.casefold())[0]
    return [repo for repo in repos if plain in repo.casefold() and is_repo_named(repo, pattern)]


class Producers:
    """Who produces each package, and which repo is at each address.

    A repo's edges depend on other repos only through the keys that it looks up. They stay as they are until an offer
    under one of those keys comes or goes.
    """

    def __init__(self, repos: Sequence[Repo], produces: Iterable[Produces]) -> None:
        self._at_address: dict[str, str] = {}
        self._by_name: dict[str, list[Produces]] = {}
        self.offers: dict[str, set[Offer]] = {}
        """By repo."""
        for repo in repos:
            if repo.url:
                self._at_address[key := _identity(repo.url)] = repo.name
                self.offers[repo.name] = {(key, "", False)}
        for product in produces:
            self._by_name.setdefault(key := _family(product), []).append(product)
            self.offers.setdefault(product.repo, set()).add((key, product.package, product.private))

    def edges(self, consumes: Iterable[Consumes]) -> tuple[list[Edge], set[str]]:
        """With the keys that were looked up for them."""
        edges, wants = [], set()
        for row in filter(_may_lead_elsewhere, consumes):
            wants.add(family := _family(row))
            addressed = None
            if row.location and row.origin != "path":
                wants.add(address := _identity(row.location))
                addressed = self._at_address.get(address)
            producers = [addressed] if addressed else _producers(row, self._by_name.get(family, []))
            # A git address that is not indexed may be a fork of the repo that has the name.
            certainty = 0.5 if row.origin == "git" and not addressed else 1
            edges += [_edge(row, one, round(certainty / len(producers), 2)) for one in producers if one != row.repo]
        return edges, wants


def _may_lead_elsewhere(row: Consumes) -> bool:
    return row.direct and (row.origin != "path" or _leaves_its_repo(row)) and not is_only_run_for_development(row)


def is_only_run_for_development(row: Consumes) -> bool:
    """What a test set-up starts is no part of the running system."""
    return row.scope == "dev" and rules_for(row.ecosystem).edge_kind == "runtime"


def _edge(row: Consumes, producer: str, confidence: float) -> Edge:
    kind = rules_for(row.ecosystem).edge_kind
    return Edge(row.repo, producer, kind, row.package, row.manifest, row.line, confidence, row.ecosystem, row.scope)


def _producers(row: Consumes, candidates: list[Produces]) -> list[str]:
    """Its own repo first. Of several others, the one that is named after the package, or else all."""
    candidates = [product for product in candidates if product.package == row.package] or candidates
    if any(product.repo == row.repo for product in candidates):
        return []
    repos = sorted({product.repo for product in candidates if not product.private or row.origin != "registry"})
    if len(repos) < 2:
        return repos
    wanted = re.split(r"[/:]", rules_for(row.ecosystem).family(row.package))[-1].casefold()
    return [repo for repo in repos if posixpath.basename(repo).casefold() == wanted] or repos


def _family(row: Produces | Consumes) -> str:
    return f"{row.ecosystem} {rules_for(row.ecosystem).family(row.package).casefold()}"


def _leaves_its_repo(row: Consumes) -> bool:
    return (row.location or "").startswith(("../", "/"))


def _identity(url: str) -> str:
    """The same for a repo's ssh and https addresses."""
    found = _GIT_ADDRESS.fullmatch(url)
    return f"{found['host']}/{found['path']}".casefold() if found else url
