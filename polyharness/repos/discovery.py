"""Listing the repos of a source."""

from collections.abc import Iterator
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.git import Git, is_bare
from polyharness.repos.address import Address
from polyharness.repos.catalogue import Member
from polyharness.repos.sources import Source, repos_in


def discover(home: Home, source: Source) -> list[Member]:
    if source.folder:
        if not source.folder.exists():
            progress.notice(f"{source.folder} is gone. `poly index --remove {source.folder}` forgets it.")
        return list(_in_folder(home, source, source.folder))
    urls = _in_organisation(home, source) if source.organisation() else [source.location]
    return [member_at(Address.parse(url), source) for url in urls]


def member_at(address: Address, source: Source) -> Member:
    return Member(address.url, source.location, address.name, address.url, address.identity)


def check_source(home: Home, source: Source) -> None:
    """Refuse a folder that is most likely a slip, before it is remembered."""
    folder = source.folder
    if folder is None or any(_in_folder(home, source, folder)):
        return
    if not folder.is_dir():
        hint = "Give a repo, a folder of repos, a git URL, github:ORG, gitlab:GROUP or gitea:HOST/ORG."
        raise PolyError(f"There is no folder {folder}.", hint=hint)
    around = Git.containing(folder)
    hint = f"It is a part of a repo. Index {around.path} instead." if around else "Give a repo or a folder of repos."
    raise PolyError(f"There is no git repo in {folder}.", hint=hint)


def _in_folder(home: Home, source: Source, folder: Path) -> Iterator[Member]:
    around = next((Git(parent) for parent in folder.parents if (parent / ".git").exists()), None)
    for path in repos_in(folder, avoid=(home.cache, home.workspaces, home.sessions)):
        place = str(path)
        if place.isprintable() and not (around and path != folder and _came_in_a_clone(path, around)):
            yield Member(place, source.location, path.name.removesuffix(".git"), place, place)


def _came_in_a_clone(path: Path, checkout: Git) -> bool:
    """Such a bare repo is someone else's files, and its config could make git run a command."""
    return is_bare(path) and bool(checkout.attempt("--literal-pathspecs", "ls-files", "--", path / "HEAD"))


def _in_organisation(home: Home, source: Source) -> list[str]:
    from polyharness.config import load_config
    from polyharness.forges import forge_for

    organisation = source.organisation()
    assert organisation
    kind, host, owner = organisation
    forge = forge_for(load_config(home), host, kind)
    assert forge  # The kind was given.
    progress.step(f"Listing {source.location}")
    return [
        repo.clone_url
        for repo in forge.repos(owner)
        if (source.archived or not repo.archived) and (source.forks or not repo.fork)
    ]
