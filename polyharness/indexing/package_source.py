"""From a package to the repo that it is built from, and the revisions that may hold its locked version."""

import re
from dataclasses import dataclass

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.indexing.metadata import source_url
from polyharness.repos.team_graph import load_graph
from polyharness_graph import Graph
from polyharness_graph.answers import Affected, Direct, Indirect
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.question import QuestionError, readings


@dataclass(frozen=True)
class PackageSource:
    package: str
    url: str
    version: str | None
    revisions: tuple[str, ...]
    """The tags, or the commit, that the version may have. Empty when no version is known."""


def find_package_source(home: Home, text: str, *, graph: Graph | None = None) -> PackageSource | None:
    """None if neither `graph`, which is asked first, nor the index knows the package.

    `text` is a name, `name@version` or a purl. A purl needs no graph, since it names its ecosystem.
    """
    graphs = [*([graph] if graph else []), load_graph(home)]
    try:
        question = readings(text)[0]
        answers = [(known, known.affected(text)) for known in graphs]
    except QuestionError:
        return None
    answers = [(known, answer) for known, answer in answers if answer.kind == "package"]
    if not answers:
        if not question.ecosystem:
            return None
        name = rules_for(question.ecosystem).normalise(question.name)
        return _source(
            question.ecosystem, name, _from_metadata(home, question.ecosystem, name, question.version), question.version
        )
    package = answers[0][1].package
    ecosystem = next((user.ecosystem for user in _users(answers[0][1])), None) or ""
    version = next(filter(None, (_version(answer) for _, answer in answers)), None)
    for known, answer in answers:
        for repo in known.repos:
            if repo.name in answer.producers and repo.url:
                return _source(ecosystem, package, repo.url, version)
    known, answer = answers[0]
    for row in known.index.rows(Consumes, package):
        if row.origin == "git" and row.location:
            return _source(ecosystem, package, row.location, version)
    return _source(ecosystem, package, _from_metadata(home, ecosystem, package, version), version)


def _users(answer: Affected) -> list[Direct | Indirect]:
    return [*answer.direct, *answer.indirect]


def _version(answer: Affected) -> str | None:
    locked = (version for user in _users(answer) for version in user.locked)
    pinned = (rules_for(user.ecosystem or "").pinned(user.range) for user in answer.direct if user.range)
    return answer.version or next(locked, None) or next(filter(None, pinned), None)


def _from_metadata(home: Home, ecosystem: str, package: str, version: str | None) -> str:
    if url := source_url(home, ecosystem, package, version):
        return url
    raise PolyError(f"The metadata of {package} names no source repo.", hint="Give the repo's URL instead.")


def _source(ecosystem: str, package: str, url: str, version: str | None) -> PackageSource:
    if not version:
        return PackageSource(package, url, None, ())
    if commit := rules_for(ecosystem).commit_in(version):
        return PackageSource(package, url, version, (commit,))
    number = version.removeprefix("v").removesuffix("+incompatible")
    short = re.split(r"[/:]", re.sub(r"/v\d+$", "", package))[-1]
    own = (f"{package}@", f"{short}@", f"{short}-v", f"{short}-", f"{short}/v")
    tags = (f"{prefix}{number}" for prefix in (*own, "v", "", "release-", "rel/") if ":" not in prefix)
    return PackageSource(package, url, version, tuple(dict.fromkeys(tags)))
