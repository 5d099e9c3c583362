"""What follows each turn: links to the changed repo, a checkpoint, and in time publishing."""

import asyncio
import logging
from collections.abc import Callable

from polyharness.delivery.verify.links import refresh_links
from polyharness.errors import PolyError
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.turns import Turn

logger = logging.getLogger(__name__)


class Aftercare:
    """A failure here is told to the person, and ends no turn."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._worked_in: set[str | None] = set()
        self._busy = asyncio.Lock()
        self._complaints: dict[str, str] = {}

    async def after(self, turn: Turn) -> None:
        """Turns that end while another's round runs share the next one."""
        self._worked_in.add(turn.repo)
        async with self._busy:
            repos, self._worked_in = self._worked_in, set()
            if repos:
                await self._attempt("Linking the repos", lambda: self._relink(repos))

    async def keep_publishing(self) -> None:
        await asyncio.Event().wait()

    async def publish_on_exit(self) -> None:
        await asyncio.sleep(0)

    def _relink(self, repos: set[str | None]) -> None:
        changed = [repo.name for repo in self._live.session.writable_repos if repos & {None, repo.name}]
        results = [result for repo in changed for result in refresh_links(self._live.local, repo).values()]
        if failure := next((result for result in results if isinstance(result, PolyError)), None):
            raise failure

    async def _attempt(self, what: str, work: Callable[[], object]) -> None:
        try:
            await asyncio.to_thread(work)
        except Exception as error:
            if not isinstance(error, PolyError | OSError):
                logger.exception("%s failed", what)
            if self._complaints.get(what) != str(error):
                self._complaints[what] = str(error)
                self._live.notify(f"{what} failed: {error} {getattr(error, 'hint', None) or ''}".strip())
        else:
            self._complaints.pop(what, None)
