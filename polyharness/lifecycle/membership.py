"""Bringing a repo into a session that is under way, and dropping one."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.git import Git
from polyharness.handoff.kept import REMOVE, describe, put_away_checkout
from polyharness.handoff.reference import open_referenced
from polyharness.handoff.references import references
from polyharness.handoff.trust import is_trusted
from polyharness.indexing.package_source import find_package_source
from polyharness.lifecycle.checkouts import check_out, wanted_repo
from polyharness.lifecycle.close import pushed_heads, refuse_unsaved_work, saved_by_sharing
from polyharness.lifecycle.installing import ToInstall
from polyharness.linking.api import set_up
from polyharness.linking.setup_state import read_state
from polyharness.repos.address import Address
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.repos.known import UnknownRepoError, find_repo
from polyharness.session.draft import draft_folder
from polyharness.session.events import Author
from polyharness.session.events.work import RepoRemoved
from polyharness.session.local import LocalSession, short_id
from polyharness.session.occupancy import checkouts_moving, needs_still_checkouts
from polyharness.session.state import SessionRepo
from polyharness.supervisor.prompting import refuse_while_agents_work, stop_agents
from polyharness.verify.newcomers import unrelated_to
from polyharness.workspace.pinning import WantedRepo, split_revision

_OWNER_AND_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)+")
_PUBLIC_HOST = "https://github.com/"


def find_wanted(local: LocalSession, text: str, *, read_only: bool) -> WantedRepo:
    """In turn: an indexed repo or an address, a referenced session's repo, a package's source, `owner/name`."""
    try:
        return wanted_repo(local.home, text, read_only=read_only)
    except UnknownRepoError as error:
        unknown = error
    name, revision = split_revision(text)
    revisions = (revision,) if revision else ()
    if url := _in_referenced_sessions(local, name):
        return WantedRepo(find_repo(local.home, url), revisions, read_only)
    progress.step(f"Looking for {text}")
    graph = graph_of_checkouts(local.home, local.checkouts(local.state()), apis=False)
    if source := find_package_source(local.home, text, graph=graph):
        return WantedRepo(find_repo(local.home, source.url), source.revisions, read_only=True, tags_of=source.version)
    if not _OWNER_AND_NAME.fullmatch(name):
        raise UnknownRepoError(
            f"{name} is neither a known repo nor a package that this session uses.", hint=unknown.hint
        )
    return WantedRepo(find_repo(local.home, _hosted_url(local, name)), revisions, read_only)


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


@dataclass(frozen=True)
class Added:
    repo: SessionRepo
    path: Path
    to_install: ToInstall
    """Itself, unless it is read-only, and the installed repos that can now be linked to it."""


@needs_still_checkouts
def add_repo(local: LocalSession, text: str, *, read_only: bool = False, author: Author | None = None) -> Added:
    """`text` is a name, `owner/name`, a URL or a package that the session uses, with an optional `@REV`."""
    workspace = local.require_workspace()
    wanted = find_wanted(local, text, read_only=read_only)
    with locked(local.folder / "membership.lock"), draft_folder(local.home.workspaces) as draft:
        session = local.state()
        for repo in session.repos.values():
            if Address.parse(repo.url).identity == wanted.repo.address.identity:
                hint = f"To pin another revision, first remove it with `poly remove {repo.name}`."
                raise PolyError(f"{repo.name} is already in this session.", hint=hint)
        taken = [path.name for path in workspace.iterdir()]
        (event,) = check_out(local.home, [wanted], draft, branch=session.branch, beside=session, taken=taken)
        unrelated = unrelated_to(local, session, event, draft / event.folder)
        (draft / event.folder).rename(workspace / event.folder)
        local.record(event.model_copy(update={"unrelated": unrelated}), author=author)
    repos = [] if wanted.read_only else [event.repo, *_installed_consumers(local, event.repo)]
    to_install = ToInstall(repos, foreign=[] if wanted.repo.indexed else repos[:1])
    return Added(local.state().repos[event.repo], workspace / event.folder, to_install)


def remove_repos(local: LocalSession, names: Sequence[str], *, force: bool = False) -> list[str]:
    """All of them, or none if one has unsaved work. A checkout that joined in place is left where it is."""
    names = [repo.name for repo in map(local.state().repo, names)]
    if not force:
        refuse_while_agents_work(local, names)
    stop_agents(local, names)  # First, since what they run may need the checkouts to hold still.
    with checkouts_moving(local):
        session = local.state()
        repos = {repo.name: repo for repo in map(session.repo, names)}
        shared = saved_by_sharing(local)
        if not force:
            refuse_while_agents_work(local, names)
            refuse_unsaved_work(local, session, list(repos.values()), shared=shared)
        for repo in repos.values():
            local.record(RepoRemoved(repo=repo.name))
            pushed = filter(None, [pushed_heads(session).get(repo.name)])
            if local.workspace and (kept := put_away_checkout(local, repo, by=REMOVE, pushed=pushed)):
                command = f"poly resume {short_id(local.id)} --removed"
                progress.notice(f"Kept on this machine: {describe(kept)}. `{command}` restores it.")
    # A link into a deleted checkout would break its consumers' environments.
    linked = [name for name, path in local.checkouts(local.state()).items() if _is_linked(path, repos)]
    if linked and is_trusted(local):
        set_up(local, linked)
    return list(repos)


def _installed_consumers(local: LocalSession, upstream: str) -> list[str]:
    checkouts = local.checkouts(local.state())
    consumers = graph_of_checkouts(local.home, checkouts, apis=False).downstreams(upstream, transitive=True)
    return [name for name in consumers if read_state(checkouts[name]).installed]


def _is_linked(checkout: Path, upstreams: Collection[str]) -> bool:
    return any(link.repo in upstreams for link in read_state(checkout).links)
