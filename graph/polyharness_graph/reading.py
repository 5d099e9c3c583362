"""From one repo's tree to its facts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from polyharness_graph.claims import Claim
from polyharness_graph.files import Files, Memo
from polyharness_graph.layout import Role, is_scaffolding, role_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Problem, Produces, Repo
from polyharness_graph.owners import Rule, read_owners
from polyharness_graph.tree import Tree


@dataclass
class Reading:
    repo: Repo
    owners: list[Rule]
    memo: Memo
    facts: list[Fact] = field(default_factory=list)
    collected: dict[str, Any] = field(default_factory=dict)
    """For each linker, what it will need from this repo."""


def read_repo(repo: Repo, tree: Tree, earlier: Memo | None = None, *, apis: bool = True) -> Reading:
    """`earlier` is the memo of a former reading, which spares the files that have not changed."""
    from polyharness_graph.registry import LINKERS, READERS

    files = Files(repo, tree, earlier)
    reading = Reading(repo, read_owners(files), files.memo)
    for reader in READERS:
        with files.reading(reader.ECOSYSTEM):
            reading.facts.extend(by_role(reader.read(files)))
    for linker in LINKERS:
        with files.reading(linker.ECOSYSTEM):
            if (apis or linker.ECOSYSTEM != "api") and (collected := linker.collect(files)):
                reading.collected[linker.ECOSYSTEM] = collected
    reading.facts.extend(files.problems)
    return reading


@dataclass(frozen=True)
class Claims:
    """One ecosystem in one repo, with the places. The same files give the same order."""

    tree: Tree
    claims: list[Claim]
    products: list[Produces]
    lockfiles: list[Lockfile]
    problems: list[Problem]
    memo: Memo


def read_claims(repo: Repo, tree: Tree, ecosystem: str, earlier: Memo | None = None) -> Claims:
    from polyharness_graph.registry import CLAIM_READERS

    files = Files(repo, tree, earlier)
    found: list[Claim | Fact] = []
    for reader in CLAIM_READERS[ecosystem]:
        with files.reading(ecosystem):
            found.extend(reader.claims(files))
    claims = [one for one in found if isinstance(one, Claim)]
    products = [one for one in by_role(one for one in found if isinstance(one, Produces)) if isinstance(one, Produces)]
    lockfiles = [one for one in found if isinstance(one, Lockfile)]
    return Claims(tree, claims, products, lockfiles, list(files.problems), files.memo)


def by_role(facts: Iterable[Fact]) -> Iterator[Fact]:
    """A test suite's manifest publishes nothing, and all that it needs is for development."""
    for fact in facts:
        if isinstance(fact, Produces) and fact.private and is_scaffolding(fact.manifest):
            continue
        if not isinstance(fact, Produces | Consumes) or role_of(fact.manifest) is not Role.TESTS:
            yield fact
        elif isinstance(fact, Consumes):
            yield replace(fact, scope="dev")
