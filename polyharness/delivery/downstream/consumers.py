"""The repos that this change can reach, and why each may be one."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.delivery.downstream.knowledge import Knowledge
from polyharness.repos.address import Address
from polyharness_graph.model import SERVICE_KINDS, Consumes, Edge, Lockfile, Produces, Repo

Role = Literal["user", "maybe", "caller"]
"""Only installing tells whether a `maybe` gets the upstream. Nothing can run a `caller` together with it."""


@dataclass(frozen=True)
class Candidate:
    name: str
    role: Role
    why: str
    address: Address | None = None
    obstacle: PolyError | None = None
    """Why it cannot be tested."""

    @property
    def identity(self) -> str:
        return self.address.identity if self.address else self.name


class Reach:
    def __init__(self, knowledge: Knowledge, config: Config, *, all_packages: bool) -> None:
        self._knowledge, self._config, self._graph = knowledge, config, knowledge.graph
        self._name, self._all_packages = knowledge.upstream.name, all_packages
        self.products = [fact for fact in knowledge.base.facts if isinstance(fact, Produces)]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The surest reason counts."""
        found: dict[str, Candidate] = {}
        for one in (*self._users, *self._possible_users(), *self._others()):
            found.setdefault(one.name, one)
        found.pop(self._name, None)
        return sorted(found.values(), key=lambda one: one.name)

    @property
    def spared(self) -> int:
        """How many repos use only packages that the change leaves alone."""
        users = {edge.consumer for edge in self._edges_to[self._name] if edge.kind == "package"}
        return len(users - {one.name for one in self.candidates})

    @property
    def serves_an_api(self) -> bool:
        return any(api.is_offer for api in self._knowledge.base.collected.get("api", ()))

    @property
    def unread(self) -> int:
        """How many other repos have manifests of a kind that no reader knows."""
        return len({one.repo for one in self._graph.problems if one.kind == "unread"} - {self._name})

    def involved_with(self, name: str) -> set[str]:
        """It, and the repos whose code its tests may run or print."""
        found = [name]
        for one in found:
            found += sorted(self._builds_on[one] - {self._name, *found})
        return set(found)

    def providers_of(self, name: str) -> set[str]:
        return {provider for consumer, provider in self._needed if consumer == name} - {self._name}

    @cached_property
    def touched(self) -> list[Produces]:
        """The packages that hold a changed file, and those built on them. Any other file may be in all of them."""
        folders = {one: posixpath.dirname(one.manifest) for one in self.products}
        holders: set[Produces] = set()
        for path in self._knowledge.upstream.changed_paths():
            around = [folder for folder in folders.values() if folder and path.startswith(f"{folder}/")]
            inside = {one for one, folder in folders.items() if folder in around}
            if self._all_packages or not inside or any(one.private for one in inside):
                return self.products
            holders |= inside
        # A package at the root may be made of any folder.
        touched = [one for one in self.products if one in holders or not folders[one]]
        uses = [fact for fact in self._knowledge.base.facts if isinstance(fact, Consumes)]
        for product in touched:
            names = {one.manifest for one in uses if one.package.casefold() == product.package.casefold()}
            places = set(map(posixpath.dirname, names))
            touched += [one for one in self.products if folders[one] in places and one not in touched]
        return touched

    @cached_property
    def _users(self) -> list[Candidate]:
        spared = {one.package.casefold() for one in self.products} - {one.package.casefold() for one in self.touched}
        edges = [edge for edge in self._edges_to[self._name] if edge.kind in ("package", "manual")]
        found = [
            self._candidate(edge.consumer, "user", f"It uses {edge.name}.")
            for edge in edges
            if edge.kind == "manual" or edge.name.casefold() not in spared
        ]
        found += [
            self._candidate(consumer, "user", "Its tests need this repo's service.")
            for consumer, provider in self._needed
            if provider == self._name
        ]
        return found

    def _possible_users(self) -> Iterator[Candidate]:
        index = self._graph.index
        found = [*self._users]
        for product in (one for one in self.touched if not one.private):
            rows: list[Consumes | Lockfile] = [
                *index.rows(Consumes, product.package),
                *index.lockfiles(product.package),
            ]
            makers = {one.repo for one in index.rows(Produces, product.package) if one.ecosystem == product.ecosystem}
            for name in sorted({one.repo for one in rows if one.ecosystem == product.ecosystem} - makers):
                if not self._graph.is_removed(name, self._name, product.package):
                    found.append(self._candidate(name, "maybe", f"It installs {product.package}."))
        passing_on = list(dict.fromkeys(one.name for one in found if self._passes_on(one.name)))
        for name in passing_on:
            for edge in (one for one in self._edges_to[name] if one.kind == "package" and one.consumer != self._name):
                found.append(self._candidate(edge.consumer, "maybe", "It uses a package that builds on this repo."))
                passing_on += [edge.consumer] * (edge.scope != "dev" and edge.consumer not in passing_on)
        yield from found
        ecosystems = {one.ecosystem for one in self.touched}
        for problem in self._graph.problems:
            if problem.path and problem.kind == "gap" and problem.ecosystem in ecosystems:
                yield self._candidate(problem.repo, "maybe", f"Part of its {problem.path} cannot be read.")

    def _others(self) -> Iterator[Candidate]:
        for edge in self._edges_to[self._name]:
            if edge.kind in SERVICE_KINDS:
                has_link = self._config.for_repo(self._repos[edge.consumer]).link
                yield self._candidate(edge.consumer, "user" if has_link else "caller", f"It calls {edge.name}.")
            elif edge.kind == "runtime":
                obstacle = PolyError(
                    f"It uses {edge.name}, which poly cannot link.", hint="Leave it out with --exclude."
                )
                yield self._candidate(edge.consumer, "user", f"It uses {edge.name}.", obstacle)
        for name in self._knowledge.unread:
            yield self._candidate(name, "maybe", "It may be a consumer.")

    def _passes_on(self, name: str) -> bool:
        """What a repo needs only for its own tests does not reach its users."""
        edges = [edge for edge in self._edges_to[self._name] if edge.consumer == name]
        return name != self._name and not (edges and all(edge.scope == "dev" for edge in edges))

    def _candidate(self, name: str, role: Role, why: str, obstacle: PolyError | None = None) -> Candidate:
        repo = self._knowledge.repos.get(name)
        if not (obstacle := self._knowledge.unread.get(name) or obstacle) and not (repo and repo.indexed):
            hint = "Accept the team's sources with `poly team accept --yes`, or give its URL as a source."
            obstacle = PolyError("Testing it would run code from outside your sources.", hint=hint)
        return Candidate(name, role, why, repo.address if repo else None, obstacle)

    @cached_property
    def _edges_to(self) -> dict[str, list[Edge]]:
        edges = defaultdict(list)
        for edge in self._graph.edges:
            edges[edge.producer].append(edge)
        return edges

    @cached_property
    def _builds_on(self) -> dict[str, set[str]]:
        pairs = [(edge.consumer, edge.producer) for edge in self._graph.edges if edge.kind in ("package", "manual")]
        producers = defaultdict(set)
        for consumer, producer in (*pairs, *self._needed):
            producers[consumer].add(producer)
        return producers

    @cached_property
    def _repos(self) -> dict[str, Repo]:
        return {self._name: self._knowledge.base.repo} | {repo.name: repo for repo in self._graph.repos}

    @cached_property
    def _needed(self) -> list[tuple[str, str]]:
        return self._config.needed_repos(list(self._repos.values()))
