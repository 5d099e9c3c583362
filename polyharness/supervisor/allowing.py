"""Listing, giving and withdrawing a session's grants."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from polyharness.agents import grants
from polyharness.agents.grants import Grant
from polyharness.agents.menus import MODE
from polyharness.agents.records import AgentRecords, changing_records, read_records
from polyharness.base.errors import PolyError
from polyharness.session.local import LocalSession
from polyharness.supervisor.client import Supervisor

_UNTITLED = "a call that an earlier version of poly allowed"


@dataclass(frozen=True)
class Permissions:
    grants: list[Grant]


def permissions_in(records: AgentRecords) -> Permissions:
    keys = grants.in_order(records.grants)
    return Permissions(
        [Grant(grants.id_of(key), grants.describe(key, records.grant_titles.get(key, _UNTITLED))) for key in keys]
    )


def allow(local: LocalSession, keys: Collection[str]) -> None:
    """Requests that wait, and that these cover, are allowed too."""
    if keys:
        with changing_records(local) as records:
            records.grants.update(keys)
        Supervisor(local).refresh()


def withdraw(local: LocalSession, ids: Sequence[str] = ()) -> Permissions:
    """Returns what is left. The id `all` stands for every grant. Running turns are held to it at once."""
    if not ids:
        return permissions_in(read_records(local))
    with changing_records(local) as records:
        known = {grants.id_of(key): key for key in records.grants}
        if unknown := [id for id in ids if id not in (*known, "all")]:
            raise PolyError(f"There is no grant {unknown[0]}.", hint="`poly permissions` lists them.")
        for key in known.values() if "all" in ids else (known[id] for id in ids):
            records.grants.discard(key)
            records.grant_titles.pop(key, None)
    return permissions_in(records)


def ask_about_everything(local: LocalSession) -> None:
    """Withdraw every grant, and take the agents out of any mode in which they would not ask."""
    with changing_records(local) as records:
        records.grants, records.grant_titles, records.asks_to_read = set(), {}, True
        for picked in records.settings.values():
            for id in (MODE, ""):
                picked.pop(id, None)
        for conversation in records.conversations.values():
            conversation.mode = None
    Supervisor(local).ask_about_everything()


def allow_only(local: LocalSession, widest: str | None) -> None:
    """Reading needs no request again, and of the two widest grants only `widest` holds."""
    with changing_records(local) as records:
        records.asks_to_read = False
        records.grants -= {grants.EVERYTHING, grants.EDITS}
        records.grants.update(filter(None, [widest]))
    Supervisor(local).refresh()
