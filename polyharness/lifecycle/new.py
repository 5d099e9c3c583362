"""Opening a session."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.agents.catalogue import installed_agent
from polyharness.agents.records import AgentChoice, changing_records
from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.git import Git
from polyharness.handoff.reference import add_reference, find_reference
from polyharness.handoff.share_state import keep_private
from polyharness.lifecycle.checkouts import check_out, wanted_repo
from polyharness.lifecycle.installing import ToInstall
from polyharness.redaction import Redactor
from polyharness.repos.address import Address
from polyharness.repos.heads import origin_of
from polyharness.repos.known import KnownRepo, find_repo
from polyharness.session.draft import draft_folder
from polyharness.session.events import Author, Event
from polyharness.session.events.work import SessionStarted
from polyharness.session.local import LocalSession, new_id
from polyharness.session.lookup import local_session
from polyharness.session.naming import branch_name, session_name, workspace_name
from polyharness.workspace.earlier import has_unpushed_changes
from polyharness.workspace.pinning import WantedRepo


@dataclass(frozen=True)
class Opened:
    session: LocalSession
    to_install: ToInstall


def new_session(
    home: Home,
    repos: Sequence[str] = (),
    *,
    name: str | None = None,
    intent: str | None = None,
    affected: Sequence[str] = (),
    suggested: Sequence[str] = (),
    references: Sequence[str] = (),
    agent: str | None = None,
    in_place: Path | None = None,
    own: Path | None = None,
    opening: Sequence[Event] = (),
    author: Author | None = None,
) -> Opened:
    """Either the whole session appears, or nothing does.

    Every one of `repos` must be checked out. One that the `affected` packages bring in, one of `suggested` or a
    context repo is left out if it cannot be. The checkout around `in_place` joins as it is. A session with
    `opening` events, as a rollout has, can begin with no repo. `own` is the clone that the person is standing in: it
    needs no consent to be installed, though it is not indexed.
    """
    config = load_config(home)
    if agent:
        installed_agent(home, agent, config)
    named = [*([_own_checkout(in_place)] if in_place else []), *(wanted_repo(home, text) for text in repos)]
    optional = [wanted_repo(home, text) for text in (*_affected_repos(home, affected), *suggested)]
    earlier = [find_reference(home, text) for text in references]
    if not (named or optional or earlier or opening):
        raise UsageError("A session needs at least one repo.", hint="Name some with --repo, or use --affected.")
    optional += _context_repos(home, config.context_repos)
    wanted = _once_each(named, optional)

    id = new_id()
    intent = (intent or "").strip() or None
    redact = Redactor.for_machine(home).redact
    name = session_name(name and redact(name), intent and redact(intent))
    branch = branch_name(config.branch, name, id)
    workspace = home.workspaces / workspace_name(name, id)
    with draft_folder(home.workspaces) as checkouts, draft_folder(home.sessions) as folder:
        added = check_out(home, wanted, checkouts, branch=branch, optional=set(optional) - set(named))
        draft = LocalSession(home, id, folder)
        draft.set_workspace(workspace.name)
        try:
            checkouts.rename(workspace)
            started = SessionStarted(session=id, name=name, branch=branch, intent=intent)
            draft.record(started, *added, *opening, author=author)
            if any(one.in_place and has_unpushed_changes(one.in_place) for one in wanted):
                keep_private(draft, "Your clone had changes before the session, and they are now part of the session.")
            if agent:
                with changing_records(draft) as records:
                    records.default = AgentChoice(agent=agent)
            folder.rename(home.sessions / id)
        except BaseException:
            if folder.exists():
                remove_tree(workspace)
            raise

    local = local_session(home, id)
    for target in earlier:
        add_reference(local, target, author=author)
    own_remote = own and find_repo(home, str(own)).address.identity
    is_known = {
        one.repo.address.url: one.repo.indexed or one.repo.address.identity == own_remote
        for one in wanted
        if not one.read_only and not one.in_place
    }
    known, foreign = ([event.repo for event in added if is_known.get(event.url) is kind] for kind in (True, False))
    return Opened(local, ToInstall([*known, *foreign], foreign))


def _own_checkout(folder: Path) -> WantedRepo:
    git = Git.containing(folder)
    if git is None or git.path is None:
        raise PolyError(f"{folder} is not in a git checkout.", hint="Go to one, or name repos with --repo.")
    address = origin_of(git.path) or Address.parse(str(git.path))
    name = address.name if address.host else git.path.name
    return WantedRepo(KnownRepo(name, address, clone=git.path, indexed=True), in_place=git.path)


def _affected_repos(home: Home, packages: Sequence[str]) -> Iterator[str]:
    for package in packages:
        from polyharness.repos.questions import repos_affected_by  # Slow to load, and most sessions name their repos.

        yield from repos_affected_by(home, package)


def _context_repos(home: Home, names: Iterable[str]) -> list[WantedRepo]:
    found = []
    for name in names:
        try:
            found.append(wanted_repo(home, name, read_only=True))
        except PolyError as error:
            progress.notice(f"The context repo {name} was left out. {error.message}")
    return found


def _once_each(named: Sequence[WantedRepo], optional: Sequence[WantedRepo]) -> list[WantedRepo]:
    chosen: dict[str, WantedRepo] = {}
    for one in named:
        if chosen.setdefault(one.repo.address.identity, one).revisions != one.revisions:
            raise UsageError(f"{one.repo.name} is named twice, at different revisions.", hint="Keep one of them.")
    for one in optional:
        chosen.setdefault(one.repo.address.identity, one)
    return list(chosen.values())
