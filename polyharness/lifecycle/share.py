"""Sharing a session, to its store or as one file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError, UsageError
from polyharness.config import Config, load_config
from polyharness.handoff.binding import admission_of, repos_named, store_for
from polyharness.handoff.checkpoint import latest_checkpoint, own_snapshot, take_checkpoint
from polyharness.handoff.layout import SESSIONS, ForgottenError
from polyharness.handoff.left_out import left_out_by_writer
from polyharness.handoff.locate import refresh_or_make_do
from polyharness.handoff.publish import Published, publish
from polyharness.handoff.pull import exchange_held
from polyharness.handoff.push import push
from polyharness.handoff.seal import WithheldPath, seal
from polyharness.handoff.share_state import keep_private, read_share_state
from polyharness.lifecycle.view import SessionView, view_session
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.stores import Location, UnreachableStoreError
from polyharness.stores.admission import Ask, SharingRequest, by_calling
from polyharness.stores.configured import find_store, shares_traces, store_name
from polyharness.stores.file import FileStore
from polyharness.stores.location import StorePath


@dataclass(frozen=True)
class Shared(SessionView):
    withheld: list[WithheldPath]
    left_out: list[WithheldPath]
    """What a snapshot cannot carry, whatever `include` says."""
    readers: str
    agreed: list[str]
    """The repos that went to this store for the first time. From now on they need no `share`."""


@needs_still_checkouts
def share(
    local: LocalSession,
    *,
    store: str | None = None,
    file: Path | None = None,
    include: Sequence[str] = (),
    ask: Ask = by_calling,
) -> Shared:
    """`include` holds `REPO` or `REPO/PATH` patterns to share even if they would be withheld."""
    if store and file:
        raise UsageError("--store and --file cannot be used together.", hint="Run the command once with each.")
    if include:
        require_person("share what poly has withheld")
    published = _to_file(local, file, include) if file else _to_store(local, store, include, ask)
    view = replace(view_session(local), link=published.link)
    return Shared(
        **vars(view),
        withheld=published.withheld,
        left_out=_left_out(local),
        readers=published.readers,
        agreed=published.agreed,
    )


def has_destination(local: LocalSession) -> bool:
    return store_for(load_config(local.home), local, local.state()) is not None


def plan_sharing(local: LocalSession) -> SharingRequest:
    """What `share` would do, for someone who wants the person's answer before it starts."""
    config, session = load_config(local.home), local.state()
    location = _destination(config, local, None)
    return SharingRequest(location.url, admission_of(config, local, session, location).readers(), repos_named(session))


def agreeing_to(plan: SharingRequest) -> Ask:
    def ask(request: SharingRequest) -> None:
        if (request.store, request.readers) != (plan.store, plan.readers) or not {*request.repos} <= {*plan.repos}:
            raise PolyError("The session's repos or its store have just changed.", hint="Share it again.")

    return ask


def _left_out(local: LocalSession) -> list[WithheldPath]:
    session = local.state()
    found = [WithheldPath(one.repo, one.path, one.reason) for one in left_out_by_writer(session).get(local.writer, [])]
    for repo, digest in latest_checkpoint(local, session).snapshots.items():
        found += [WithheldPath(repo, *pair) for pair in own_snapshot(local, digest).left_out.items()]
    return found


def _destination(config: Config, local: LocalSession, store: str | None) -> Location:
    location = store_for(config, local, local.state(), find_store(config, store) if store else None)
    if location is None:
        hint = "Set one with `poly init --store URL`, or write a file with `poly share --file FILE.poly`."
        raise PolyError("No store is set, so there is nowhere to share to.", hint=hint)
    return location


def _to_store(local: LocalSession, store: str | None, include: Sequence[str], ask: Ask) -> Published:
    location, share_state = _destination(load_config(local.home), local, store), read_share_state(local)
    if share_state.private:
        require_person("share a session that is kept private")
    if share_state.location not in (None, location):
        refresh_or_make_do(local, traces=True, parts=True)
    try:
        return publish(local, location, ask=ask, include=include, is_chosen=bool(store))
    except UnreachableStoreError as error:
        take_checkpoint(local)
        later = "`poly share` or `poly sync`" if read_share_state(local).failure else "`poly share`"
        hint = f"{error.hint} The work is kept in a checkpoint; {later} publishes it later."
        raise UnreachableStoreError(error.message, hint=hint) from error


def _to_file(local: LocalSession, file: Path, include: Sequence[str]) -> Published:
    refresh_or_make_do(local, traces=True, parts=True)
    if (share_state := read_share_state(local)).forgotten:
        raise ForgottenError(local.id, share_state.store or "its store")
    store = FileStore(StorePath(file.expanduser().resolve()))
    if name := store_name(load_config(local.home), Location.parse(store.url)):
        raise UsageError(f"{file} is one of your stores.", hint=f"Share to it with `poly share --store {name}`.")
    if any(not entry.key.startswith(f"{SESSIONS}{local.id}/") for entry in store.entries("")):
        raise PolyError(f"{file} contains another session, which the recipient would get too.", hint="Name a new file.")
    if include:
        _keep_from_stores(local)
    progress.step("Writing the file")
    with exchange_held(local.home, local.id):
        withheld = seal(local, include)
        push(local, lambda _: store, traces=shares_traces(load_config(local.home), share_state.location))
    return Published(f"{store.url}#{local.id}", withheld, "whoever gets the file")


def _keep_from_stores(local: LocalSession) -> None:
    """What is included for one reader becomes part of the session, and would go wherever that goes next."""
    if location := store_for(load_config(local.home), local, local.state()):
        raise UsageError(
            f"The files that --include adds would also reach the session's store, {location.url}.",
            hint="If that is fine, run `poly share --include` first. Otherwise send those files some other way.",
        )
    keep_private(local, "The session contains files that you included only for `poly share --file`.")
