"""From a package to the repo that it is built from, and the revisions that may hold its locked version.

The person's own package tools are asked, so their registries, mirrors and credentials apply. No package's code runs.
"""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.ecosystems.base import Ecosystem
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import SourceLinks, is_plain_word
from polyharness.repos.catalogue import index_folder
from polyharness.repos.team_graph import load_graph
from polyharness.runner.running import CommandError, MissingProgramError, Runner, TimeLimitError
from polyharness_graph import Graph
from polyharness_graph.answers import Affected, Direct, Indirect
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.question import QuestionError, readings

_ANSWER_SECONDS = 120
_FORGE_PAGE = re.compile(
    r"(?:[\w+]+://)?(?:[\w.-]+@)?(?:www\.)?(?P<host>github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[:/]"
    r"(?!sponsors/|orgs/)(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)(?P<subgroups>(/\w[\w.-]*)*)"
)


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


def source_url(home: Home, ecosystem: str, package: str, version: str | None = None) -> str | None:
    """None if the metadata names none. Raises if the tool is missing or fails."""
    if ecosystem not in ECOSYSTEMS or not all(is_plain_word(word) for word in (package, version or "0")):
        return None
    remembered = index_folder(home) / "origins" / ecosystem / package.replace("/", "%")[:200]
    if remembered.exists():
        return remembered.read_text() or None
    url = _best(*_ask(ECOSYSTEMS[ecosystem], package, version))
    write_atomically(remembered, url or "")
    return url


def _ask(ecosystem: Ecosystem, package: str, version: str | None) -> SourceLinks:
    """In an empty folder, so that no project's settings or scripts take part."""
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch), Path(scratch, "log"), seconds=_ANSWER_SECONDS).for_install()
        try:
            return ecosystem.releases.source_links(package, version, runner)
        except MissingProgramError as error:
            raise PolyError(error.message, hint="Install it, or give the repo's URL instead.") from error
        except TimeLimitError as error:
            raise PolyError(
                f"{ecosystem.name} gave no answer in {_ANSWER_SECONDS} seconds.", hint="Try again."
            ) from error
        except CommandError as error:
            raise PolyError(
                f"The look-up in {ecosystem.name} failed: {_complaint(error.said)}", hint="Give the repo's URL instead."
            ) from error


def _best(named: Iterable[str], others: Iterable[str]) -> str | None:
    """Always a web address: metadata is a stranger's word, and must not lead to a path here or use an ssh key."""
    for is_named, link in [*((True, link) for link in named), *((False, link) for link in others)]:
        if page := _FORGE_PAGE.match(link):
            subgroups = page["subgroups"] if page["host"] == "gitlab.com" else ""
            return f"https://{page['host']}/{page['owner']}/{page['name']}{subgroups}".removesuffix(".git")
        if is_named and (found := re.match(r"(?:git\+)?(https?://[\w.:-]+/[\w./~-]+)", link)):
            return found[1].rstrip("/")
    return None


def _complaint(output: str) -> str:
    """The first error that says something, without colours or a URL's credentials."""
    lines = re.sub(r"\x1b\[[\d;]*m|(?<=://)[^/\s]*@", "", output).strip().splitlines()
    errors = (line for line in lines if re.match(r"\W*(\w+ )?err(or|!)(?! code)", line, re.IGNORECASE))
    return shorten(next(errors, lines[0] if lines else "no reason given"), 200)
