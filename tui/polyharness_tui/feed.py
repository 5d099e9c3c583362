"""Keeping up with a session for its screen: the log, the agents, one conversation, and what git says of each repo."""

import asyncio
import time
from contextlib import suppress
from typing import Protocol

from polyharness.agents.records import AgentRecords
from polyharness.base.errors import PolyError
from polyharness.reports.board import RepoLine, dependency_order, read_board
from polyharness.session.local import LocalSession
from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session
from polyharness.supervisor.conversation import ConversationTail
from polyharness.supervisor.protocol import Status
from polyharness.supervisor.watching import Watcher
from polyharness_tui.alerts import CI_UNDER_WAY
from polyharness_tui.base_app import BaseApp
from polyharness_tui.work import GivingWay, in_thread

_ENTRIES = 40
_BUSY_SECONDS, _QUIET_SECONDS = 0.1, 0.3
_BOARD_SECONDS, _CI_SECONDS = 3, 60


class Viewer(Protocol):
    @property
    def is_active(self) -> bool:
        """No other screen or dialog is on top."""

    @property
    def is_following(self) -> bool:
        """The end of the conversation is in view, so its oldest entries can go."""

    def show_session(self) -> None: ...

    def show_conversation(self, conversation: ConversationTail, *, grown_at_top: bool) -> None: ...


class SessionFeed:
    def __init__(self, app: BaseApp, local: LocalSession, viewer: Viewer) -> None:
        self._app, self._local, self._viewer = app, local, viewer
        self.session: Session | None = None
        self.status = Status([], [])
        self.records = AgentRecords()
        self.board: list[RepoLine] = []
        self.repo: str | None = None
        """Whose conversation is read. None is the lead's."""
        self._conversation: ConversationTail | None = None
        self._wanted_entries = _ENTRIES
        self._wake, self._has_begun = asyncio.Event(), asyncio.Event()

    def hurry(self) -> None:
        self._wake.set()

    def select(self, repo: str | None) -> None:
        self.repo, self._wanted_entries = repo, _ENTRIES
        self.hurry()

    def load_earlier(self) -> None:
        if self._conversation and self._conversation.has_earlier:
            self._wanted_entries = max(self._conversation.size, len(self._conversation.entries)) + 2 * _ENTRIES
            self.hurry()

    async def follow_log(self) -> None:
        watcher, complaint = await in_thread(Watcher, self._local), None
        try:
            while True:
                self._wake.clear()
                try:
                    await self._catch_up(watcher)
                except (PolyError, OSError) as error:
                    if complaint != (complaint := str(error)):
                        self._app.report(error)
                pause = _BUSY_SECONDS if self.status.jobs and self._viewer.is_active else _QUIET_SECONDS
                waking = asyncio.get_running_loop().call_later(pause, self._wake.set)
                await self._wake.wait()
                waking.cancel()
        finally:
            watcher.close()

    async def follow_repos(self) -> None:
        """Git is asked about every repo, so this rests for ten times as long as it works."""
        await self._has_begun.wait()
        order: dict[str, list[str]] = {}
        while session := self.session:
            if set(order) != set(session.repos):  # This reads every source file.
                order = await in_thread(GivingWay(self._app.is_typing).doing(dependency_order), self._local, session)
            began = time.monotonic()
            self.board = await in_thread(read_board, self._local, session, order)
            self._viewer.show_session()
            took = time.monotonic() - began
            await asyncio.sleep(min(1, 10 * took))
            due = began + max(_BOARD_SECONDS, 10 * took)
            while not self._viewer.is_active or (time.monotonic() < due and self.session is session):
                await asyncio.sleep(_QUIET_SECONDS)

    async def follow_checks(self) -> None:
        """While CI runs, so that the person hears when it ends. Deliver says why a forge cannot be read."""
        while True:
            await asyncio.sleep(_CI_SECONDS)
            pulls = deliveries(self.session) if self.session and self._viewer.is_active else []
            if any(pull.number and not pull.merge_sha and pull.ci in CI_UNDER_WAY for pull in pulls):
                with suppress(PolyError, OSError):
                    await in_thread(_read_ci, self._local)

    async def _catch_up(self, watcher: Watcher) -> None:
        repo, size, known, trim = self.repo, self._wanted_entries, self._conversation, self._viewer.is_following

        def read() -> tuple[list[str], ConversationTail]:
            notices = watcher.catch_up()
            if known is None or known.repo != repo or known.size < size:
                return notices, ConversationTail(self._local, watcher.session, repo, size=size)
            known.catch_up(watcher.session, trim=trim)
            return notices, known

        notices, self._conversation = await in_thread(read)
        for notice in notices:
            self._app.tell(notice)
        if (
            watcher.session is not self.session
            or watcher.status is not self.status
            or watcher.records is not self.records
        ):
            self.session, self.status, self.records = watcher.session, watcher.status, watcher.records
            self.board = self.board or [RepoLine(one.name, one.read_only) for one in self.session.repos.values()]
            self._viewer.show_session()
        if repo == self.repo:
            grown = known is not None and known is not self._conversation and known.repo == repo
            self._viewer.show_conversation(self._conversation, grown_at_top=grown)
        if not self._has_begun.is_set():  # Git waits until the conversation is on the screen.
            self._app.call_after_refresh(self._has_begun.set)


def _read_ci(local: LocalSession) -> None:
    from polyharness.delivery.ci.api import read_ci

    read_ci(local)
