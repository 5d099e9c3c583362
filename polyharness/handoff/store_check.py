"""The check: what the scheduled job found when it last listed every session in a bucket.

Releases before the journal leave no marks, and neither does someone who deletes or restores objects by hand. The check
is how readers learn of such changes. Its times are the server's, except one that can only make it look older.
"""

import heapq
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field, ValidationError

from polyharness.base.errors import PolyError
from polyharness.base.packing import unpack
from polyharness.handoff.layout import SESSIONS, Listed, digest_of, session_of, shard_of

if TYPE_CHECKING:
    from polyharness.stores.journal import Journal

EVERY_SESSION = tuple(f"{SESSIONS}{digit}" for digit in "0123456789abcdef")
"""Prefixes that can be listed side by side."""

SKEW_SECONDS = 300
"""How far apart two clocks may be without any effect."""

_DAY = 86_400
_RECENT_SECONDS = 7 * _DAY
_MOST_RECENT = 20_000
_SLACK_SECONDS = 2
"""A bucket gives times in whole seconds."""


class CheckContent(BaseModel):
    format: Literal[1]
    seconds: float = Field(ge=0)
    """How long the listing took. The bucket's own time for the check, less this, is when it began."""
    began: float | None = None
    """The same moment by the job's clock. A check that is copied or restored gets a new time from the bucket."""
    digests: dict[str, str]
    since: float | None
    recent: dict[str, str]
    """The versions of the entries of the sessions that were written after `since`. They only save requests."""
    unmarked_at: float | None
    """When a session was last written without a mark, if that was in the past week."""


@dataclass(frozen=True)
class Check:
    version: str
    listed_at: float
    content: CheckContent | None
    """None if it is damaged, or from a newer poly."""

    @property
    def complete_until(self) -> float:
        began = self.content.began if self.content else None
        return self.listed_at if began is None else min(self.listed_at, began + SKEW_SECONDS)


def read_check(journal: "Journal") -> Check | None:
    if (found := journal.check()) is None:
        return None
    with suppress(PolyError, ValidationError):
        content = CheckContent.model_validate_json(b"".join(unpack(found.content, "The check")))
        return Check(found.version, found.time - content.seconds, content)
    return Check(found.version, found.time, None)


def digests_of(revisions: Mapping[str, str]) -> dict[str, str]:
    shards = groupby(sorted(revisions), shard_of)
    return {shard: digest_of({id: revisions[id] for id in ids}) for shard, ids in shards}


class Checking:
    """One listing of the whole store, which `publish` turns into the next check."""

    def __init__(self, journal: "Journal") -> None:
        self._journal, self._earlier = journal, read_check(journal)
        # The marks come first, so the listing shows every write that they call done.
        self._marks = journal.marks()
        self._began, self._started, self._since = time.time(), time.monotonic(), self._recent_since()
        self._written: dict[str, float] = {}
        """When each recent session was last written."""

    def versions(self, *prefixes: str) -> dict[str, str]:
        versions = {}
        for key, version, written in self._journal.dated_versions(*prefixes):
            versions[key] = version
            if self._since is not None and written >= self._since and key.startswith(SESSIONS):
                id = session_of(key)
                self._written[id] = max(written, self._written.get(id, 0))
        return versions

    def publish(self, listed: Listed) -> bool:
        """Returns whether someone has written a session without a mark in the past week."""
        self._written = {id: written for id, written in self._written.items() if id in listed.sessions}
        recent = heapq.nlargest(_MOST_RECENT, self._written, key=self._written.__getitem__)
        content = CheckContent(
            format=1,
            began=self._began,
            digests=digests_of(listed.revisions),
            since=self._since,
            recent={key: version for id in recent for key, version in listed.sessions[id].items()},
            unmarked_at=self._unmarked_at(),
            seconds=time.monotonic() - self._started,
        )
        packed = zlib.compress(content.model_dump_json().encode(), wbits=31)
        if self._journal.replace_check(packed, after=self._earlier.version if self._earlier else None):
            abandoned = self._earlier.listed_at - _DAY if self._earlier else 0
            self._journal.clear([mark for mark in self._marks if mark.is_done or mark.time < abandoned])
        return content.unmarked_at is not None

    def _recent_since(self) -> float | None:
        if not (self._earlier and self._earlier.content):
            return None
        last = self._earlier.listed_at - _SLACK_SECONDS
        return max(min(self._earlier.content.since or last, last), last - _RECENT_SECONDS)

    def _unmarked_at(self) -> float | None:
        if not (self._earlier and self._earlier.content):
            return None
        last = self._earlier.listed_at
        unmarked = {id for id, written in self._written.items() if written > last + _SLACK_SECONDS}
        unmarked -= {mark.session for mark in self._marks}
        if unmarked:  # Some were written while the store was being listed.
            unmarked -= {mark.session for mark in self._journal.marks()}
        latest = max((self._written[id] for id in unmarked), default=self._earlier.content.unmarked_at)
        return latest if latest and latest > last - _RECENT_SECONDS else None
