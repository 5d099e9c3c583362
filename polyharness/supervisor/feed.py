"""Updates on their way to the clients that watch."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from polyharness.agents.records import keep_notices, take_notices
from polyharness.base.errors import PolyError
from polyharness.session.events.trace import TraceEvent
from polyharness.session.local import LocalSession
from polyharness.supervisor.protocol import Notice, Update, encode_update

_LONGEST_BACKLOG = 16_000_000
_SKIPPING = encode_update(Notice("This terminal fell behind, so some output is left out. `poly log` has all of it."))


class Feed:
    """A client that stops reading holds up nobody. It misses some trace events, and is told so."""

    def __init__(self, local: LocalSession) -> None:
        self.watchers: set[asyncio.StreamWriter] = set()
        self._behind: set[asyncio.StreamWriter] = set()
        self._local = local

    @contextmanager
    def watched_by(self, watcher: asyncio.StreamWriter) -> Iterator[None]:
        self.watchers.add(watcher)
        with suppress(OSError, PolyError):
            self.send([Notice(text) for text in take_notices(self._local)])
        try:
            yield
        finally:
            self.watchers.discard(watcher)
            self._behind.discard(watcher)

    def send(self, updates: Sequence[Update]) -> None:
        if not self.watchers:
            self._keep([update.text for update in updates if isinstance(update, Notice)])
            return
        lines = [(encode_update(update), isinstance(update, TraceEvent)) for update in updates]
        for watcher in self.watchers:
            if watcher.is_closing():
                continue
            is_behind = watcher.transport.get_write_buffer_size() > _LONGEST_BACKLOG
            if is_behind and watcher not in self._behind:
                self._behind.add(watcher)
                watcher.write(_SKIPPING)
            watcher.write(b"".join(line for line, is_trace in lines if not (is_trace and is_behind)))

    def _keep(self, notices: Sequence[str]) -> None:
        """On disk, since the supervisor may have gone by the time that someone looks."""
        if notices and self._local.folder.exists():
            with suppress(OSError, PolyError):
                keep_notices(self._local, notices)
