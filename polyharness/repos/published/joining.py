"""One index of the published repos and the person's own. Their own index never holds anyone else's facts."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.repos.catalogue import by_name, load_members
from polyharness.repos.index_file import JOINED, existing_index, writable_index
from polyharness.repos.published.copy import EditionContents, GraphCopy, copies_held, graph_copies
from polyharness.repos.published.members import PublishedRepos
from polyharness_graph.index import Index
from polyharness_graph.model import Problem, Repo

_GAPS = "fetch"


def with_published(home: Home, own: Index | None) -> Index | None:
    """Frozen. It is `own` itself where no published graph adds a repo."""
    if not graph_copies(home):
        return own
    if joined := existing_index(home, JOINED):
        joined.freeze()
    if not joined or joined.state("inputs") != _inputs(home, own):
        with copies_held(home), writable_index(home, JOINED) as joined:
            if joined.state("inputs") != (inputs := _inputs(home, own)):
                joined.set_state("inputs", None)
                _join(home, joined, own)
                joined.set_state("inputs", inputs)
            joined.freeze()
    if not joined.state("is_needed"):
        return own
    if not joined.state("linked"):
        progress.notice("The team's graph is damaged, and is not used. `poly team publish --force` replaces it.")
        return own
    return joined


def _inputs(home: Home, own: Index | None) -> str:
    accepted = home.team_config_file.read_bytes() if home.team_config_file.exists() else None
    indexed = own and (own.repos(), own.state("indexed_at"), own.gaps())
    return hashlib.sha256(
        ascii(([copy.stamp() for copy in graph_copies(home)], accepted, indexed)).encode()
    ).hexdigest()


def _join(home: Home, joined: Index, own: Index | None) -> None:
    published = PublishedRepos(home, by_name(load_members(home) or ()) if own else {})
    joined.set_state("is_needed", bool(published.parts))
    mine = {repo.name: repo for repo in own.repos()} if own and published.parts else {}
    wanted = {*mine, *(repo.name for _, _, repos in published.parts for repo in repos)}
    held = {repo.name: repo for repo in joined.repos()}
    for name in held.keys() - wanted:
        joined.remove(name)

    def is_held(repo: Repo, facts: str) -> bool:
        return held.get(repo.name) == repo and joined.state(f"facts of {repo.name}") == facts

    problems = own.gaps() if own else []
    for repo in mine.values():
        if own and not is_held(repo, "own"):
            joined.put(own.reading(repo))
            joined.set_state(f"facts of {repo.name}", "own")
    for copy, contents, repos in published.parts:
        theirs = {Repo(r.name, published.url_of(r, contents), r.sha, r.default_branch): r.facts for r in repos}
        changed = {repo: facts for repo, facts in theirs.items() if not is_held(repo, facts)}
        problems += _take(joined, copy, contents, changed)
        problems += [Problem(repo, None, None, why, kind) for repo, why, kind in contents.gaps if repo not in mine]
    if not joined.state("linked"):
        progress.step("Linking")
        # Facts of the right shape that no reader would have written leave it unlinked.
        with suppress(LookupError, ValueError, RecursionError):
            joined.link()
    joined.set_problems(_GAPS, problems)
    times = [own.state("indexed_at") if own and mine else None, *(one.indexed_at for _, one, _ in published.parts)]
    joined.set_state("indexed_at", min(filter(None, times), default=None))
    joined.set_state("published_at", min(filter(None, times[1:]), default=None))


def _take(joined: Index, copy: GraphCopy, contents: EditionContents, repos: Mapping[Repo, str]) -> Iterator[Problem]:
    """A repo whose facts cannot be read is left out, and named."""
    if not repos:
        return
    from polyharness.repos.published.facts import from_line

    waiting: dict[str, list[Repo]] = {}
    for repo, facts in repos.items():
        waiting.setdefault(facts, []).append(repo)
    unread = set(repos)
    lines = copy.lines(contents, "facts")
    while waiting and (line := next(lines, None)) is not None:
        for repo in waiting.pop(facts := hashlib.sha256(line).hexdigest(), ()):
            progress.step("Reading the team's graph", done=len(repos) - len(unread), total=len(repos))
            try:
                joined.put(from_line(line, repo))
            except ValueError:
                continue
            joined.set_state(f"facts of {repo.name}", facts)
            unread.remove(repo)
    for name in sorted(repo.name for repo in unread):
        joined.remove(name)
        yield Problem(name, None, None, f"its facts in {contents.store} are damaged, or from a newer poly")
