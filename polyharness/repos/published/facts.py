"""What was read from one repo, as a line of JSON.

No edge is in it. Each reader draws those itself, so a line says nothing of any other repo, and published repos join
up with the reader's own exactly as if all had been indexed together.
"""

import dataclasses
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from polyharness.redaction.known_values import names_a_secret
from polyharness_graph.apis.findings import Api
from polyharness_graph.ecosystems.jvm.pom import Pom
from polyharness_graph.ecosystems.unread import Unread
from polyharness_graph.model import Consumes, Lockfile, Problem, Produces, Repo
from polyharness_graph.owners import Rule
from polyharness_graph.platforms.conventions import Holdings
from polyharness_graph.reading import Reading

if TYPE_CHECKING:
    from pydantic import TypeAdapter

OfRepo = TypeVar("OfRepo", Produces, Consumes, Lockfile, Problem)
Redact = Callable[[str], str]

_URL_LOGIN = re.compile(r'://(?!git@)[^/\s"\\]*@')


@dataclass
class PublishedFacts:
    owners: list[Rule] = field(default_factory=list)
    produces: list[Produces] = field(default_factory=list)
    consumes: list[Consumes] = field(default_factory=list)
    lockfiles: list[Lockfile] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # What each linker collected, under its name.
    api: list[Api] = field(default_factory=list)
    maven: dict[str, Pom] = field(default_factory=dict)
    platforms: Holdings | None = None
    unread: Unread = field(default_factory=dict)


def as_line(reading: Reading, redact: Redact) -> bytes:
    """Manifests hold secrets in the address of a dependency, in a POM's properties, and in a service's settings."""
    facts = PublishedFacts(
        reading.owners,
        [fact for fact in reading.facts if isinstance(fact, Produces)],
        [_without_secrets(fact, redact) for fact in reading.facts if isinstance(fact, Consumes)],
        [fact for fact in reading.facts if isinstance(fact, Lockfile)],
        [replace(fact, reason=redact(fact.reason)) for fact in reading.facts if isinstance(fact, Problem)],
        **reading.collected,
    )
    facts.api = [api._replace(value=redact(api.value)) if api.value else api for api in facts.api]
    if facts.platforms:
        uses = [_without_secrets(use, redact) for use in facts.platforms.consumes]
        facts.platforms = facts.platforms._replace(consumes=uses)
    for path, pom in facts.maven.items():
        harmless = {k: redact(v) for k, v in pom.properties.items() if not names_a_secret(re.sub("[.-]", "_", k))}
        facts.maven[path] = replace(pom, properties=harmless)
    for path, (ecosystem, words) in facts.unread.items():
        harmless_words = set(redact("\n".join(words)).split("\n"))
        facts.unread[path] = (ecosystem, {word: line for word, line in words.items() if word in harmless_words})
    text = json.dumps(facts, default=_plain, ensure_ascii=False, separators=(",", ":"))
    return _URL_LOGIN.sub("://", text).encode(errors="replace")


def from_line(line: bytes, repo: Repo) -> Reading:
    """Raises ValueError. Whatever the line says, its facts are about `repo` and about files inside it."""
    facts = _adapter().validate_json(line, strict=True)
    reading = Reading(repo, facts.owners, {})
    reading.facts += _of(repo, facts.produces)
    reading.facts += _of(repo, facts.consumes)
    reading.facts += _of(repo, facts.lockfiles)
    reading.facts += _of(repo, facts.problems)
    holdings = facts.platforms and facts.platforms._replace(consumes=_of(repo, facts.platforms.consumes))
    collected = {"api": facts.api, "maven": facts.maven, "platforms": holdings, "unread": facts.unread}
    reading.collected = {linker: data for linker, data in collected.items() if data}
    paths = {fact.manifest for fact in facts.produces} | {fact.manifest for fact in facts.consumes}
    paths |= {
        *facts.maven,
        *facts.unread,
        *(api.file for api in facts.api),
        *(lockfile.path for lockfile in facts.lockfiles),
    }
    paths |= {use.manifest for use in holdings.consumes} if holdings else set()
    if outside := [path for path in paths if path.startswith("/") or ".." in path.split("/")]:
        raise ValueError(f"{outside[0]} is not inside the repo")
    return reading


def _of(repo: Repo, facts: list[OfRepo]) -> list[OfRepo]:
    return [fact if fact.repo == repo.name else replace(fact, repo=repo.name) for fact in facts]


def _without_secrets(use: Consumes, redact: Redact) -> Consumes:
    if use.origin == "registry" and not use.location:
        return use
    return replace(use, range=use.range and redact(use.range), location=use.location and redact(use.location))


def _plain(value: Any) -> object:
    if isinstance(value, set):
        return sorted(value)
    kind: type = type(value)
    return {name: own for name, default in _defaults(kind) if (own := getattr(value, name)) != default}


@cache
def _defaults(kind: Any) -> list[tuple[str, object]]:
    return [(one.name, one.default) for one in dataclasses.fields(kind)]


@cache
def _adapter() -> "TypeAdapter[PublishedFacts]":
    from pydantic import TypeAdapter

    return TypeAdapter(PublishedFacts)
