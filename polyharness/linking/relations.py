"""Which upstream packages a repo needs linked, with each repo at its base or its head."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Literal, Self

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.config.repos import RepoSettings
from polyharness.git import Git, sized_entries
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.state import Session
from polyharness_graph.layout import is_project
from polyharness_graph.model import Consumes, Edge, Lockfile, Produces
from polyharness_graph.versions.platforms import RULES as PLATFORMS

if TYPE_CHECKING:  # `poly new` reads these facts for its warnings, and need not wait for the ecosystems to load.
    from polyharness.ecosystems.base import Installed
    from polyharness.linking.installation import Link

State = Literal["base", "head", "released"]
_Name = tuple[str, str]


@dataclass(frozen=True)
class LinkNeed:
    needed_in: PurePosixPath
    repo: str
    ecosystem: str | None
    package: str
    folder: PurePosixPath

    def link(
        self,
        checkout: Path,
        settings: RepoSettings,
        cache: Path | None = None,
        date: Callable[[], datetime] | None = None,
    ) -> "Link":
        """With the upstream checked out at `checkout`. The settings are the upstream's."""
        from polyharness.ecosystems.base import UpstreamPackage
        from polyharness.linking.installation import Link
        from polyharness.variables.access import Access

        access = Access.of(self.repo, settings)
        package = UpstreamPackage(
            self.repo,
            self.ecosystem,
            self.package,
            checkout,
            checkout / self.folder,
            cache,
            access,
            settings,
            date,
        )
        return Link(self.needed_in, package)


@dataclass(frozen=True)
class TreeFacts:
    """Of some repos, each at one tree."""

    produces: list[Produces]
    consumes: list[Consumes]
    lockfiles: list[Lockfile]
    manual: list[Edge]
    """The edges that only config's `link` command can link."""

    @classmethod
    def read(cls, home: Home, checkouts: Mapping[str, Path], trees: Mapping[str, str]) -> Self:
        from polyharness.repos.checkout_graph import graph_of_checkouts
        from polyharness_graph.ecosystems.registry import rules_for

        # APIs take long to read, and only a `link` command in config can link one.
        apis = any(_has_own_link(settings) for _, settings in load_config(home).repo_tables())
        graph = graph_of_checkouts(home, checkouts, trees, apis=apis)
        if unread := next((problem for problem in graph.problems if problem.path is None), None):
            raise PolyError(f"Cannot read {unread.repo}: {unread.reason}", hint="Fix its checkout and try again.")
        manual = [edge for edge in graph.edges if edge.kind in ("manual", "api", "queue")]
        # Where letter case does not count, a consumer may spell a name otherwise than its maker.
        spelling = {(one.ecosystem, one.package.casefold()): one.package for one in graph.produces}
        consumes = [
            replace(one, package=made) if rules_for(one.ecosystem).is_same_package(one.package, made) else one
            for one in graph.consumes
            for made in [spelling.get((one.ecosystem, one.package.casefold()), one.package)]
        ]
        lockfiles = [_without_linters(one, checkouts[one.repo], graph.produces) for one in graph.lockfiles]
        facts = cls(list(graph.produces), consumes, lockfiles, manual)
        return replace(facts, produces=facts.produces + list(facts._unnamed(checkouts, trees)))

    def _unnamed(self, checkouts: Mapping[str, Path], trees: Mapping[str, str]) -> Iterator[Produces]:
        """A repo whose manifest computes its name makes the package that another uses and that its files suggest."""
        wanted = {(use.ecosystem, use.package) for use in self.consumes} - {
            (one.ecosystem, one.package) for one in self.produces
        }
        named = {(one.repo, one.ecosystem) for one in self.produces}
        for repo, ecosystem in product(checkouts, sorted({ecosystem for ecosystem, _ in wanted})):
            if len(checkouts) > 1 and (repo, ecosystem) not in named:
                from polyharness.ecosystems.registry import ECOSYSTEMS

                paths = [row.partition("\t")[2] for row in sized_entries(Git(checkouts[repo]), trees[repo])]
                used = {use.package for use in self.consumes if use.repo == repo}
                names = (
                    ECOSYSTEMS[ecosystem].likely_names(repo.rpartition("/")[2], paths)
                    if ecosystem in ECOSYSTEMS
                    else {}
                )
                for name in [name for name in names if (ecosystem, name) in wanted and name not in used][:1]:
                    yield Produces(repo, names[name], None, ecosystem, name)

    def mixed(self, other: Self, repos: Collection[str]) -> Self:
        """With `other`'s facts for `repos`."""
        return type(self)(
            [one for one in self.produces if one.repo not in repos]
            + [one for one in other.produces if one.repo in repos],
            [one for one in self.consumes if one.repo not in repos]
            + [one for one in other.consumes if one.repo in repos],
            [one for one in self.lockfiles if one.repo not in repos]
            + [one for one in other.lockfiles if one.repo in repos],
            self.manual + other.manual,
        )

    def with_installed(self, repo: str, environments: Iterable["Installed"]) -> Self:
        """An environment says what a lockfile would: which packages come in through released ones."""
        found = [
            Lockfile(repo, f"{folder}/installed", ecosystem, {name: [] for name in packages})
            for folder, ecosystem, packages in environments
        ]
        return replace(self, lockfiles=self.lockfiles + found)

    def ecosystems(self, repo: str) -> set[str]:
        made = {one.ecosystem for one in self.produces if one.repo == repo}
        return made | {one.ecosystem for one in self.consumes if one.repo == repo}

    def needs(self, consumer: str, upstreams: Collection[str], settings: RepoSettings) -> list[LinkNeed]:
        """The packages of `upstreams` that `consumer` uses, directly or through other packages.

        If its `settings` have a `link` command, an API edge or one that config adds is something to link too.
        """
        makers, by_hand = self._makers(consumer), _has_own_link(settings)
        uninstalled = self._uninstalled(consumer, settings)
        uses: dict[tuple[str, str], list[_Name]] = defaultdict(list)
        for use in self.consumes:
            if use.scope == "dev" and use.ecosystem in PLATFORMS and not by_hand:
                continue  # Such as an image that people run beside it. No test installs that.
            if use.repo == consumer or (use.direct and use.scope != "dev"):
                uses[use.repo, use.manifest].append((use.ecosystem, use.package))
        for lockfile in (lockfile for lockfile in self.lockfiles if lockfile.repo == consumer):
            # A library's tools often install its own consumers, which does not make them its upstreams.
            own, held = self._made_beside(lockfile), [(lockfile.ecosystem, name) for name in lockfile.versions]
            uses[consumer, lockfile.path] += [name for name in held if not _builds_on(name, own, makers, uses)]
        needs = [
            LinkNeed(
                PurePosixPath(manifest).parent, one.repo, one.ecosystem, one.package, PurePosixPath(one.manifest).parent
            )
            for repo, manifest in list(uses)
            if repo == consumer and PurePosixPath(manifest).parent not in uninstalled
            for one in _reached(uses[repo, manifest], makers, uses)
            if one.repo in upstreams
        ]
        named = {edge.producer for edge in self.manual if by_hand and edge.consumer == consumer}
        whole = sorted(named.intersection(upstreams) - {consumer} - {need.repo for need in needs})
        return list(dict.fromkeys(needs)) + [
            LinkNeed(PurePosixPath(), repo, None, repo, PurePosixPath()) for repo in whole
        ]

    def _uninstalled(self, consumer: str, settings: RepoSettings) -> set[PurePosixPath]:
        """Such as a docs site with a lockfile of its own. What it uses is in no environment, so cannot be linked."""
        paths = (PurePosixPath(one.path) for one in self.lockfiles if one.repo == consumer)
        folders = {path.parent for path in paths if path.suffix != ".txt"}  # Requirements go into the project around.
        return {folder for folder in folders if not (is_project(str(folder)) or str(folder) in settings.projects)}

    def _made_beside(self, lockfile: Lockfile) -> set[_Name]:
        """With the members of its workspace."""
        folder, own = PurePosixPath(lockfile.path).parent, (one for one in self.produces if one.repo == lockfile.repo)
        return {(one.ecosystem, one.package) for one in own if PurePosixPath(one.manifest).is_relative_to(folder)}

    def _makers(self, consumer: str) -> dict[_Name, Produces]:
        """A name resolves inside its own repo first."""
        own = {(one.ecosystem, one.package) for one in self.produces if one.repo == consumer}
        deepest_first = sorted(self.produces, key=lambda one: (-one.manifest.count("/"), one.repo))
        wanted = {(use.ecosystem, use.package) for use in self.consumes if use.origin != "registry"}
        made = {(one.ecosystem, one.package): one for one in deepest_first}
        return {name: one for name, one in made.items() if name not in own and (not one.private or name in wanted)}


