"""The repos that a session's verdicts involve: its own, and on request the consumers outside it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.config import load_config
from polyharness.git import Git
from polyharness.linking.relations import linkable_in
from polyharness.repos.address import Address
from polyharness.repos.known import KnownRepo, find_repo, known_repos
from polyharness.repos.mirrors import held_mirror
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.verify.change import RepoUnderTest
from polyharness.verify.status import experiments_folder
from polyharness.workspace.checkout import clone_checkout
from polyharness.workspace.pinning import refresh_or_make_do


def session_subjects(local: LocalSession, session: Session) -> dict[str, RepoUnderTest]:
    """Raises for a writable repo that cannot be read: without it, its consumers would pass on its release."""

    links = linkable_in(session)

    def read(name: str) -> RepoUnderTest:
        repo = session.repos[name]
        linkable = name in links
        found = RepoUnderTest.read(name, repo.url, repo.folder, local.checkout(repo), repo.base_sha, linkable=linkable)
        return replace(found, lands=not repo.read_only)

    subjects = {}
    for name, result in for_each(session.repos, read).items():
        if isinstance(result, RepoUnderTest):
            subjects[name] = result
        elif not session.repos[name].read_only:
            raise PolyError(
                f"Cannot read {name}: {result.message}", hint=result.hint or "Fix its checkout and try again."
            )
    return subjects


def outside_consumers(local: LocalSession, session: Session) -> list[str]:
    """The indexed repos that depend on a package or a service of the session's, directly or not."""
    from polyharness.repos.team_graph import load_graph

    graph = load_graph(local.home)
    if not graph.repos:
        raise PolyError(
            "No repos are indexed, so poly does not know of any other consumers.", hint="Run `poly index SOURCE` first."
        )
    indexed = {Address.parse(repo.url).identity: repo.name for repo in graph.repos if repo.url}
    inside = {repo.name: indexed.get(Address.parse(repo.url).identity, repo.name) for repo in session.repos.values()}
    reached = [inside[repo.name] for repo in session.writable_repos]
    users: dict[str, set[str]] = defaultdict(set)
    uses = [(edge.consumer, edge.producer) for edge in graph.edges if edge.kind in ("package", "manual")]
    for consumer, producer in (*uses, *load_config(local.home).needed_repos(graph.repos)):
        users[producer].add(consumer)
    seen = set(reached)
    for name in reached:
        reached += sorted(users[name] - seen)
        seen |= users[name]
    own = {*inside.values(), *session.repos}
    return [name for name in reached if name not in own]


def outside_providers(
    local: LocalSession, subjects: Mapping[str, RepoUnderTest], consumers: Iterable[str]
) -> dict[str, RepoUnderTest]:
    """The indexed repos of the services that those need. One that cannot be had leaves its consumers untested."""
    config = load_config(local.home)
    needs = (need for name in consumers if name in subjects for need in config.for_repo(subjects[name]).needs)
    services = config.services_for(needs).values()
    lacking = sorted({one.repo for one in services if one.repo and not one.repo_among(subjects.values())})
    fetched = outside_subjects(local, lacking) if lacking else {}
    return {name: subject for name, subject in fetched.items() if isinstance(subject, RepoUnderTest)}


def outside_subjects(local: LocalSession, names: list[str]) -> dict[str, RepoUnderTest | PolyError]:
    indexed = {repo.name: repo for repo in known_repos(local.home)}

    def fetch(name: str) -> RepoUnderTest:
        if not (repo := indexed.get(name) or find_repo(local.home, name)).indexed:
            hint = f"Index it with `poly index {repo.address.url}`, or accept its source with `poly team accept`."
            raise PolyError(f"Testing {name} would run code from outside your sources.", hint=hint)
        return at_its_tip(local.home, name, repo, experiments_folder(local))

    return for_each(names, fetch, doing="Fetching the consumers outside the session")


def at_its_tip(home: Home, name: str, repo: KnownRepo, folder: Path) -> RepoUnderTest:
    """A repo that is only tested, at the tip of its default branch. Its checkout stays under `folder`."""
    path = folder / ".outside" / repo.address.key
    with locked(path.with_name(f"{path.name}.lock")), held_mirror(home, repo.address, repo.clone) as mirror:
        refresh_or_make_do(mirror, repo)
        sha = mirror.git.refs(tip := f"refs/heads/{mirror.default_branch()}")[tip]
        if not path.exists() or Git(path).commit_of("HEAD") != sha:
            remove_tree(draft := path.with_name(f"{path.name}.new"))
            clone_checkout(mirror, draft, branch="verify", sha=sha)
            remove_tree(path)
            draft.rename(path)
        tree = Git(path).tree_of(sha)
    return RepoUnderTest(name, repo.address.url, path.name, path, sha, tree, tree, linkable=False)
