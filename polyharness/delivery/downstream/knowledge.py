"""The graph in which consumers are looked for: that of the sources given, or else the team's and this machine's."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config.forges import ForgesConfig
from polyharness.delivery.downstream.audience import Audience, SafeError
from polyharness.delivery.downstream.ci_job import with_variables
from polyharness.delivery.downstream.upstream import Upstream
from polyharness.forges.tokens import git_credentials
from polyharness.git import Git
from polyharness.repos.address import Address
from polyharness.repos.catalogue import Member, by_name
from polyharness.repos.git_tree import GitTree
from polyharness.repos.indexing import check_source, discover, indexing, member_at
from polyharness.repos.known import KnownRepo, known_repos
from polyharness.repos.sources import Source
from polyharness.repos.team_graph import corrected, load_graph
from polyharness_graph import Graph
from polyharness_graph.model import Repo
from polyharness_graph.reading import Reading, read_repo

FORK = PolyError(
    "It is not known to be public, and this pull request comes from a fork.",
    hint="Once you have read the change, push it to a branch of this repo.",
)
_SOURCES = "Give the sources, as in `poly ci downstream github:acme`, or fetch the team's graph with `poly sync`."


@dataclass(frozen=True)
class Knowledge:
    graph: Graph
    upstream: Upstream
    """Under the name that the graph has for it."""
    base: Reading
    repos: dict[str, KnownRepo]
    unread: dict[str, PolyError] = field(default_factory=dict)
    """The repos of which nobody can say whether they are consumers."""
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def of_this_machine(home: Home, upstream: Upstream) -> Knowledge:
    graph, repos = load_graph(home), {one.name: one for one in known_repos(home)}
    own = (name for name, one in repos.items() if one.address.identity == upstream.address.identity)
    upstream = replace(upstream, name=next(own, None) or _unused_name(upstream, repos))
    indexed = {repo.name for repo in graph.repos}
    if not indexed - {upstream.name}:
        raise SafeError("No other repo is indexed, so poly does not know of any consumers.", hint=_SOURCES)
    # One that answered, and has no commit, has an ecosystem here.
    failed = [one for one in graph.index.gaps() if one.repo != upstream.name and not one.ecosystem]
    unread = {one.repo: PolyError(f"It could not be indexed: {one.reason}") for one in failed}
    notes = []
    if upstream.name not in indexed:
        notes.append(f"{upstream.name} is not in the graph, so only the users of its packages were looked for.")
    return Knowledge(graph, upstream, _base_of(upstream), repos, unread, notes=notes)


def of_sources(
    home: Home, folder: Path, upstream: Upstream, sources: Sequence[Source], audience: Audience, *, only_open: bool
) -> Knowledge:
    """They get an index of their own, in `folder`. With `only_open`, nothing is fetched that a stranger cannot read."""
    key = hashlib.sha256(ascii((sorted(one.identity for one in sources), only_open)).encode()).hexdigest()[:12]
    apart = Home(home.config_file, folder / key, folder / key)
    found, gaps = _listed(home, sources, audience)
    found = [one for one in found if not _is_upstream(one, upstream)]
    closed = [one for one in found if only_open and not audience.is_open(Address.parse(one.url))]
    found = [one for one in found if one not in closed]
    with indexing(apart) as indexer:
        indexer.keep_only(sources)
        # The indexer knows only the forges in config, and a job's own need not be there.
        with signed_in(audience.forges.config, (Address.parse(one.url).host for one in found)):
            indexer.replace_members(sources, found, upstreams=False)
        indexer.members = [one for one in indexer.members if not _is_upstream(one, upstream)]
        indexer.save()
        named = by_name([*indexer.members, *closed])
        upstream = replace(upstream, name=_unused_name(upstream, named))
        indexer.index.put(base := _base_of(upstream))
        indexer.index.link()
        indexer.index.freeze()
        failures = {one.repo: PolyError(one.reason, hint=one.hint) for one in indexer.changes.failed}
    if not named and not gaps:
        hint = "Check their names. Without a token, a forge lists only its public repos."
        raise SafeError("The sources contain no repo other than this one.", hint=hint)
    unread = {
        name: FORK if one in closed else failures.get(name) or failures.get(one.label) for name, one in named.items()
    }
    repos = {name: KnownRepo(name, Address.parse(one.url), one.folder, indexed=True) for name, one in named.items()}
    return Knowledge(
        corrected(home, indexer.index), upstream, base, repos, {name: why for name, why in unread.items() if why}, gaps
    )


@contextmanager
def signed_in(config: ForgesConfig, hosts: Iterable[str | None]) -> Iterator[None]:
    """git presents each forge's token meanwhile. No repo's code may run then, since an install would be given it."""
    with ExitStack() as stack:
        for host in set(hosts):
            stack.enter_context(with_variables(**git_credentials(config, host)))
        yield


def _listed(home: Home, sources: Sequence[Source], audience: Audience) -> tuple[list[Member], list[str]]:
    members, gaps = [], []
    for number, source in enumerate(sources, start=1):
        try:
            members += _members(home, source, audience)
        except PolyError as error:
            cause = (
                f": {error.message} {error.hint or ''}" if audience.is_closed else ". Check its name, and the token."
            )
            gaps.append(f"Source {number} cannot be listed{cause}".strip())
    return members, gaps


def _members(home: Home, source: Source, audience: Audience) -> list[Member]:
    if not (organisation := source.organisation()):
        check_source(home, source)
        return discover(home, source)
    kind, host, owner = organisation
    forge = audience.forges.at(host, kind)
    assert forge  # The kind was given.
    members = []
    for repo in (one for one in forge.repos(owner) if not (one.archived or one.fork)):
        audience.learn(address := Address.parse(repo.clone_url), repo.visibility)
        members.append(member_at(address, source))
    return members


def _is_upstream(member: Member, upstream: Upstream) -> bool:
    return member.identity == upstream.address.identity or member.folder == upstream.checkout


def _unused_name(upstream: Upstream, taken: Iterable[str]) -> str:
    return upstream.address.identity if upstream.name in taken else upstream.name


def _base_of(upstream: Upstream) -> Reading:
    with GitTree(Git(upstream.checkout), upstream.base) as tree:
        return read_repo(Repo(upstream.name, upstream.url, upstream.base), tree)
