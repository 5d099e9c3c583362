"""Finding what a question is about, a package, a repo or an API, with the facts that concern it."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from polyharness_graph.ecosystems.registry import RULES, rules_for
from polyharness_graph.model import SERVICE_KINDS, Consumes, Edge, Lockfile, Produces
from polyharness_graph.question import Question

if TYPE_CHECKING:
    from polyharness_graph.graph import Graph

Package = tuple[str, str]
"""An ecosystem, and a name in it."""
_WITHOUT_ROWS = (*SERVICE_KINDS, "manual")


@dataclass
class Subject:
    name: str
    kind: Literal["package", "repo", "api"]
    producers: list[str]
    products: list[Produces] = field(default_factory=list)
    rows: list[Consumes] = field(default_factory=list)
    lockfiles: list[Lockfile] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    """The ties that no row stands for: calls, and edges from config."""

    def ecosystems(self) -> set[str]:
        facts: list[Produces | Consumes | Lockfile] = [*self.products, *self.rows, *self.lockfiles]
        return {fact.ecosystem for fact in facts}


def find_subject(graph: "Graph", question: Question) -> Subject | None:
    package, repo = _package(graph, question), _repo_named(graph, question.name)
    if package and repo and _is_only_a_root(package, repo):
        return _repo(graph, repo, question)
    if package and repo in package.producers and not (question.version or question.ecosystem):
        # One name for a repo and for its package. With no version, the repo's callers are meant too.
        package.edges += [edge for edge in _edges_to(graph, [repo]) if edge.kind in SERVICE_KINDS]
    return package or (_repo(graph, repo, question) if repo else None)


def _is_only_a_root(package: Subject, repo: str) -> bool:
    """A monorepo's private manifest is often named after the repo, and nobody asks who installs that."""
    facts: list[Produces | Consumes | Lockfile] = [*package.products, *package.rows, *package.lockfiles]
    return (
        all(one.private for one in package.products)
        and bool(package.products)
        and {one.repo for one in facts} == {repo}
    )


def find_artifact(graph: "Graph", question: Question) -> Subject | None:
    """A package by a short form of its name, as long as only one has that."""
    short, names = question.name.casefold(), graph.index.package_names()
    asked = [ecosystem for ecosystem in RULES if question.ecosystem in (None, ecosystem)]
    found = {
        (one, name)
        for name in names
        if short in name.casefold()
        for one in asked
        if RULES[one].is_short_for(short, name.casefold())
    }
    if len(found) != 1:
        return None
    ecosystem, name = found.pop()
    return _package(graph, replace(question, name=name, ecosystem=ecosystem))


def find_api(graph: "Graph", text: str) -> Subject | None:
    from polyharness_graph import api_query as query

    if not (usage := query.find_api(graph.index, text)):
        return None
    calls = [call for call in usage.calls if not graph.is_removed(call.consumer, call.producer, call.name)]
    by_hand = [edge for edge in graph.added if edge.name in (text, usage.name)]
    return Subject(usage.name, "api", usage.producers, edges=calls + by_hand)


def suggestions(graph: "Graph", name: str) -> list[str]:
    from polyharness_graph.api_query import api_names

    known = [*graph.index.package_names(), *graph.repo_names, *api_names(graph.index, name)]
    spelling = {text.casefold(): text for text in known}
    name = name.casefold()
    by_last_part = sorted(text for text in spelling if re.split(r"[/:]", re.sub(r"/v\d+$", "", text))[-1] == name)
    near = difflib.get_close_matches(name, spelling, n=3, cutoff=0.65)
    return [spelling[text] for text in dict.fromkeys([*by_last_part, *near])][:3]


def _package(graph: "Graph", question: Question) -> Subject | None:
    ecosystems = [question.ecosystem] if question.ecosystem else RULES
    packages = {(ecosystem, rules_for(ecosystem).normalise(question.name).casefold()) for ecosystem in ecosystems}
    products = _products(graph, packages)
    for ecosystem, name in list(packages):
        rules = rules_for(ecosystem)
        if question.version and (products or rules.family(name) == name):
            packages |= {(ecosystem, other) for other in rules.names_up_to(name, question.version)}
    subject = _with_users(graph, Subject(question.name, "package", [], _products(graph, packages)), packages)
    if not subject.ecosystems():
        return None
    names = {product.package for product in subject.products} | {row.package for row in subject.rows}
    subject.name = names.pop() if len(names) == 1 else question.name
    subject.producers = sorted(_producers(graph, subject))
    _add_other_ties(graph, subject)
    return subject


