"""Edges that only a name suggests, as from the image `acme/base` to the repo `base` with its Dockerfile.

They are drawn when no repo says outright that it produces the thing.
"""

import copy
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from polyharness_graph.board import Board, Note, Steps
from polyharness_graph.edges import is_only_run_for_development
from polyharness_graph.files import Files
from polyharness_graph.model import Consumes, Edge, Produces
from polyharness_graph.platforms.dockerfile import dockerfiles
from polyharness_graph.platforms.readers import READERS
from polyharness_graph.platforms.remotes import hosted_name
from polyharness_graph.versions.platforms import RULES

ECOSYSTEM = "platforms"
_SAME_OWNER, _UNKNOWN_OWNER = 0.85, 0.6
# One that many share has a domain to itself, and a folder for each owner.
_SHARED_REGISTRY = re.compile(r"(?!registry\.)[\w-]+\.\w+")
_PUBLISHERS = {"bitnami", "chainguard", "distroless", "k8s", "microsoft", "public"}


class Holdings(NamedTuple):
    owner: str
    """Empty for a repo that is known only as a folder."""
    names: set[tuple[str, str]]
    """What its files could be published as, by ecosystem and less the owner."""
    produces: set[tuple[str, str]]
    consumes: list[Consumes]


def collect(files: Files) -> Holdings:
    again = copy.copy(files)
    again.problems = {}  # The readers have reported theirs.
    facts = [fact for reader in READERS for fact in reader.read(again)]
    owner, _, name = hosted_name(files.repo, files.url).rpartition("/")
    produces = {(fact.ecosystem, fact.package) for fact in facts if isinstance(fact, Produces)}
    folder = f"../{files.repo.rpartition('/')[2].lower()}"
    names = {("docker", folder), ("terraform", folder), *_image_names(files, name, owner)}
    if not owner:
        names |= {row for row in produces if row[0] == "actions"}
        names |= {("git", name), ("terraform", name)} if files.named("*.tf") else {("git", name)}
    uses = (fact for fact in facts if isinstance(fact, Consumes))
    consumes = [use for use in uses if _expected(use) and not is_only_run_for_development(use)]
    return Holdings(owner.partition("/")[0], names, produces, consumes)


def _notes(repo: str, holdings: Holdings, _: Board) -> Iterator[Note]:
    yield from ((("produced", *row), repo) for row in holdings.produces)
    yield from ((("held", *row), (repo, holdings.owner)) for row in holdings.names)


STEPS: Steps = (_notes,)


def link(repo: str, holdings: Holdings, board: Board) -> Iterator[Edge]:
    for use in holdings.consumes:
        if not (expected := _expected(use)) or board.read("produced", use.ecosystem, use.package):
            continue
        owner, name = expected
        rated = {holder: _confidence(owner, its) for holder, its in board.read("held", use.ecosystem, name)}
        fitting = [holder for holder, confidence in rated.items() if confidence]
        if len(fitting) == 1 and (producer := fitting[0]) != repo:
            kind, place = RULES[use.ecosystem].edge_kind, (use.manifest, use.line)
            yield Edge(repo, producer, kind, use.package, *place, rated[producer], use.ecosystem, use.scope)


def _image_names(files: Files, repo_name: str, owner: str) -> Iterator[tuple[str, str]]:
    for path in dockerfiles(files):
        yield "docker", repo_name
        if owner and (folder := posixpath.basename(posixpath.dirname(path))):
            yield "docker", folder.lower()


def _expected(use: Consumes) -> tuple[str, str] | None:
    """The owner and the name that custom gives to the producer. An organisation's own registry implies no owner."""
    if use.origin == "path":
        return "", "/".join((use.location or "").lower().split("/")[:2])
    first, *rest = use.package.split("/")
    if not rest or use.ecosystem == "helm":
        return None
    if use.origin == "git":
        return first, rest[-1]
    if use.ecosystem == "actions":
        return first, "/".join(rest)
    if use.ecosystem == "terraform":
        return first, f"terraform-{rest[-1]}-{rest[-2]}"
    if not _PUBLISHERS.isdisjoint((*first.split("."), *rest[:-1])):
        return None
    if not re.search("[.:]|^localhost$", first):
        return first, rest[-1]
    return rest[0] if rest[1:] and _SHARED_REGISTRY.fullmatch(first) else "", rest[-1]


def _confidence(expected_owner: str, owner: str) -> float:
    if not expected_owner or not owner:
        return _UNKNOWN_OWNER
    return _SAME_OWNER if f"{expected_owner}-".startswith(f"{owner}-") else 0
