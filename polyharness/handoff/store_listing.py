"""Which sessions a store holds and whether each has changed, from one listing that reads no summary."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from polyharness.handoff.layout import SESSIONS, TOMBSTONES, is_session_key, session_of
from polyharness.stores import Entry, Store


@dataclass(frozen=True)
class StoreListing:
    store: Store
    revisions: dict[str, str]
    """By id, of every session that is not forgotten. A revision changes whenever any writer adds to the session."""
    forgotten: set[str]
    leftovers: set[str]
    """Forgotten sessions of which something is still stored."""
    _versions: dict[str, dict[str, str]]

    @classmethod
    def of(cls, store: Store) -> Self:
        sessions: dict[str, dict[str, str]] = {}
        forgotten = set()
        for key, version in store.versions(SESSIONS, TOMBSTONES).items():
            if is_session_key(key) and key.startswith(TOMBSTONES):
                forgotten.add(session_of(key))
            elif is_session_key(key):
                sessions.setdefault(session_of(key), {})[key] = version
        live = {id: versions for id, versions in sessions.items() if id not in forgotten}
        revisions = {id: digest_of(versions) for id, versions in live.items()}
        return cls(store, revisions, forgotten, forgotten & sessions.keys(), live)

    def entries(self, ids: Iterable[str]) -> dict[str, list[Entry]]:
        """Of those of `ids` that the store holds, one for each writer."""
        versions = {key: version for id in ids for key, version in self._versions.get(id, {}).items()}
        found: dict[str, list[Entry]] = {}
        for entry in self.store.entries_at(versions) if versions else ():
            found.setdefault(session_of(entry.key), []).append(entry)
        return found


def digest_of(versions: Mapping[str, str | None]) -> str:
    text = "".join(f"{key} {version}\n" for key, version in sorted(versions.items()))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