def _producers(graph: "Graph", subject: Subject) -> set[str]:
    """Whoever publishes it. Failing that, where its users' edges lead, as for an image or a git dependency."""
    if public := {product.repo for product in subject.products if not product.private}:
        return public
    packages = {(row.ecosystem, row.package) for row in subject.rows}
    edges = (edge for name in _names(packages) for edge in graph.edges_for(name))
    reached = {edge.producer for edge in edges if (edge.ecosystem, edge.name) in packages}
    users = {row.repo for row in subject.rows}
    return reached or {product.repo for product in subject.products if users <= {product.repo}}


def _add_other_ties(graph: "Graph", subject: Subject) -> None:
    """Edges from config, and git dependencies that know the package by another name."""
    if not subject.producers:
        return
    edges = _edges_to(graph, subject.producers)
    names, ecosystems = {row.package for row in subject.rows} | {subject.name}, subject.ecosystems()
    subject.edges = [edge for edge in edges if edge.kind == "manual"]
    strangers = {edge.name for edge in edges if edge.ecosystem in ecosystems} - names
    unproduced = {name for name in strangers if not any(graph.index.rows(Produces, name))}
    subject.rows += [
        row for row in _rows_behind(graph, (e for e in edges if e.name in unproduced)) if row.origin == "git"
    ]


def _repo(graph: "Graph", repo: str, question: Question) -> Subject:
    def is_asked(ecosystem: str | None) -> bool:
        return question.ecosystem in (None, ecosystem)

    products = [row for row in graph.index.rows_of(repo, Produces) if not row.private and is_asked(row.ecosystem)]
    packages = {(row.ecosystem, row.package.casefold()) for row in products}
    subject = _with_users(graph, Subject(repo, "repo", [repo], products), packages)
    edges = [edge for edge in _edges_to(graph, [repo]) if is_asked(edge.ecosystem)]
    subject.rows = [*_rows_behind(graph, edges), *(row for row in subject.rows if not row.direct)]
    subject.lockfiles = [lockfile for lockfile in subject.lockfiles if lockfile.repo != repo]
    subject.edges = [edge for edge in edges if edge.kind in _WITHOUT_ROWS]
    return subject


def _repo_named(graph: "Graph", text: str) -> str | None:
    ending = f"/{text.casefold()}"
    names = [name for name in graph.repo_names if f"/{name.casefold()}".endswith(ending)]
    return text if text in names else names[0] if len(names) == 1 else None


def _products(graph: "Graph", packages: set[Package]) -> list[Produces]:
    found = ((name, row) for name in _names(packages) for row in graph.index.rows(Produces, name))
    return [row for name, row in found if (row.ecosystem, name) in packages]


def _with_users(graph: "Graph", subject: Subject, packages: set[Package]) -> Subject:
    for name in _names(packages):
        subject.rows += [row for row in graph.index.rows(Consumes, name) if (row.ecosystem, name) in packages]
        subject.lockfiles += [lock for lock in graph.index.lockfiles(name) if (lock.ecosystem, name) in packages]
    return subject


def _names(packages: set[Package]) -> list[str]:
    return sorted({name for _, name in packages if name})


def _edges_to(graph: "Graph", producers: list[str]) -> list[Edge]:
    return [edge for producer in producers for edge in graph.edges_to(producer) if edge.consumer != producer]


def _rows_behind(graph: "Graph", edges: Iterable[Edge]) -> list[Consumes]:
    places = {(edge.name, edge.consumer, edge.file, edge.line) for edge in edges if edge.kind not in _WITHOUT_ROWS}
    rows = (row for name in sorted({place[0] for place in places}) for row in graph.index.rows(Consumes, name))
    return [row for row in rows if row.direct and (row.package, row.repo, row.manifest, row.line) in places]
