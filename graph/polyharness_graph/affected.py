"""Who must move for a release, and who runs a version today."""

import posixpath
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from polyharness_graph.answers import Affected, Direct, Indirect, PossibleUser, Transitive
from polyharness_graph.model import SERVICE_KINDS, Consumes, Edge, Lockfile, Produces
from polyharness_graph.question import Question, QuestionError, readings
from polyharness_graph.subject import Subject, find_api, find_artifact, find_subject, suggestions
from polyharness_graph.wanted import WantedVersion

if TYPE_CHECKING:
    from polyharness_graph.graph import Graph


def find_affected(graph: "Graph", text: str, ecosystem: str | None, only_direct: bool) -> Affected:
    question, subject = _understand(graph, text, ecosystem)
    if subject is None:
        answer = Affected(question.name, question.version, None, suggestions=suggestions(graph, question.name))
        concerned = {question.ecosystem} if question.ecosystem else None
    else:
        answer = _Users(graph, subject, question).answer(only_direct)
        concerned = {"package": subject.ecosystems(), "api": {"api"}, "repo": None}[subject.kind]
        if concerned and any(edge.kind in SERVICE_KINDS for edge in subject.edges):
            concerned.add("api")
    answer.problems = [
        problem
        for problem in graph.problems
        if not concerned
        or not problem.ecosystem
        or problem.ecosystem in concerned
        or (problem.kind == "unread" and answer.kind != "api")
    ]
    if any(problem.kind == "unread" for problem in answer.problems):
        names = [answer.package, *(product.package for product in (subject.products if subject else ()))]
        answer.possible = [user for user in _possible_users(graph, names) if user.repo not in answer.producers]
    if answer.kind in ("repo", "package") and not (answer.direct or answer.version):
        answer.may_have_callers = any(graph.index.board("api").read("routes of", repo) for repo in answer.producers)
    if graph.indexed_at:
        answer.indexed_at = datetime.fromtimestamp(graph.indexed_at, UTC).isoformat(timespec="seconds")
    return answer


def _possible_users(graph: "Graph", packages: list[str]) -> Iterator[PossibleUser]:
    from polyharness_graph.ecosystems import unread

    for repo, files in graph.index.collected(unread.ECOSYSTEM).items():
        for path, (ecosystem, words) in files.items():
            if line := unread.line_naming(words, packages):
                yield PossibleUser(repo, path, line, ecosystem)


def _understand(graph: "Graph", text: str, ecosystem: str | None) -> tuple[Question, Subject | None]:
    whole, *splits = readings(text, ecosystem)
    # A name with these in it is nearly always a name and a version, and each look-up reads every lockfile.
    has_version = any(sign in whole.name[1:] for sign in "@=<> ")
    for question in [*splits, whole] if has_version else [whole, *splits]:
        if subject := find_subject(graph, question):
            return question, subject
    if subject := find_api(graph, whole.name):
        return whole, subject
    question = splits[0] if splits and has_version else whole
    return question, find_artifact(graph, question)


