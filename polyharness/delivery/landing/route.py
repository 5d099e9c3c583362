"""The waves of a landing, and the releases that lie between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from polyharness.base.errors import UsageError
from polyharness.config import load_config
from polyharness.delivery.order import LandingOrder
from polyharness.delivery.policy import LandingPolicy
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Requirement
from polyharness.linking.consumer import names_a_release
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.deployment import deploy_order, required_steps
from polyharness.session.local import LocalSession
from polyharness_graph.ecosystems.registry import DEFINITIONS, rules_for
from polyharness_graph.model import Consumes


@dataclass(frozen=True)
class AwaitedPackage:
    """A package that a consumer can have only once its upstream has released it."""

    consumer: str
    upstream: str
    ecosystem: str
    package: str
    folder: str
    """Of the package, in the upstream."""
    from_git: bool
    is_locked: bool

    @property
    def key(self) -> str:
        return f"{self.ecosystem}:{self.package}"


@dataclass(frozen=True)
class Route:
    order: LandingOrder
    needs: list[AwaitedPackage]
    """Only of an earlier wave: a cycle's ranges cannot move before it has merged."""
    unmoved: Sequence[tuple[Consumes, str]] = ()
    """The uses of ecosystems whose releases poly cannot look up, each with its upstream."""

    @classmethod
    def of(cls, local: LocalSession) -> Self:
        session, config = local.state(), load_config(local.home)
        checkouts = {repo.name: local.checkout(repo) for repo in session.writable_repos}
        order = LandingOrder.of_session(local.home, session, checkouts)
        if not (policy := LandingPolicy.of(session)).awaits_releases:
            return cls(order.over([name for name in order.repos if name not in policy.unordered]), [])
        graph = graph_of_checkouts(local.home, checkouts, apis=False)
        edges = {(edge.consumer, edge.producer, edge.ecosystem, edge.name) for edge in graph.edges}
        wave_of = {name: number for number, wave in enumerate(order.waves) for name in wave}
        uses = [
            (row, made)
            for made in graph.produces
            for row in graph.consumes
            if (row.repo, made.repo, made.ecosystem, row.package) in edges
            and row.ecosystem == made.ecosystem
            and rules_for(row.ecosystem).is_same_package(row.package, made.package)
            and wave_of[made.repo] < wave_of[row.repo]
            and config.for_repo(session.repos[made.repo]).released_by != "merge"
        ]
        needs = [
            AwaitedPackage(
                row.repo,
                made.repo,
                row.ecosystem,
                row.package,
                str(PurePosixPath(made.manifest).parent),
                from_git=row.origin == "git",
                is_locked=bool(row.locked),
            )
            for row, made in uses
            if names_a_release(Requirement(checkouts[row.repo], row))
        ]
        only_read = {one.name for one in DEFINITIONS} - ECOSYSTEMS.keys()
        unmoved = [(row, made.repo) for row, made in uses if row.ecosystem in only_read and row.origin != "path"]
        return cls(order, list(dict.fromkeys(needs)), unmoved)

    def callers(self, repo: str) -> list[str]:
        """The repos on whose verdicts its place in the order of deployment rests. It may be one of them."""
        return sorted({pair.consumer for pair in self.order.pairs if repo in (pair.provider, pair.consumer)})

    def needs_of(self, consumer: str) -> list[AwaitedPackage]:
        return [need for need in self.needs if need.consumer == consumer]

    def needs_from(self, upstream: str) -> list[AwaitedPackage]:
        """One for each package."""
        return list({need.key: need for need in self.needs if need.upstream == upstream}.values())

    def member_named(self, name: str) -> str | None:
        """The key of the package that has that name or key. A name counts only for a package of a monorepo."""
        if any(need.key == name for need in self.needs):
            return name
        keys = sorted({need.key for need in self.needs if need.package == name and need.folder != "."})
        if len(keys) > 1:
            raise UsageError(f"Several packages are called {name}.", hint=f"Name one as {' or '.join(keys)}.")
        return next(iter(keys), None)

    def cycles(self, among: list[str]) -> list[list[str]]:
        """Repos that share a wave because none of them can go first."""
        above = {name: self.order.above(name) for name in among}
        groups = [
            tuple(one for one in wave if one in above and (one == name or (one in above[name] and name in above[one])))
            for wave in self.order.waves
            for name in wave
            if name in above
        ]
        return [list(group) for group in dict.fromkeys(groups) if len(group) > 1]

    def why_no_order(self, cycle: list[str]) -> str | None:
        """None if its repos simply depend on each other. Across an API, it is enough that one calls the other."""
        inside = (pair for pair in self.order.pairs if {pair.provider, pair.consumer} <= set(cycle))
        if not (pairs := [pair for pair in inside if required_steps([pair])]):
            return None
        is_open = any(None in (pair.provider_first, pair.consumer_first) for pair in pairs)
        but = ", but their dependencies require the opposite order" * (deploy_order(cycle, pairs) is not None)
        return f"no order of deployment is {'known to be ' * is_open}safe: {'; '.join(map(str, pairs))}{but}"