def linkable_in(session: Session) -> set[str]:
    """The repos that consumers get from the session. They get the others' releases.

    A read-only repo is only there to be read. A rollout's repos land with each other's releases as they are.
    """
    return set() if session.latest(RolloutStarted) else {repo.name for repo in session.writable_repos}


def version_at(made: Produces, checkout: Path, tree: str) -> str | None:
    """The graph reads only manifests, and a project may keep its version in its sources."""
    if made.version:
        return made.version
    from polyharness.ecosystems.registry import ECOSYSTEMS

    git, folder = Git(checkout), PurePosixPath(made.manifest).parent
    files = cache(lambda: set(git.fields("ls-tree", "-r", "-z", "--name-only", tree)))

    def read(name: str) -> str:
        path = str(folder / name)
        return git.read("cat-file", "blob", f"{tree}:{path}").decode(errors="replace") if path in files() else ""

    ecosystem = ECOSYSTEMS.get(made.ecosystem)
    return ecosystem.version_in_sources(made.package, read) if ecosystem else None


def _without_linters(lockfile: Lockfile, checkout: Path, produces: Iterable[Produces]) -> Lockfile:
    """By the checkout's files, whichever tree was read. If that drops too much, the install shows it."""
    if not any(one.repo != lockfile.repo and one.package in lockfile.versions for one in produces):
        return lockfile
    from polyharness.ecosystems.registry import ECOSYSTEMS

    ecosystem = ECOSYSTEMS.get(lockfile.ecosystem)
    unused = ecosystem.only_for_linters(checkout / lockfile.path) if ecosystem else set()
    return replace(lockfile, versions={name: one for name, one in lockfile.versions.items() if name not in unused})


def _has_own_link(settings: RepoSettings) -> bool:
    return any(table.link for table in (settings, *settings.projects.values()))


def _builds_on(
    name: _Name, packages: set[_Name], makers: dict[_Name, Produces], uses: Mapping[tuple[str, str], list[_Name]]
) -> bool:
    return any(packages.intersection(uses.get((one.repo, one.manifest), ())) for one in _reached([name], makers, uses))


def _reached(
    names: list[_Name], makers: dict[_Name, Produces], uses: Mapping[tuple[str, str], list[_Name]]
) -> list[Produces]:
    found = list(dict.fromkeys(makers[name] for name in names if name in makers))
    for maker in found:
        further = dict.fromkeys(makers[name] for name in uses.get((maker.repo, maker.manifest), ()) if name in makers)
        found += [one for one in further if one not in found]
    return found
