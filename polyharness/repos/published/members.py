"""Published repos beside the person's own: which are taken, and how far each is trusted."""

from collections.abc import Mapping
from urllib.parse import unquote

from polyharness.base.home import Home
from polyharness.repos.address import Address
from polyharness.repos.catalogue import Member
from polyharness.repos.published.copy import EditionContents, GraphCopy, PublishedRepo, graph_copies
from polyharness.repos.sources import Source


class PublishedRepos:
    """A repo that is indexed here hides the published one, and a newer graph's hides an older graph's."""

    def __init__(self, home: Home, own: Mapping[str, Member]) -> None:
        copies = [(copy, contents) for copy in graph_copies(home) if (contents := copy.contents())]
        self.parts: list[tuple[GraphCopy, EditionContents, list[PublishedRepo]]] = []
        """The repos that are taken from each graph that has any."""
        names = {name for name, member in own.items() if member.sha}
        identities = {own[name].identity for name in names}
        for copy, contents in sorted(copies, key=lambda pair: -pair[1].indexed_at):
            if repos := [one for one in contents.repos if one.name not in names and one.identity not in identities]:
                self.parts.append((copy, contents, repos))
                names.update(repo.name for repo in repos)
                identities.update(repo.identity for repo in repos)
        self._sources = _accepted_sources(home) if self.parts else set()

    def members(self) -> dict[str, Member]:
        """Those outside the sources that the person accepted are as foreign as an upstream's source."""
        return {
            repo.name: Member(
                repo.url,
                contents.store,
                repo.name,
                self.url_of(repo, contents) or "",
                repo.identity,
                repo.sha,
                repo.default_branch,
                is_upstream=not _is_among(repo.identity, self._sources),
            )
            for _, contents, repos in self.parts
            for repo in repos
        }

    def url_of(self, repo: PublishedRepo, contents: EditionContents) -> str | None:
        """A store elsewhere may not point at a folder on this machine, unless the person has accepted that folder."""
        is_stray = repo.url.startswith("/") and not contents.store.startswith("/")
        return None if is_stray and not _is_among(repo.identity, self._sources) else repo.url


def _accepted_sources(home: Home) -> set[str]:
    """Each as the identity of its repos, or as what that starts with."""
    from polyharness.config.team import load_accepted

    sources = map(Source.parse, accepted.config.sources) if (accepted := load_accepted(home)) else ()
    return {
        Address.parse(f"https://{found[1]}/{found[2]}").identity if (found := one.organisation()) else one.identity
        for one in sources
    }


def _is_among(identity: str, sources: set[str]) -> bool:
    """`acme/../other` starts like a repo of `acme`, and is none."""
    parts = unquote(identity).split("/")
    return ".." not in parts and any("/".join(parts[:count]) in sources for count in range(2, len(parts) + 1))
