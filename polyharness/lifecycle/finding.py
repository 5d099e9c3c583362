"""Which repo a person or an agent wants to add to a session."""

import re
from contextlib import suppress
from dataclasses import replace

from polyharness.base.errors import PolyError
from polyharness.base.progress import Progress
from polyharness.git import Git
from polyharness.handoff.reference import open_referenced
from polyharness.handoff.references import references
from polyharness.lifecycle.checkouts import wanted_repo
from polyharness.repos.address import Address
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.repos.known import UnknownRepoError, find_repo
from polyharness.repos.package_source import find_package_source
from polyharness.session.local import LocalSession
from polyharness.workspace.pinning import Wanted, split_revision

_OWNER_AND_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)+")
_PUBLIC_HOST = "https://github.com/"


def find_wanted(local: LocalSession, text: str, *, read_only: bool, progress: Progress) -> Wanted:
    """In turn: an indexed repo or an address, a referenced session's repo, a package's source, `owner/name`."""
    try:
        return wanted_repo(local.home, text, read_only=read_only)
    except UnknownRepoError as error:
        unknown = error
    name, revision = split_revision(text)
    if url := _in_referenced_sessions(local, name):
        return _at(wanted_repo(local.home, url, read_only=read_only), revision)
    progress.step(f"Looking for {text}")
    graph = graph_of_checkouts(local.home, local.checkouts(local.state()), apis=False)
    if source := find_package_source(local.home, text, graph=graph):
        return Wanted(find_repo(local.home, source.url), source.revisions, read_only=True, tags_of=source.version)
    if not _OWNER_AND_NAME.fullmatch(name):
        raise UnknownRepoError(f"{name} is neither a known repo nor a package in use here.", hint=unknown.hint)
    return _at(wanted_repo(local.home, _hosted_url(local, name), read_only=read_only), revision)


def _at(wanted: Wanted, revision: str | None) -> Wanted:
    return replace(wanted, revisions=(revision,) if revision else ())


def _in_referenced_sessions(local: LocalSession, name: str) -> str | None:
    for reference in references(local.state()):
        with suppress(PolyError):
            return open_referenced(local, reference.id).state().repo(name).url
    return None


def _hosted_url(local: LocalSession, name: str) -> str:
    addresses = (Address.parse(repo.url) for repo in local.state().repos.values())
    hosts = dict.fromkeys([*(one.url.rpartition(one.path)[0] for one in addresses if one.host), _PUBLIC_HOST])
    for url in (f"{host}{name.removesuffix('.git')}.git" for host in hosts):
        if Git().attempt("ls-remote", "--", url, "HEAD") is not None:
            return url
    raise PolyError(f"There is no repo {name} that you can read at {' or '.join(hosts)}.", hint="Give its full URL.")