class _Users:
    def __init__(self, graph: "Graph", subject: Subject, question: Question) -> None:
        self._graph = graph
        self._subject = subject
        self._version = question.version
        self._wanted = {
            name: WantedVersion(question.version, name) for name in subject.ecosystems() if question.version
        }
        if self._wanted and not any(wanted.is_understood for wanted in self._wanted.values()):
            raise QuestionError(
                f"{question.version} is not a version or a range in {' or '.join(sorted(self._wanted))}."
            )

    def answer(self, only_direct: bool) -> Affected:
        subject = self._subject
        exact = next((wanted.version for wanted in self._wanted.values() if wanted.version), None)
        answer = Affected(subject.name, exact or self._version, subject.kind, subject.producers)
        rows = [row for row in subject.rows if row.direct and not self._is_removed(row.repo, row.package)]
        places = [*((row.repo, row.manifest) for row in rows), *((e.consumer, e.file or "") for e in subject.edges)]
        owners = self._graph.owners_of_all(places)
        answer.direct = [*map(self._from_row, rows, owners), *map(self._from_edge, subject.edges, owners[len(rows) :])]
        answer.direct.sort(key=lambda user: (user.repo, user.manifest or "", user.line or 0))
        if not only_direct:
            answer.indirect = list(self._indirect(rows))
            answer.transitive = self._transitive(answer)
        if consumers := [repo for repo in answer.repos() if repo not in subject.producers]:
            answer.waves = self._graph.waves(consumers)
            answer.cycles = self._graph.cycles(answer.repos())
        return answer

    def _is_removed(self, repo: str, package: str) -> bool:
        return all(self._graph.is_removed(repo, producer, package) for producer in self._subject.producers or [""])

    def _from_row(self, row: Consumes, owners: list[str]) -> Direct:
        wanted = self._wanted.get(row.ecosystem)
        if self._version and not wanted:
            wanted = self._wanted[row.ecosystem] = WantedVersion(self._version, row.ecosystem)
        return Direct(
            row.repo,
            row.manifest,
            row.line,
            row.ecosystem,
            row.package,
            row.range,
            row.scope,
            row.locked,
            verdict=wanted.verdict(row) if wanted else None,
            in_use=wanted.is_in_use(row) if wanted else None,
            confidence=1.0,
            owners=owners,
        )

    def _from_edge(self, edge: Edge, owners: list[str]) -> Direct:
        return Direct(
            edge.consumer,
            edge.file,
            edge.line,
            edge.ecosystem,
            edge.name,
            range=None,
            scope=edge.scope,
            locked=(),
            verdict="unknown" if self._version else None,
            in_use=False if self._version else None,
            confidence=edge.confidence,
            owners=owners,
        )

    def _indirect(self, direct: list[Consumes]) -> Iterator[Indirect]:
        """Installed versions that no direct dependency accounts for, such as a second copy deep in the tree."""
        accounted = {(row.repo, row.package, version) for row in direct for version in row.locked}
        pinned = (
            Lockfile(row.repo, row.manifest, row.ecosystem, {row.package: list(row.locked)})
            for row in self._subject.rows
            if not row.direct
        )
        locks = sorted([*self._subject.lockfiles, *pinned], key=lambda lock: (lock.repo, lock.path))
        for lock, owners in zip(locks, self._graph.owners_of_all([(one.repo, one.path) for one in locks]), strict=True):
            wanted = self._wanted.get(lock.ecosystem)
            for package, versions in lock.versions.items():
                held = [version for version in versions if not wanted or wanted.covers(version)]
                held = [version for version in held if (lock.repo, package, version) not in accounted]
                if held and not self._is_removed(lock.repo, package):
                    yield Indirect(lock.repo, lock.path, lock.ecosystem, package, tuple(held), owners)

    def _transitive(self, answer: Affected) -> list[Transitive]:
        """Shortest chains from the direct users, and then from the repos that only a lockfile has brought in."""
        carriers = {repo: self._carriers(repo) for repo in answer.producers}
        start = answer.producers if len(answer.producers) == 1 else [answer.package]
        via: dict[str, list[str]] = {}
        reached: list[Transitive] = []
        for users in ([*carriers, *(user.repo for user in answer.direct)], [user.repo for user in answer.indirect]):
            level = [repo for repo in dict.fromkeys(users) if repo not in via]
            via |= dict.fromkeys(level, start)
            while level:
                places = []
                for producer, step, consumer, file in self._steps(level, carriers):
                    if consumer not in via:
                        via[consumer] = [*via[producer], step]
                        places.append((consumer, file))
                level = [repo for repo, _ in places]
                reached += map(Transitive, level, map(via.__getitem__, level), self._graph.owners_of_all(places))
        return reached

    def _steps(self, repos: list[str], carriers: dict[str, set[str]]) -> Iterator[tuple[str, str, str, str]]:
        """From a repo, by its name or its package's, to a consumer and the file there. The producers come first."""
        for repo in filter(carriers.__contains__, repos):
            edges = (edge for edge in self._graph.edges_to(repo) if edge.name in carriers[repo])
            yield from ((repo, edge.name, edge.consumer, edge.file or "") for edge in edges)
        others = self._graph.arrows_to([repo for repo in repos if repo not in carriers])
        yield from ((producer, producer, consumer, file) for producer, consumer, file, _ in others)

    def _carriers(self, repo: str) -> set[str]:
        """The producer's other packages that bring this one along. The rest of a monorepo is not affected."""
        users = [row for row in self._subject.rows if row.repo == repo]
        made = list(self._graph.index.rows_of(repo, Produces))
        carriers: set[str] = set()
        for user in users:
            for product in made if user.scope != "dev" else ():
                if _same_project(user, product) and product.package not in carriers:
                    carriers.add(product.package)
                    users += [row for row in self._graph.index.rows(Consumes, product.package) if row.repo == repo]
        return carriers


def _same_project(row: Consumes, product: Produces) -> bool:
    return row.ecosystem == product.ecosystem and posixpath.dirname(row.manifest) == posixpath.dirname(product.manifest)
